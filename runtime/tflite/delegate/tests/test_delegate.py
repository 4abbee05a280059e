# SPDX-License-Identifier: Apache-2.0
"""LiteRT gives with our delegate what its reference kernels give without it."""

import contextlib

import numpy as np
import pytest
from builder import (
    Graph,
    Op,
    Tensor,
    const,
    describe,
    given,
    ints,
    options,
    out,
    rand,
    serialize,
    weights,
    write_tensor,
)
from case import RELU, Case, single
from engines import run_litert
from test_operators import CASES, compare

EVERY_DEVICE = {"devices": "linnet-cpu,nnapi-reference"}


def check(plugin, case, shows_model=False, **settings):
    model = describe(case.graphs)
    if shows_model:  # The delegate finds a model in a buffer through any of its constants.
        constant = ints(0)
        model.subgraphs[0].tensors.append(write_tensor(constant, {constant: "_spare"}, model))
    content = serialize(model)
    results = run_litert(content, case.feeds, case.resize, delegates=[plugin.load(**settings)])
    # The values from NumPy apply only if the delegate ran; the host's kernels may differ.
    is_ours = case.expected and plugin.reports()
    expected = [case.expected] if is_ours else run_litert(content, case.feeds, case.resize)
    for found, wanted in zip(results, expected, strict=True):
        for outputs in zip(found, wanted, case.graphs[0].outputs, strict=True):
            compare(*outputs, case)


# Tensor lists stay the host's, and LiteRT has no kernels for them.
RUNNABLE = [case for case in CASES if "TensorList" not in case.label]
each_case = pytest.mark.parametrize("case", RUNNABLE, ids=[f"{case.label}." for case in RUNNABLE])


def is_left_to_the_host(case):
    """Strings, stale types, and a block_shape, whose kind of quantization the delegate lacks."""
    tensors = [t for op in case.graphs[0].ops for t in op.inputs + op.outputs if t]
    return "stale" in case.label or any(
        t.type == "str" or (t.blocks and isinstance(t.blocks[0], tuple)) for t in tensors
    )


@each_case
def test_every_operator_is_claimed_and_right(plugin, case):
    check(plugin, case, shows_model=True, **EVERY_DEVICE)
    if not is_left_to_the_host(case):
        claimed = [node for nodes in plugin.compilations() for node in nodes]
        assert sorted(claimed) == list(range(len(case.graphs[0].ops)))


@each_case
def test_by_default_nothing_is_claimed_for_the_reference_device(plugin, case):
    # Where LiteRT has no kernel, it fails on the nodes that it is left.
    with contextlib.suppress(RuntimeError) if case.expected else contextlib.nullcontext():
        check(plugin, case)
    if all(name.isupper() for name in case.operators):  # LiteRT lacks MediaPipe's operators.
        for report in plugin.reports():
            assert "nnapi-reference" not in [part["device"] for part in report["partitions"]]
            assert report["refusals"] == []


def test_shape_arithmetic_is_claimed_since_it_is_folded(plugin):
    data = rand("f32", 2, 3)
    shape = Op("SHAPE", [data], [out("i32")], options("Shape", outType=2))
    halved = Op("FLOOR_DIV", [shape.outputs[0], ints([2, 1])], [out("i32")])
    target = Op("MUL", [halved.outputs[0], ints([1, 2])], [out("i32")], options("Mul"))
    reshape = Op("RESHAPE", [data, target.outputs[0]], [out("f32")])
    check(plugin, Case([Graph([shape, halved, target, reshape])], ""))
    assert plugin.compilations() == [[0, 1, 2, 3]]


@pytest.mark.parametrize("version", [1, 3, 4])
def test_a_fused_activation_counts_in_any_version(plugin, version):
    inputs = [ints([1, 4, 4, 2]), weights("f32", 2, 3, 3, 2), rand("f32", 1, 2, 2, 2)]
    table = options("TransposeConv", strideW=2, strideH=2, fusedActivationFunction=RELU)
    check(plugin, single("TRANSPOSE_CONV", inputs, out("f32"), table, version=version))


@pytest.mark.parametrize("version", [1, 7])
def test_an_offset_counts_in_any_version(plugin, version):
    inputs = [rand("f32", 8), ints([2]), ints([3]), ints([1])]
    table = options("StridedSlice", offset=True)
    check(plugin, single("STRIDED_SLICE", inputs, out("f32"), table, version=version))


