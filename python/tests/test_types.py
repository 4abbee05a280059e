# SPDX-License-Identifier: Apache-2.0
"""Strings and bfloat16 go in and come out as in LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from builder import Graph, Op, describe, ints, out, rand, serialize, texts
from linnet import interpreter as ours
from test_interpreter import plain, run


def reshaping(api, tensor):
    graph = Graph([Op("RESHAPE", [tensor, ints([2, 1])], [out(tensor.type)])])
    interpreter = api.Interpreter(model_content=serialize(describe([graph])))
    interpreter.allocate_tensors()
    return interpreter


@pytest.mark.parametrize(
    "words",
    [np.array([b"wren", b""]), np.array(["m\u00e9sange", "owl"]), np.array([b"a\0", "b"], object)],
)
def test_strings(words):
    found, expected = (reshaping(api, texts([b"", b""])) for api in (ours, litert))
    assert plain(run(found, words)) == plain(run(expected, words))
    assert plain(found.get_output_details()) == plain(expected.get_output_details())


def test_strings_refuse_numbers_other_shapes_and_views():
    interpreter = reshaping(ours, texts([b"", b""]))
    with pytest.raises(ValueError, match="must be bytes or str"):
        run(interpreter, np.array([1, 2]))
    with pytest.raises(ValueError, match="got shape"):
        run(interpreter, np.array([b"wren"]))
    run(interpreter, [b"a", b"b"])
    with pytest.raises(ValueError, match="form that NumPy lacks"):
        interpreter.tensor(0)()


def test_bfloat16():
    data = rand("bf16", 2)
    found, expected = (reshaping(api, data) for api in (ours, litert))
    assert plain(run(found, data.value)) == plain(run(expected, data.value))
    assert plain(found.tensor(0)()) == plain(data.value)
