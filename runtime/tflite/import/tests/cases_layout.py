# SPDX-License-Identifier: Apache-2.0
"""Operators that move, select or make elements without arithmetic."""

from builder import const, given, ints, like, options, out, rand, weights
from case import BYTES, FLOAT, INDEX, REAL, family, single

PLAIN = [*REAL, *INDEX]
ANY = [*PLAIN, "bool"]


def move(name, data, *rest, table=None, count=1, **more):
    return single(name, [data, *rest], [like(data) for _ in range(count)], table, **more)


@family
def shapes():
    for kind in ANY:
        data = rand(kind, 2, 1, 3, 1, 4)
        yield move("RESHAPE", data, ints([-1, 6]))
        yield move("SQUEEZE", data, table=options("Squeeze", squeezeDims=[-2]))
        yield move("EXPAND_DIMS", data, ints(-1))
        yield move("TRANSPOSE", data, ints([4, 0, 3, 2, 1]))
        yield move("BROADCAST_TO", data, ints([2, 2, 5, 3, 1, 4]), version=2)
        yield move("REVERSE_V2", data, ints([2]))
        yield move("TILE", rand(kind, 2, 3), ints([2, 3]))
        yield single("FILL", [ints([2, 3]), rand(kind)], out(kind))
    data = rand("f32", 2, 1, 3, 1)
    yield move("RESHAPE", data, table=options("Reshape", newShape=[3, -1]))
    yield move("RESHAPE", data, given("i32", [6, 1]))
    yield move("RESHAPE", data, ints([[1, 6]]), table=options("Reshape", newShape=[6, 1]))
    yield move("RESHAPE", rand("f32", 1, 1), table=options("Reshape", newShape=[0]))
    yield move("RESHAPE", rand("f32", 1, 1), ints([]))
    yield move("SQUEEZE", data, table=options("Squeeze"))
    yield move("EXPAND_DIMS", data, given("i64", [1]))
    yield move("TRANSPOSE", data, given("i32", [-1, 2, 0, 1]))
    yield move("TILE", data, given("i64", [1, 2, 3, 2]))
    yield move("REVERSE_V2", rand("f32", 2, 3, 4), ints([1, 2]))
    yield single("FILL", [given("i64", [3, 1]), const(rand("f32"))], out("f32"))
    yield single("RANK", [data], out("i32"))
    for kind, code in [("i32", 2), ("i64", 4)]:
        yield single("SHAPE", [data], out(kind), options("Shape", outType=code))
        yield single("BROADCAST_ARGS", [given(kind, [3, 1, 5]), given(kind, [4, 1])], out(kind))
    for kind, limits in [("i32", (9, -2, -3)), ("i64", (0, 5, 1)), ("f32", (0.5, 3, 0.3))]:
        yield single("RANGE", [given(kind, limit) for limit in limits], out(kind))


@family
def joins_and_splits():
    for kind in ANY:
        parts = [rand(kind, 2, n, 3) for n in (1, 4, 2)]
        yield single("CONCATENATION", parts, out(kind), options("Concatenation", axis=-2))
        if kind != "i64":
            yield move("UNPACK", parts[2], table=options("Unpack", num=3, axis=-1), count=3)
    for kind in PLAIN:
        parts = [rand(kind, 2, 6) for _ in range(3)]
        yield single("PACK", parts, out(kind), options("Pack", valuesCount=3, axis=1))
        yield single(
            "SPLIT",
            [ints(-1), parts[0]],
            [out(kind) for _ in range(3)],
            options("Split", numSplits=3),
        )
        yield move(
            "SPLIT_V",
            parts[0],
            ints([1, -1, 2]),
            ints(1),
            table=options("SplitV", numSplits=3),
            count=3,
        )
    parts = [rand("qu8", 2, 9, low=-1), rand("qu8", 2, 30, high=2)]
    yield single("CONCATENATION", parts, out("qu8"), options("Concatenation", axis=1))
    parts = [rand("f32", 2, 0), rand("f32", 2, 3)]
    yield single("CONCATENATION", parts, out("f32"), options("Concatenation", axis=1))
    yield single("PACK", [rand("i32"), ints(4)], out("i32"), options("Pack", valuesCount=2))


