# SPDX-License-Identifier: Apache-2.0
"""Weights are packed once, and do not depend on the host's mapping of its file."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from builder import Graph, Op, const, describe, given, ints, like, options, out, serialize


class Layers:
    """Two dense layers. The second may be the body of a loop."""

    def __init__(self, width, seed=0, loops=False):
        generator = np.random.default_rng(seed)
        self.weights = generator.standard_normal((2, width, width), "float32") / width
        self.bias = generator.standard_normal(width, "float32")
        data = given("f32", np.zeros((1, width)))
        bias = const(given("f32", self.bias))

        def dense(index, source):
            kernel = const(given("f32", self.weights[index]))
            table = options("FullyConnected")
            return Op("FULLY_CONNECTED", [source, kernel, bias], [out("f32")], table)

        first = dense(0, data)
        graphs = [Graph([first, dense(1, *first.outputs)])]
        if loops:
            step, _ = carried = [given("i32", 0), data]
            table = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
            loop = Op("WHILE", [ints(0), *first.outputs], [like(t) for t in carried], table)
            body = [Op("ADD", [step, ints(1)], [out("i32")]), dense(1, data)]
            graphs = [
                Graph([first, loop], None, loop.outputs[1:]),
                Graph([Op("LESS", [step, ints(1)], [out("bool")])], carried),
                Graph(body, carried, [op.outputs[0] for op in body]),
            ]
        self.content = serialize(describe(graphs))

    def check(self, interpreter, batch=1):
        data = np.random.default_rng(batch).standard_normal((batch, len(self.bias)), "float32")
        index = interpreter.get_input_details()[0]["index"]
        interpreter.resize_tensor_input(index, data.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(index, data)
        interpreter.invoke()
        found = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        expected = data
        for weights in self.weights:  # BLAS would keep buffers, which count as memory.
            expected = np.einsum("bi,oi->bo", expected, weights) + self.bias
        np.testing.assert_allclose(found, expected, atol=1e-4)


def load(plugin, source):
    where = {"model_path": str(source)} if isinstance(source, Path) else {"model_content": source}
    return Interpreter(experimental_delegates=[plugin.load()], num_threads=1, **where)


def anonymous_bytes():
    """Without what has been freed, but not yet taken back by the kernel."""
    ctypes.CDLL(None).malloc_trim(0)
    sizes = dict(re.findall(r"(\w+): +(\d+) kB", Path("/proc/self/smaps_rollup").read_text()))
    return (int(sizes["Anonymous"]) - int(sizes["LazyFree"])) * 1024


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a model.tflite"


@pytest.mark.parametrize("in_file", [True, False], ids=["file", "buffer"])
def test_interpreters_and_shapes_share_one_copy(plugin, path, in_file):
    model = Layers(1100)
    path.write_bytes(model.content)
    model.check(load(plugin, model.content), 5)  # For what NumPy and the libraries keep.
    before = anonymous_bytes()
    interpreters = [load(plugin, path if in_file else model.content) for _ in range(8)]
    for index, interpreter in enumerate(interpreters):
        model.check(interpreter, 1 + index % 4)
    assert anonymous_bytes() - before < 1.5 * model.weights.nbytes


@pytest.mark.parametrize("loops", [False, True], ids=["straight", "loop"])
@pytest.mark.parametrize("width", [64, 300], ids=["small", "large"])
@pytest.mark.parametrize("is_cut", [False, True], ids=["same-size", "empty"])
def test_the_file_may_be_overwritten(plugin, path, loops, width, is_cut):
    model = Layers(width, loops=loops)
    path.write_bytes(model.content)
    interpreter = load(plugin, path)
    # These calls read names from the host's mapping.
    details = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.get_input_details = lambda: details[0]
    interpreter.get_output_details = lambda: details[1]
    model.check(interpreter)
    path.write_bytes(b"" if is_cut else Layers(width, 1, loops).content)
    for batch in (1, 2, 40):
        model.check(interpreter, batch)
    assert plugin.compilations() == [[0, 1]]


@pytest.mark.parametrize("width", [64, 300], ids=["small", "large"])
def test_a_new_model_in_the_same_file_gets_its_own_weights(plugin, path, width):
    interpreters = []
    for seed in range(4):
        model = Layers(width, seed)
        path.write_bytes(model.content)
        interpreters = [*interpreters[-1:], load(plugin, path)]
        model.check(interpreters[-1])


def test_a_new_model_in_the_same_buffer_gets_its_own_weights(plugin):
    old, new = Layers(300), Layers(300, 1)
    interpreter = load(plugin, old.content)
    old.check(interpreter)
    ctypes.memmove(old.content, new.content, len(new.content))
    new.check(load(plugin, old.content))


@pytest.mark.parametrize("sizes", [(2, 32), (32, 2)])
def test_an_open_image_size_may_change_when_the_file_is_gone(plugin, path, sizes):
    kernel = np.random.default_rng(0).standard_normal((96, 3, 3, 96), "float32")
    inputs = [given("f32", np.zeros((1, 1, 1, 96))), const(given("f32", kernel))]
    inputs.append(const(given("f32", np.zeros(96))))
    table = options("Conv2D", strideW=1, strideH=1)
    model = describe([Graph([Op("CONV_2D", inputs, [out("f32")], table)])])
    main = model.subgraphs[0]
    main.tensors[main.inputs[0]].shapeSignature = [1, -1, -1, 96]
    path.write_bytes(serialize(model))
    interpreter = load(plugin, path)
    for size in sizes:
        interpreter.resize_tensor_input(main.inputs[0], [1, size, size, 96])
        interpreter.allocate_tensors()
        interpreter.set_tensor(main.inputs[0], np.ones((1, size, size, 96), "float32"))
        interpreter.invoke()
        corner = interpreter.get_tensor(main.outputs[0])[0, 0, 0]
        np.testing.assert_allclose(corner, kernel[:, 1:, 1:].sum((1, 2, 3)), atol=1e-3)
        path.write_bytes(b"")
