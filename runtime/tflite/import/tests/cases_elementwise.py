# SPDX-License-Identifier: Apache-2.0
"""Element-wise operators, conversions and reductions."""

import ml_dtypes
import numpy as np
from builder import Tensor, const, given, ints, like, options, out, rand, real, stored, weights
from case import BYTES, FLOAT, INDEX, QUANT, REAL, RELU, RELU6, RELU_N1_TO_1, family, single

SIGNED = ["qi8", "qi16"]
BROADCASTS = [((2, 3, 4, 5), (2, 3, 4, 5)), ((2, 1, 4, 5), (3, 1, 5)), ((), (7,))]


def probability(kind):
    scale, zero = {"qu8": (2**-8, 0), "qi8": (2**-8, -128), "qi16": (2**-15, 0)}.get(
        kind, (None, 0)
    )
    return Tensor(out(kind).type, None, scale, zero)


@family
def arithmetic():
    for name, kinds in {
        "ADD": [*REAL, *INDEX, "i16"],
        "SUB": [*REAL, *INDEX],
        "MUL": [*REAL, *INDEX, "i16", "u32", "c64"],
    }.items():
        for kind in kinds:
            for (left, right), activation in zip(BROADCASTS, [0, RELU6, RELU_N1_TO_1], strict=True):
                fused = activation if kind in [*REAL, *INDEX] else 0
                table = options(name.title(), fusedActivationFunction=fused)
                if name != "MUL":
                    table.potScaleInt16 = False
                inputs = [rand(kind, *left), rand(kind, *right, low=-2, high=3)]
                yield single(name, inputs, out(kind, -7, 8), table)
    yield single(
        "ADD", [rand("f32", 2, 1, 3, 1, 2, 2), const(rand("f32", 2, 1, 4, 1, 2))], out("f32")
    )
    yield single("ADD", [rand("f32", 0, 3), rand("f32", 3)], out("f32"))
    for name in ("ADD", "SUB"):
        inputs = [rand("i16", 40, low=-20000, high=20000) for _ in range(2)]
        inputs[0].scale, inputs[1].scale = 2**-12, 2**-14
        # For scales that are powers of two, LiteRT shifts one input and so breaks ties otherwise.
        table = options(name.title(), potScaleInt16=True)
        yield single(name, inputs, like(inputs[0]), table, lsbs=1)
    for kind in ["f32", "i32", *BYTES]:
        inputs = [rand(kind, 3, 20, low=-9, high=9), rand(kind, 20, low=1, high=4)]
        table = options("Div", fusedActivationFunction=RELU if kind == "f32" else 0)
        # LiteRT divides quantized numbers by an approximate reciprocal.
        result = out(kind, -9, 9)
        expected = [stored(real(inputs[0]) / real(inputs[1]), result)] if kind in BYTES else None
        yield single("DIV", inputs, result, table, expected=expected)
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        for kind in ["f32", "i8", "i16", "i32"] + ["i64"] * (name == "FLOOR_MOD"):
            inputs = [rand(kind, 5, 4, low=-50, high=50), given(kind, [3, -3, 7, -1])]
            yield single(name, inputs, out(kind))
    for name in ("MAXIMUM", "MINIMUM"):
        for kind in [*REAL, *INDEX]:
            yield single(name, [rand(kind, 3, 1, 5), rand(kind, 4, 5)], out(kind))
    for kind in ["f32", "i32", "qi8"]:
        yield single("SQUARED_DIFFERENCE", [rand(kind, 3, 9), rand(kind, 9)], out(kind, 0, 64))
    yield single("POW", [rand("f32", 3, 9, low=0.1), rand("f32", 9)], out("f32"))
    yield single("POW", [rand("f32", 3, 9), const(given("f32", 3))], out("f32"))
    yield single("POW", [rand("i32", 3, 9), rand("i32", 9, low=0)], out("i32"))
    for kind in ("f32", "f64"):
        yield single("ATAN2", [rand(kind, 3, 9), rand(kind, 3, 9)], out(kind))
    for kind in ("f32", "i32"):
        yield single("ADD_N", [rand(kind, 3, 9) for _ in range(4)], out(kind))
    for kind in [*FLOAT, *BYTES]:
        yield single("PRELU", [rand(kind, 1, 4, 3, 6), weights(kind, 1, 1, 6)], out(kind))
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        for kind in ("f32", "i32"):
            yield single(f"STABLEHLO_{name}", [rand(kind, 3, 5), rand(kind, 3, 5)], out(kind))