@family
def slices():
    for kind in ANY:
        data = rand(kind, 4, 5, 6)
        yield move("SLICE", data, ints([1, 0, 2]), ints([2, -1, 3]))
        yield move(
            "STRIDED_SLICE",
            data,
            ints([1, -1, 0]),
            ints([3, 0, 9]),
            ints([1, -2, 2]),
            table=options("StridedSlice"),
        )
    data = rand("f32", 4, 5, 6)
    yield move("SLICE", data, given("i64", [1, 0, 2]), given("i64", [1, 2, -1]))
    backwards = [given("i32", [bound]) for bound in (3, 1, 1)]
    yield move(
        "STRIDED_SLICE", data, *backwards, table=options("StridedSlice"), expected=[data.value[3:1]]
    )
    for begin, end, strides, masks in [
        ([1, 2, 3], [2, 4, 1], [1, 1, -1], {"beginMask": 6, "endMask": 1}),
        ([-1, 2, 3], [0, 4, 4], [1, 1, 1], {"shrinkAxisMask": 5}),
        ([1], [3], [1], {}),
        ([0, 1], [0, 3], [1, 1], {"ellipsisMask": 1}),
        (
            [0, 0, 0, 2],
            [2, 0, 0, 3],
            [1, 1, 1, 1],
            {"newAxisMask": 2, "ellipsisMask": 4, "shrinkAxisMask": 8},
        ),
        ([1, 1, 2], [2, 3, 2], [1, 1, 1], {"offset": True}),
    ]:
        for make in (ints, lambda values: given("i32", values)):
            bounds = [make(values) for values in (begin, end, strides)]
            version = 8 if "offset" in masks else 1
            yield move(
                "STRIDED_SLICE",
                data,
                *bounds,
                table=options("StridedSlice", **masks),
                version=version,
            )
    for kind in ["f32", "qi8", "i16", *INDEX, "bool"]:
        for start in (given("i32", [1, 9]), given("i64", [-1, 2])):
            yield move("DYNAMIC_UPDATE_SLICE", rand(kind, 4, 6), rand(kind, 2, 3), start)


@family
def pads():
    for kind in PLAIN:
        data = rand(kind, 2, 3, 4, 2, low=-1)
        amounts = ints([[0, 1], [2, 0], [1, 2], [0, 0]])
        yield move("PAD", data, amounts)
        yield move("PADV2", data, amounts, const(rand(kind, low=-1)))
        for mode in (0, 1):
            yield move("MIRROR_PAD", data, amounts, table=options("MirrorPad", mode=mode))
        yield move("DILATE", rand(kind, 3, 4), ints([2, 3]), const(rand(kind)))
    yield move(
        "PAD", rand("f32", 1, 2, 1, 2, 3), given("i64", [[1, 0], [0, 1], [0, 0], [2, 1], [1, 1]])
    )
    yield move("PAD", rand("bool", 3), ints([[1, 2]]))
    table = options(
        "StablehloPad", edgePaddingLow=[1, -2], edgePaddingHigh=[-1, 3], interiorPadding=[0, 2]
    )
    yield move("STABLEHLO_PAD", rand("f32", 3, 4), rand("f32"), table=table)


@family
def blocks():
    for kind in [*FLOAT, *BYTES, *INDEX]:
        data = rand(kind, 4, 4, 6, 8, low=-1)
        yield move("SPACE_TO_DEPTH", data, table=options("SpaceToDepth", blockSize=2))
        yield move("DEPTH_TO_SPACE", data, table=options("DepthToSpace", blockSize=2))
    for kind in PLAIN:
        data = rand(kind, 4, 4, 6, 2, low=-1)
        yield move("SPACE_TO_BATCH_ND", data, ints([2, 3]), ints([[1, 1], [0, 3]]))
        yield move("BATCH_TO_SPACE_ND", data, ints([2, 2]), ints([[1, 0], [2, 3]]))
    yield move("SPACE_TO_BATCH_ND", rand("f32", 2, 5, 3), ints([2]), ints([[1, 0]]))
    yield move("BATCH_TO_SPACE_ND", rand("f32", 4, 5, 3), ints([2]), ints([[1, 2]]))


