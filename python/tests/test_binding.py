# SPDX-License-Identifier: Apache-2.0
"""Arrays as a signature's own memory, and examples/generate.py on top of that."""

import os
import subprocess
import sys
from pathlib import Path

import linnet
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from builder import Graph, Op, const, describe, given, ints, options, out, serialize
from tokenizers import Tokenizer, models, pre_tokenizers

CAPACITY, WORDS = 10, 7


def step(width):
    """The cache holds the tokens. The next one is the sum of the unmasked ones, modulo WORDS."""
    inputs = {
        "tokens": given("i32", np.zeros(width)),
        "input_pos": given("i32", np.zeros(width)),
        "mask": given("f32", np.zeros((width, CAPACITY))),
        "kv_cache_0": given("f32", np.zeros(CAPACITY)),
    }
    tokens, positions, mask, cache = inputs.values()
    ops = []

    def add(name, operands, kind="f32", settings=None):
        ops.append(Op(name, operands, [out(kind)], settings))
        return ops[-1].outputs[0]

    start = add("SLICE", [positions, ints([0]), ints([1])], "i32")
    outputs = {"kv_cache_0": add("DYNAMIC_UPDATE_SLICE", [cache, add("CAST", [tokens]), start])}
    outputs["kv_cache_0"].declared_shape = (CAPACITY,)
    if width == 1:
        seen = add("MUL", [outputs["kv_cache_0"], add("EXP", [mask])])
        total = add("SUM", [seen, ints([1])], settings=options("Reducer"))
        word = add("FLOOR_MOD", [total, const(given("f32", [WORDS]))])
        miss = add("SQUARED_DIFFERENCE", [word, const(given("f32", np.arange(WORDS)))])
        outputs["logits"] = add("NEG", [miss])
        outputs["logits"].declared_shape = (WORDS,)
    return Graph(ops, list(inputs.values()), list(outputs.values())), inputs, outputs


@pytest.fixture
def path(tmp_path):
    steps = {"decode": step(1), "prefill_4": step(4)}
    model = describe([graph for graph, _, _ in steps.values()])
    model.signatureDefs = [
        schema.SignatureDefT(
            list(map(schema.TensorMapT, inputs, model.subgraphs[i].inputs)),
            list(map(schema.TensorMapT, outputs, model.subgraphs[i].outputs)),
            key,
            i,
        )
        for i, (key, (_, inputs, outputs)) in enumerate(steps.items())
    ]
    (tmp_path / "model.tflite").write_bytes(serialize(model))
    return tmp_path / "model.tflite"


def test_an_array_is_updated_in_place_and_kept_alive(path):
    runner = linnet.Interpreter(path).get_signature_runner("prefill_4")
    cache = np.ones(CAPACITY + 1, "f4")[1:]
    runner.bind(
        {"kv_cache_0": cache, "tokens": np.int32([5, 6, 7]), "input_pos": np.int32([2, 3, 4])},
        {"kv_cache_0": cache},
    )
    runner.invoke()
    assert cache.tolist() == [1, 1, 5, 6, 7, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("outputs", "error", "message"),
    [
        ({"other": np.zeros(WORDS, "f4")}, ValueError, "no 'other'"),
        ({"logits": np.zeros(WORDS)}, ValueError, "of float32"),
        ({"logits": np.zeros(2 * WORDS, "f4")[::2]}, ValueError, "contiguous"),
        ({"logits": np.frombuffer(bytes(4 * WORDS), "f4")}, ValueError, "writable"),
        ({"logits": np.zeros(WORDS - 1, "f4")}, RuntimeError, "needs 28 bytes"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(path, outputs, error, message):
    with pytest.raises(error, match=message):
        linnet.Interpreter(path).get_signature_runner("decode").bind({}, outputs)


def test_a_compiled_model_updates_a_shared_buffer_in_place(path):
    model = linnet.CompiledModel.from_file(path)
    names = model.get_signature_list()["prefill_4"]["inputs"]
    inputs = {name: model.create_input_buffer_by_name("prefill_4", name) for name in names}
    for start in 0, 4:
        inputs["tokens"].write(np.int32([1, 2, 3, 4]) + start)
        inputs["input_pos"].write(np.int32([start]))
        model.run_by_name("prefill_4", inputs, {"kv_cache_0": inputs["kv_cache_0"]})
    assert inputs["kv_cache_0"].read(CAPACITY, "f4").tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 0, 0]


@pytest.mark.parametrize("length", [1, 3, 6, CAPACITY])
def test_generate(path, length):
    tokenizer = Tokenizer(models.WordLevel({f"w{i}": i for i in range(WORDS)}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(path.with_suffix(".json")))
    tokens = [(3 * i + 1) % WORDS for i in range(length)]
    prompt = " ".join(f"w{token}" for token in tokens)
    while len(tokens) <= CAPACITY:
        tokens.append(sum(tokens) % WORDS)
    example = Path(__file__).parents[2] / "examples/generate.py"
    printed = subprocess.check_output(
        [sys.executable, example, path, path.with_suffix(".json"), prompt],
        env=os.environ | {"PYTHONPATH": str(Path(linnet.__file__).parents[1])},
        text=True,
    )
    assert printed.split() == [f"w{token}" for token in tokens[length:]]
