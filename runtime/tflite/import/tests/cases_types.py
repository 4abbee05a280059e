# SPDX-License-Identifier: Apache-2.0
"""bfloat16, uint64, bit operations, and forms that files get away with."""

from dataclasses import replace

import numpy as np
from builder import Graph, Op, Random, const, given, ints, like, options, out, rand, weights
from case import TANH, Case, family, single


@family
def bfloat16():
    a, b = rand("bf16", 3, 37), rand("bf16", 3, 37)
    yield single("CAST", [rand("f32", 70)], out("bf16"))
    for kind in ("f32", "i32", "f16"):
        yield single("CAST", [a], out(kind))
    yield single("TRANSPOSE", [a, ints([1, 0])], out("bf16"))
    yield single("MAXIMUM", [a, const(b)], out("bf16"))
    yield single("MINIMUM", [a, b], out("bf16"))
    yield single(
        "DYNAMIC_UPDATE_SLICE", [a, const(rand("bf16", 2, 5)), given("i32", [1, 9])], out("bf16")
    )
    yield single("MUL", [a, b], out("bf16"), expected=[a.value * b.value])
    yield single("LESS", [a, b], out("bool"), expected=[a.value < b.value])


@family
def bits():
    a, b = (
        given("u64", Random.generator.integers(2**64, size=20, dtype="uint64")) for _ in range(2)
    )
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND"):
        yield single(f"STABLEHLO_{name}", [a, b], out("u64"))
    for kind in ("bool", "i8", "u16", "i32"):
        yield single(
            "STABLEHLO_AND", [rand(kind, 40, low=-99, high=99) for _ in range(2)], out(kind)
        )
    for kind in ("i8", "i16", "i32"):
        yield single(
            "STABLEHLO_SHIFT_LEFT",
            [rand(kind, 40, low=-99, high=99), rand(kind, 40, low=0, high=8)],
            out(kind),
        )
    # StableHLO shifts everything out. LiteRT leaves it to the processor.
    operands = [given("i32", [5, 5, 5]), given("i32", [31, 32, -1])]
    yield single(
        "STABLEHLO_SHIFT_LEFT", operands, out("i32"), expected=[np.array([-(2**31), 0, 0], "int32")]
    )


@family
def fused_tanh():
    """LiteRT's kernels refuse it or ignore it."""
    x, kernel = rand("f32", 3, 8), weights("f32", 5, 8)
    table = options("FullyConnected", fusedActivationFunction=TANH)
    yield single(
        "FULLY_CONNECTED",
        [x, kernel],
        out("f32"),
        table,
        expected=[np.tanh(x.value @ kernel.value.T)],
    )
    table = options("Add", fusedActivationFunction=TANH)
    yield single("ADD", [x, x], out("f32"), table, expected=[np.tanh(2 * x.value)])


@family
def stale_types():
    x = rand("qu8", 6)
    first = Op("ADD", [x, x], [replace(like(x), type="f32")], options("Add"))
    second = Op("ADD", [*first.outputs, x], [like(x)], options("Add"))
    yield Case([Graph([first, second])], "ADD-stale-type")
