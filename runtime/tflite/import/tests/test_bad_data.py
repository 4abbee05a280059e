# SPDX-License-Identifier: Apache-2.0
"""Data that an operator cannot take fails the run with a reason."""

import cases_lists
import cases_signal
import cases_strings
import numpy as np
import pytest
from builder import Graph, Op, describe, given, ints, out, rand, real, serialize, texts
from engines import RefusedError


def expect_refusal(library, ops, message, outputs=None, feeds=None):
    graph = Graph(ops, outputs=outputs)
    with pytest.raises(RefusedError, match=message):
        library.run(serialize(describe([graph])), [feeds or [t.value for t in graph.inputs]])


def test_a_difference_beyond_the_tolerance_fails_though_nothing_reads_it(library):
    data = rand("qi8", 4)
    reference = given("f32", real(data) + np.array([0, 0, 3 * data.scale, 0]))
    table = cases_signal.custom(tolerance=2.0, log_if_failed=True)
    ops = [Op("NumericVerify", [data, reference], [out("f32")], table)]
    expect_refusal(library, [*ops, Op("NEG", [reference], [out("f32")])], "element 2 is")


@pytest.mark.parametrize(
    ("index", "shape", "message"),
    [
        (3, (2, 3), "3"),
        (-1, (2, 3), "-1"),
        (0, (3, 2), r"item of shape \[3,2\]"),
        (0, (1, 3), "item of shape"),
    ],
)
def test_an_item_that_does_not_fit_its_list(library, index, shape, message):
    make = cases_lists.list_op("Flex", "FromTensor", [rand("f32", 3, 2, 3), ints(-1)])
    write = cases_lists.list_op(
        "Flex", "SetItem", [*make.outputs, given("i32", index), rand("f32", *shape)]
    )
    stack = cases_lists.list_op("Flex", "Stack", [*write.outputs, ints(-1)], ["f32"])
    expect_refusal(library, [make, write, stack], message)


def test_a_table_that_was_never_filled(library):
    keys, fallback = texts([b"wren"]), ints(0, "i64")
    handle = cases_strings.table(0, keys, fallback)
    find = Op("HASHTABLE_FIND", [*handle.outputs, keys, fallback], [out("i64")])
    expect_refusal(library, [handle, find], "before it is filled")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([2], "do not start with a count"),
        ([-1, 0, 0, 0], "do not start with a count"),
        ([1, 12, 12], "holds 1 strings, but its shape needs 2"),
        ([2, 16, 17, 17], "string 0 does not lie inside"),
        ([2, 16, 16, 15], "string 1 does not lie inside"),
    ],
)
def test_badly_packed_strings(library, words, message):
    ops = [Op("RESHAPE", [texts([b"a", b"b"]), ints([2, 1])], [out("str")])]
    expect_refusal(library, ops, message, feeds=[np.array(words, "int32")])


@pytest.mark.parametrize("name", ["CAST", "BITCAST", "NEG"])
def test_numbers_do_not_become_strings(library, name):
    expect_refusal(
        library, [Op(name, [given("i32", [1])], [out("str")])], "cannot compute on string"
    )