@family
def gathers():
    for kind in ANY:
        data = rand(kind, 2, 5, 3)
        yield move("GATHER", data, given("i32", [[4, 0], [1, 1]]), table=options("Gather", axis=1))
        yield move("GATHER_ND", data, given("i32", [[[1, 4]], [[0, 2]]]))
    data = rand("f32", 2, 5, 3)
    for index in ("i16", "i64"):
        yield move(
            "GATHER",
            data,
            given(index, [[2, 0], [1, 1]]),
            table=options("Gather", axis=-1, batchDims=1),
        )
        yield move("GATHER_ND", data, given(index, [1, 4, 2]))
    yield move("GATHER", data, ints(1), table=options("Gather"))
    yield single(
        "SCATTER_ND",
        [given("i32", [[1, 1], [1, 1], [0, 2]]), rand("f32", 3), given("i32", [2, 3])],
        out("f32"),
    )
    for kind in ["f32", "i8", "u8", *INDEX]:
        inputs = [given("i32", [[0, 1], [2, 3]]), ints([3, 4]), rand(kind, 2), rand(kind)]
        yield single("SPARSE_TO_DENSE", inputs, out(kind), options("SparseToDense"))
        yield single(
            "SCATTER_ND", [given("i32", [[3], [0]]), rand(kind, 2, 3), ints([5, 3])], out(kind)
        )
        yield move("MATRIX_DIAG", rand(kind, 2, 3))
        yield move("MATRIX_SET_DIAG", rand(kind, 2, 3, 4), rand(kind, 2, 3))
        for index, code in [("i32", 2), ("i64", 4)]:
            yield single(
                "UNIQUE",
                [rand(kind, 20)],
                [out(kind), out(index)],
                options("Unique", idxOutType=code),
            )
    inputs = [given("i64", [3, 1]), given("i64", [5]), rand("f32"), rand("f32")]
    yield single("SPARSE_TO_DENSE", inputs, out("f32"), options("SparseToDense"))
    for kind in ["f32", "i8", "u8", *INDEX, "bool"]:
        yield single("WHERE", [rand(kind, 3, 4, low=-2, high=2)], out("i64"))
        for axis, index in [(-1, "i32"), (1, "i64")]:
            inputs = [given(index, [[0, 3], [-1, 9]]), ints(4), given(kind, 1), given(kind, 0)]
            yield single("ONE_HOT", inputs, out(kind), options("OneHot", axis=axis))
    for kind in ["f32", "u8", "i16", *INDEX]:
        table = options("ReverseSequence", seqDim=2, batchDim=0)
        yield move("REVERSE_SEQUENCE", rand(kind, 3, 2, 5), given("i32", [5, 0, 3]), table=table)


@family
def lookups():
    rows = given("i32", [4, 0, 4, 2])
    for kind in ("f32", "qi8", "i32"):
        yield single("EMBEDDING_LOOKUP", [rows, const(rand(kind, 5, 2, 3))], out(kind))
    for kind in ("i8", "i4"):
        for axis in (None, 0):
            yield single("EMBEDDING_LOOKUP", [rows, weights(kind, 5, 6, axis=axis)], out("f32"))
    table = weights("i4", 5, 64)
    table.scale, table.blocks = None, (32, const(rand("f16", 5, 2, low=0.1, high=1)))
    yield single("EMBEDDING_LOOKUP", [rows, table], out("f32"))
    for kind in ("f32", "i32"):
        yield single(
            "HASHTABLE_LOOKUP",
            [rows, ints([-7, 2, 4]), const(rand(kind, 3, 2))],
            [out(kind), out("u8")],
        )
    for mode, weight in [(1, None), (2, rand("f32", 5))]:
        inputs = [const(rand("f32", 4, 3)), rand("i32", 5, 2, low=0, high=9999)] + [weight] * bool(
            weight
        )
        yield single("LSH_PROJECTION", inputs, out("i32"), options("LSHProjection", type=mode))