@family
def logic():
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        for kind in [*FLOAT, *BYTES, *INDEX] + ["bool"] * (name in ("EQUAL", "NOT_EQUAL")):
            yield single(name, [rand(kind, 6, 9), rand(kind, 9, low=-3)], out("bool"))
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        yield single(name, [rand("bool", 4, 1, 5), rand("bool", 3, 5)], out("bool"))
    yield single("LOGICAL_NOT", [rand("bool", 4, 5)], out("bool"))
    for kind in ("i8", "u8", "i16", "u16", "i32", "u32"):
        data = rand(kind, 4, 6, low=-120, high=120)
        yield single("BITWISE_XOR", [data, rand(kind, 6, low=-120, high=120)], out(kind))
        yield single("RIGHT_SHIFT", [data, given(kind, [0, 1, 2, 5, 7, 40])], out(kind))
    for kind in [*REAL, *INDEX, "bool"]:
        sides = [rand(kind, 3, 4), rand(kind, 3, 4)]
        for shape in [(3, 4), (3,), ()]:
            yield single("SELECT", [rand("bool", *shape), *sides], out(kind))
        yield single("SELECT_V2", [rand("bool", 2, 1, 4), sides[0], rand(kind)], out(kind))


@family
def unary():
    for name, kinds, low in [
        ("ABS", [*FLOAT, *SIGNED, "i32", "i16"], -4),
        ("NEG", [*FLOAT, *INDEX], -4),
        ("SIGN", ["f32", "f64", "i32"], -4),
        ("SQUARE", FLOAT, -4),
        ("FLOOR", FLOAT, -4),
        ("SIN", FLOAT, -4),
        ("COS", FLOAT, -4),
        ("EXP", [*FLOAT, *SIGNED], -4),
        ("LOG", [*FLOAT, *SIGNED], 0.1),
        ("SQRT", FLOAT, 0),
        ("RSQRT", [*FLOAT, *SIGNED], 0.1),
        ("RELU", REAL, -4),
        ("RELU6", REAL, -4),
        ("RELU_N1_TO_1", [*FLOAT, *BYTES], -4),
        ("RELU_0_TO_1", [*FLOAT, *BYTES], -4),
        ("HARD_SWISH", [*FLOAT, *BYTES], -4),
    ]:
        for kind in kinds:
            yield single(name, [rand(kind, 5, 61, low=low, high=7)], out(kind, -3, 8))
    for kind in SIGNED:
        # LiteRT truncates this result.
        data, result = rand(kind, 300, low=0, high=7), out(kind, -3, 8)
        yield single("SQRT", [data], result, expected=[stored(np.sqrt(real(data)), result)])
    halves = given("f32", [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.4, -2.6, 7])
    yield single("CEIL", [halves], out("f32"), expected=[np.ceil(halves.value)])
    yield single("ROUND", [halves], out("f32"), expected=[np.round(halves.value)])
    elu = np.where(halves.value < 0, np.expm1(halves.value), halves.value)
    yield single("ELU", [halves], out("f32"), expected=[elu])
    for kind in REAL:
        data = rand(kind, 5, 61, low=-7, high=8)
        # In 16 bits LiteRT reads LOGISTIC, TANH and GELU from tables that are one LSB from ours.
        leeway = {"lsbs": 1} if kind == "qi16" else {}
        yield single("LOGISTIC", [data], probability(kind), **leeway)
        tanh = {"qu8": (2**-7, 128), "qi8": (2**-7, 0), "qi16": (2**-15, 0)}.get(kind, (None, 0))
        yield single("TANH", [data], Tensor(data.type, None, *tanh), **leeway)
        yield single("LEAKY_RELU", [data], out(kind, -2, 8.3), options("LeakyRelu", alpha=0.2))
        yield single(
            "SOFTMAX", [rand(kind, 2, 3, 11)], probability(kind), options("Softmax", beta=0.7)
        )
        for approximate in (False, True):
            yield single(
                "GELU", [data], out(kind, -1, 8), options("Gelu", approximate=approximate), **leeway
            )
    for kind, scale, zero in [("f32", None, 0), ("qu8", 1 / 16, 255), ("qi8", 1 / 16, 127)]:
        yield single("LOG_SOFTMAX", [rand(kind, 6, 11)], Tensor(out(kind).type, None, scale, zero))
    table = options("FakeQuant", min=-1.1, max=2.0, numBits=6)
    yield single("FAKE_QUANT", [rand("f32", 50)], out("f32"), table)
    for kind in ["f32", "f64", *INDEX]:
        for boundaries in ([-2, 0, 1.5], [step / 4 for step in range(-10, 11)]):
            table = options("Bucketize", boundaries=boundaries)
            yield single("BUCKETIZE", [rand(kind, 4, 9)], out("i32"), table)
    for name in ("REAL", "IMAG", "COMPLEX_ABS"):
        yield single(name, [rand("c64", 3, 5)], out("f32"))
    for kind in ["f32", *INDEX]:
        yield single("ZEROS_LIKE", [rand(kind, 3, 2)], out(kind))


