# SPDX-License-Identifier: Apache-2.0
"""Each field that can change a result is honoured, or refused by name."""

import re
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema
from builder import Graph, Op, const, describe, options, out, rand, serialize, weights
from engines import RefusedError

OURS = re.sub(r"//.*", "", (Path(__file__).parents[1] / "schema.fbs").read_text())
THEIRS = Path(schema.__file__).read_text()


class Newer:
    """A table from a later schema: it has `count` fields, and only the last is set."""

    def __init__(self, count):
        self.count = count

    def Pack(self, builder):
        builder.StartObject(self.count)
        builder.PrependInt32Slot(self.count - 1, 1, 0)
        return builder.EndObject()


def field_count(table):
    return int(re.search(rf"def {table}Start\(builder\):\s+builder.StartObject\((\d+)", THEIRS)[1])


def dense(kernel=None, **fields):
    inputs = [rand("f32", 1, 32), kernel or weights("i8", 4, 32), None]
    table = options("FullyConnected", **fields)
    return describe([Graph([Op("FULLY_CONNECTED", inputs, [out("f32")], table)])])


def in_blocks(block):
    kernel = weights("i4", 4, 32)
    kernel.scale, kernel.blocks = None, (block, const(rand("f16", 4, 1)))
    return dense(kernel)


def quantization_of(model):
    return next(t.quantization for t in model.subgraphs[0].tensors if t.quantization)


def assert_refused(library, model, message):
    with pytest.raises(RefusedError, match=message):
        library.run(serialize(model), [])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("Options", schema.BuiltinOptions), ("MoreOptions", schema.BuiltinOptions2)],
)
def test_our_tables_of_options_have_all_of_litert_s_fields(ours, theirs):
    names = {number: name for name, number in vars(theirs).items() if isinstance(number, int)}
    members = re.findall(r"(\w+) = (\d+)", OURS.split(f"union {ours} {{")[1].split("}")[0])
    assert members
    for table, number in members:
        body = re.search(rf"table {table} .*?\{{(.*?)\}}", OURS, re.DOTALL)[1]
        assert body.count(";") == field_count(names[int(number)]), table


def test_builtins_have_litert_s_names_and_codes():
    names = re.findall(r"\w+", OURS.split("enum Builtin : int {")[1].split("}")[0])
    assert [getattr(schema.BuiltinOperator, name) for name in names] == list(range(210))


@pytest.mark.parametrize("gap", [1, 9])
def test_a_newer_option(library, gap):
    model = dense()
    count = field_count("FullyConnectedOptions") + gap
    model.subgraphs[0].operators[0].builtinOptions = Newer(count)
    assert_refused(library, model, rf"FULLY_CONNECTED.*field {count - 1} of its options is set")


@pytest.mark.parametrize("union", ["builtinOptions", "builtinOptions2"])
@pytest.mark.parametrize("member", [22, 200])  # An empty table of today, and one to come.
def test_options_of_an_operator_that_had_none(library, union, member):
    model = describe([Graph([Op("NEG", [rand("f32", 2)], [out("f32")])])])
    op = model.subgraphs[0].operators[0]
    setattr(op, f"{union}Type", member)
    setattr(op, union, schema.NegOptionsT())
    library.run(serialize(model), [])
    setattr(op, union, Newer(1))
    assert_refused(library, model, r"NEG.*field 0 of its options is set")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"quantSpec": [1, 2, 3]}, "quant_spec"),
        ({"fusedActivationFunction": 6}, "activation has the unknown value 6"),
        ({"weightsFormat": 2}, "weights_format has the unknown value 2"),
        ({"quantizedBiasType": 99}, "quantized_bias_type has the unknown value 99"),
    ],
)
def test_options_that_we_lack(library, fields, message):
    assert_refused(library, dense(**fields), message)


def test_a_newer_field_of_quantization(library):
    model = dense()
    model.subgraphs[0].tensors[-1].quantization = Newer(field_count("QuantizationParameters") + 1)
    assert_refused(library, model, "field 7 of its quantization is set")
    model = in_blocks(32)
    quantization_of(model).details = Newer(field_count("BlockwiseQuantization") + 1)
    assert_refused(library, model, "field 4 of its quantization by blocks is set")


@pytest.mark.parametrize(
    ("kind", "message"), [(1, "CustomQuantization"), (3, "MultiAxisQuantization"), (4, "kind 4")]
)
def test_kinds_of_quantization_that_we_lack(library, kind, message):
    model = dense()
    quantization = quantization_of(model)
    quantization.detailsType, quantization.details = kind, schema.CustomQuantizationT()
    assert_refused(library, model, message)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ((32,), "block_shape"),
        ((0, 32), "block_shape"),
        ((2, 32), "lacks a scale"),
        (5, "do not divide"),
    ],
)
def test_blocks_that_do_not_fit(library, block, message):
    assert_refused(library, in_blocks(block), message)
