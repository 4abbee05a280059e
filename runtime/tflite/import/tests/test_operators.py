# SPDX-License-Identifier: Apache-2.0
"""Every operator gives what LiteRT's reference kernels or NumPy give, on any LINNET_DEVICES."""

import os
import re
from pathlib import Path

import cases_elementwise  # noqa: F401
import cases_graphs
import cases_layers  # noqa: F401
import cases_layout  # noqa: F401
import cases_lists  # noqa: F401
import cases_recurrent  # noqa: F401
import cases_signal  # noqa: F401
import cases_strings  # noqa: F401
import cases_types  # noqa: F401
import cases_windows  # noqa: F401
import numpy as np
import pytest
from builder import Graph, Op, Tensor, const, describe, options, out, rand, serialize
from case import CASES
from engines import run_litert

TABLE = Path(__file__).parents[4] / "docs" / "tflite-operators.md"
# Only the reference device promises TFLite's rounding. The others may be one LSB from it.
DEVICE_LSBS = 0 if os.environ.get("LINNET_DEVICES") == "nnapi-reference" else 1


def compare(found, expected, tensor, case):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if np.issubdtype(expected.dtype, np.inexact):
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(found, expected, rtol=0, atol=case.tolerance * float(scale))
    elif tensor.scale is not None:
        lsbs = np.abs(found.astype("int64") - expected).max(initial=0)
        assert lsbs <= max(case.lsbs, DEVICE_LSBS)
    else:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("case", CASES, ids=[f"{case.label}." for case in CASES])
def test_case(library, case):
    content = serialize(describe(case.graphs))
    expected = [case.expected] if case.expected else run_litert(content, case.feeds, case.resize)
    for found, wanted in zip(library.run(content, case.feeds, case.resize), expected, strict=True):
        for outputs in zip(found, wanted, case.graphs[0].outputs, strict=True):
            compare(*outputs, case)


def test_a_variable_takes_the_shape_of_what_is_assigned(library):
    """Its reader declares the first shape, and LiteRT goes on believing that."""
    data, old = rand("f32", 1, 1), Tensor("f32", declared_shape=(1, 1))
    start, variable = cases_graphs.handle("last"), cases_graphs.handle("last")
    setup = Graph([start, Op("ASSIGN_VARIABLE", [*start.outputs, const(data)], [])])
    ops = [
        Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1)),
        variable,
        Op("READ_VARIABLE", variable.outputs, [old]),
        Op("NEG", [old], [negated := out("f32")]),
        Op("SHAPE", [old], [shape := out("i32")], options("Shape", outType=2)),
        Op("ASSIGN_VARIABLE", [*variable.outputs, data], []),
    ]
    content = serialize(describe([Graph(ops, outputs=[old, negated, shape]), setup]))
    values = [rand("f32", *each).value for each in [(2, 3), (2, 3), (3, 2), (40, 9), (5,), (1, 1)]]
    results = library.run(content, [[value] for value in values], resize=True)
    for found, previous in zip(results, [data.value, *values[:-1]], strict=True):
        assert [each.tolist() for each in found] == [
            previous.tolist(),
            (-previous).tolist(),
            list(previous.shape),
        ]


def test_every_listed_operator_has_a_case():
    listed = set(re.findall(r"^\| `([\w.]+)` \|", TABLE.read_text(), re.MULTILINE))
    assert sum(name.isupper() for name in listed) >= 130
    assert listed == {name.removeprefix("Flex") for case in CASES for name in case.operators}