@family
def conversions():
    kinds = ["f32", "f16", "f64", "u8", "i8", "i16", "u16", "i32", "u32", "i64", "bool", "c64"]
    for kind in kinds:
        yield single("CAST", [rand("f32", 30, low=0, high=100)], out(kind))
        yield single("CAST", [rand(kind, 30, low=-100, high=100)], out("f32"))
        yield single("CAST", [rand("i32", 30, low=-300, high=300)], out(kind))
    yield single("CAST", [rand("qu8", 30)], out("f32"))
    yield single("CAST", [rand("i64", 30)], out("i32"))
    brains = Tensor("bf16", rand("f32", 9).value.astype(ml_dtypes.bfloat16), role="constant")
    yield single("CAST", [brains], out("f32"))
    for source, target in [("f32", "i32"), ("u32", "u8"), ("i16", "u32")]:
        yield single("BITCAST", [rand(source, 3, 2, low=-999, high=999)], out(target))
    for kind in QUANT:
        yield single("QUANTIZE", [rand("f32", 90, low=-5, high=5)], out(kind, -3, 4))
        yield single("DEQUANTIZE", [rand(kind, 90, low=-3)], out("f32"))
        for target in QUANT:
            if (kind, target) != ("qi16", "qu8"):
                yield single("QUANTIZE", [rand(kind, 90)], out(target, -3, 5))
    yield single("QUANTIZE", [rand("qi16", 90)], Tensor("i32", None, 1e-5))
    yield single("QUANTIZE", [rand("f32", 9, 3)], Tensor("i8", None, [0.02, 0.03, 0.05], axis=1))
    yield single("DEQUANTIZE", [rand("f16", 3, 5)], out("f32"))
    shifted = weights("i8", 2, 3, 5, axis=1)
    shifted.zero_point = [-7, 0, 100]
    yield single("DEQUANTIZE", [shifted], out("f32"))
    nibbles = Tensor("u4", np.arange(1, 16, dtype="uint8"), 0.25, 8, role="constant")
    yield single("DEQUANTIZE", [nibbles], out("f32"), expected=[real(nibbles).astype("float32")])
    for kind in ("i8", "i4", "i2"):
        for axis in (None, 0, 1):
            yield single("DEQUANTIZE", [weights(kind, 3, 5, axis=axis)], out("f32"))


@family
def reductions():
    for name, kinds in {
        "MEAN": [*REAL, *INDEX],
        "SUM": [*REAL, *INDEX],
        "REDUCE_PROD": [*FLOAT, *INDEX],
        "REDUCE_MAX": [*REAL, *INDEX],
        "REDUCE_MIN": [*REAL, *INDEX],
        "REDUCE_ANY": ["bool"],
        "REDUCE_ALL": ["bool"],
    }.items():
        for kind in kinds:
            for axes, keep in [([1, 2], True), ([1, 2], False), (-1, False), ([0, 0, -4], True)]:
                data = rand(kind, 2, 3, 2, 4, low=-2, high=2)
                result = like(data) if name.endswith(("MAX", "MIN")) else out(kind, -5, 6)
                yield single(name, [data, ints(axes)], result, options("Reducer", keepDims=keep))
    for kind in SIGNED:
        # LiteRT rounds after each factor.
        data, result = rand(kind, 9, 3, low=-2, high=2), out(kind, -5, 6)
        expected = [stored(real(data).prod(axis=1), result)]
        yield single(
            "REDUCE_PROD", [data, ints([1])], result, options("Reducer"), expected=expected
        )
    yield single("SUM", [rand("f32", 2, 3), ints([])], out("f32"), options("Reducer"))
    yield single("SUM", [rand("f32", 2, 3), given("i32", [0, 1])], out("f32"), options("Reducer"))
    for name in ("ARG_MAX", "ARG_MIN"):
        for kind in [*FLOAT, *BYTES, "i32", "bool"]:
            for index, code, axis in [("i32", 2, ints([1])), ("i64", 4, ints(-1, "i64"))]:
                table = options(name.title().replace("_", ""), outputType=code)
                yield single(name, [rand(kind, 3, 7, 5), axis], out(index), table)
    for kind in [*FLOAT, *INDEX]:
        for exclusive, reverse in [(False, False), (True, False), (False, True), (True, True)]:
            table = options("Cumsum", exclusive=exclusive, reverse=reverse)
            yield single("CUMSUM", [rand(kind, 2, 5, 3), ints(-2)], out(kind), table)
    for kind in [*REAL, *INDEX]:
        data = rand(kind, 3, 17)
        yield single("TOPK_V2", [data, ints(4)], [like(data), out("i32")])
    yield single("TOPK_V2", [rand("f32", 17), given("i16", 3)], [out("f32"), out("i16")])
    for kind in ("f32", "i32"):
        data, segments = rand(kind, 5, 3), given("i32", [0, 0, 1, 2, 2])
        sums = np.add.reduceat(data.value, [0, 2, 3], dtype=data.value.dtype)
        yield single("SEGMENT_SUM", [data, segments], out(kind), expected=[sums])
        for name in ("SUM", "PROD", "MAX", "MIN"):
            inputs = [data, given("i32", [2, 0, -1, 2, 0]), ints([3])]
            yield single(
                f"UNSORTED_SEGMENT_{name}",
                inputs,
                out(kind),
                tolerance=0 if name[0] == "M" else 1e-5,
            )