def test_a_quant_spec_is_left_to_the_host(plugin):
    inputs = [rand("f32", 1, 32), weights("i2", 4, 32, axis=0), None]
    table = options("FullyConnected", quantSpec=[1, 2, 3])
    case = single("FULLY_CONNECTED", inputs, out("f32"), table)
    with pytest.raises(RuntimeError, match=r"fully_connected.*quant_spec"):
        run_litert(serialize(describe(case.graphs)), case.feeds, delegates=[plugin.load()])


def test_an_output_may_be_empty_in_any_run(plugin):
    data = rand("f32", 4)
    positive = Op("GREATER", [data, const(given("f32", 0))], [out("bool")])
    where = Op("WHERE", positive.outputs, [out("i64")])
    gather = Op("GATHER_ND", [data, where.outputs[0]], [out("f32")])
    frames = [[-1, -1, -1, -1], [1, -1, 2, 3], [-1, -1, -1, -1], [-1, -1, -1, -1], [1, 2, 3, 4]]
    runs = [[np.array(frame, "float32")] for frame in frames + frames[:1]]
    check(plugin, Case([Graph([positive, where, gather])], "", runs), **EVERY_DEVICE)
    assert plugin.compilations() == [[0, 1, 2]]


def add(left, right):
    return Op("ADD", [left, right], [out("f32")], options("Add"))


def branch_on(data):
    """A node that the delegate leaves to the host, for the rank of a tensor in its subgraph."""
    table = options("If", thenSubgraphIndex=1, elseSubgraphIndex=1)
    passed = rand("f32", 2, 3)
    op = Op("IF", [const(given("bool", [True])), data], [out("f32")], table)
    shape = (1,) * 10 + (2, 3)
    unused = Op("RESHAPE", [passed, ints(shape)], [Tensor("f32", declared_shape=shape)])
    return op, Graph([unused], [passed], [passed])


def test_weights_are_unpacked_by_whoever_reads_them(plugin):
    unpack = [Op("DEQUANTIZE", [const(rand("f16", 2, 3))], [out("f32")]) for _ in range(3)]
    first = add(rand("f32", 2, 3), unpack[0].outputs[0])
    hosts, callee = branch_on(first.outputs[0])
    second = add(hosts.outputs[0], unpack[1].outputs[0])
    hosts_too, _ = branch_on(unpack[2].outputs[0])
    main = Graph([*unpack, first, hosts, second, hosts_too])
    main.outputs = [second.outputs[0], hosts_too.outputs[0], unpack[1].outputs[0]]
    check(plugin, Case([main, callee], "", repeat=2))
    assert plugin.compilations() == [[0, 1, 3], [5]]


@pytest.mark.parametrize("length", [127, 128, 129, 300])
def test_the_host_may_move_its_nodes(plugin, length):
    ops = [add(rand("f32", 4), const(rand("f32", 4)))]
    while len(ops) < length:
        ops.append(add(ops[-1].outputs[0], ops[0].inputs[0]))
    check(plugin, Case([Graph(ops)], ""))
    assert plugin.compilations() == [list(range(length))]


def test_a_rank_above_our_limit_is_left_to_the_host(plugin):
    data = rand("f32", *[1] * 12, 3)
    flat = Op("RESHAPE", [data, const(given("i32", [3]))], [Tensor("f32", declared_shape=(3,))])
    check(plugin, Case([Graph([flat, add(flat.outputs[0], flat.outputs[0])])], ""))
    assert plugin.compilations() == [[1]]


def test_an_error_in_the_data_reaches_the_host(plugin):
    gather = Op("GATHER", [rand("f32", 3), given("i32", [0])], [out("f32")], options("Gather"))
    feeds = [[np.zeros(3, "float32"), np.array([3], "int32")]]
    with pytest.raises(RuntimeError, match=r"Linnet: .*3"):
        run_litert(serialize(describe([Graph([gather])])), feeds, delegates=[plugin.load()])


def test_a_mistyped_option_is_named(plugin):
    with pytest.raises(ValueError, match="'treads' is not one of"):
        plugin.load(treads=2)
