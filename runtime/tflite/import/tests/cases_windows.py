# SPDX-License-Identifier: Apache-2.0
"""StableHLO's gather, scatter and reduce_window, and sparse embeddings."""

import itertools
from dataclasses import replace

import numpy as np
from builder import Graph, Op, Random, Tensor, const, given, ints, options, out, rand
from case import Case, family, single

ADD, MUL, MAX, MIN = (f"STABLEHLO_{name}" for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"))


def body(name, kind):
    """A subgraph that joins two elements, or without a name gives the second."""
    both = [rand(kind), rand(kind)]
    return Graph([Op(name, both, [out(kind)])]) if name else Graph([], both, both[1:])


def some(count, among):
    return sorted(Random.generator.permutation(among)[:count].tolist())


def draw_windows(kind, plain_indices=False):
    """A tensor, and windows of it that may stick out, with their axes in every arrangement.

    Plain indices have no axis for the index vector. LiteRT crashes on them.
    """
    draw = Random.generator.integers
    shape = draw(1, 6, draw(1, 5)).tolist()
    dropped = some(draw(len(shape) + 1), len(shape))
    sizes = [1 if i in dropped else int(min(n, draw(1, 7))) for i, n in enumerate(shape)]
    indexed = Random.generator.permutation(len(shape))[
        : 1 if plain_indices else draw(1, 5)
    ].tolist()
    batch = draw(1, 4, draw(1, 3)).tolist()
    index_axis = len(batch) if plain_indices else int(draw(len(batch) + 1))
    room = np.subtract(shape, sizes)[indexed]
    starts = draw(-1, room + 2, (*batch, len(indexed)))
    starts = np.moveaxis(starts, -1, index_axis)
    if plain_indices:
        starts = starts[..., 0]
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    window_axes = some(len(kept), len(batch) + len(kept))
    windows = [(kept if i in window_axes else batch).pop(0) for i in range(len(batch + kept))]
    operands = [rand(kind, *shape), given(("i32", "i64")[draw(2)], starts)]
    return operands, windows, sizes, (window_axes, dropped, indexed, index_axis)


def places(operands, windows, axes):
    """By StableHLO's definition: each position in the windows, with its start and its offset."""
    (data, starts), (window_axes, dropped, indexed, index_axis) = operands, axes
    vectors = starts.value[..., None] if index_axis == starts.value.ndim else starts.value
    for at in np.ndindex(*windows):
        start, offset = np.zeros((2, len(data.shape)), int)
        start[indexed] = np.moveaxis(vectors, index_axis, -1)[tuple(np.delete(at, window_axes))]
        offset[np.delete(range(len(data.shape)), dropped)] = [at[axis] for axis in window_axes]
        yield at, start, offset


@family
def gathers():
    for kind, plain_indices in itertools.product(["f32", "i8", "i64", "f16"] * 4, [False, True]):
        operands, windows, sizes, axes = draw_windows(kind, plain_indices)
        data = operands[0].value
        picked = np.empty(windows, data.dtype)
        for at, start, offset in places(operands, windows, axes):
            picked[at] = data[tuple(np.clip(start, 0, np.subtract(data.shape, sizes)) + offset)]
        names = ["offsetDims", "collapsedSliceDims", "startIndexMap", "indexVectorDim"]
        table = options("StablehloGather", sliceSizes=sizes, **dict(zip(names, axes, strict=True)))
        yield single(
            "STABLEHLO_GATHER",
            operands,
            Tensor(kind, declared_shape=windows),
            table,
            expected=[picked] if plain_indices else None,
        )


def scatter(function, operands, axes):
    names = ["updateWindowDims", "insertedWindowDims", "scatterDimsToOperandDims", "indexVectorDim"]
    fields = dict(zip(names, axes, strict=True))
    table = options("StablehloScatter", updateComputationSubgraphIndex=1, **fields)
    kind = operands[0].type
    main = Graph([Op("STABLEHLO_SCATTER", operands, [out(kind)], table)])
    return Case([main, body(function, kind)], f"STABLEHLO_SCATTER-{function}-{kind}")


@family
def scatters():
    for function, kind in itertools.product(
        [ADD, MUL, MAX, MIN], ["f32", "i8", "i32", "f64", "u64"]
    ):
        operands, windows, _, axes = draw_windows(kind)
        yield scatter(function, [*operands, rand(kind, *windows)], axes)
    for kind in ["f32", "i8", "bool"]:
        operands = [rand(kind, 2, 7, 3), given("i32", [[5], [1], [0], [7]]), rand(kind, 2, 4, 3)]
        yield scatter(None, operands, ([0, 2], [1], [1], 1))
    # Converters write TFLite's own ADD, which LiteRT refuses here.
    for plain_indices in [False, False, True] * 4:
        operands, windows, _, axes = draw_windows("f32", plain_indices)
        sums, updates = operands[0].value.copy(), rand("f32", *windows)
        for at, start, offset in places(operands, windows, axes):
            if np.all((start + offset >= 0) & (start + offset < sums.shape)):
                sums[tuple(start + offset)] += updates.value[at]
        yield replace(scatter("ADD", [*operands, updates], axes), expected=[sums])


@family
def window_reductions():
    draw = Random.generator.integers
    neutral = {ADD: 0, MUL: 1, MAX: -np.inf, MIN: np.inf}
    for (function, start), kind in itertools.product(neutral.items(), ["f32"] * 4 + ["i8", "i64"]):
        shape = draw(7, 20, draw(1, 4))
        is_neutral = kind == "f32" and draw(4) > 0
        first = const(given(kind, start)) if is_neutral else rand(kind, low=1, high=3)
        sizes, strides, dilations, gaps = (
            draw(1, most, len(shape)).tolist() for most in (4, 3, 3, 3)
        )
        table = options(
            "StablehloReduceWindow",
            windowDimensions=sizes,
            windowStrides=strides,
            windowDilations=dilations,
            baseDilations=gaps if draw(3) == 0 else [1] * len(shape),
            padding=draw(-1, 5, 2 * len(shape)).tolist(),
            bodySubgraphIndex=1,
        )
        data = rand(kind, *shape, low=-2, high=2)
        main = Graph([Op("STABLEHLO_REDUCE_WINDOW", [data, first], [out(kind)], table)])
        yield Case([main, body(function, kind)], f"STABLEHLO_REDUCE_WINDOW-{function}-{kind}")
    for function, kind in enumerate(["f32", "i32", "i16", "u8", "bool", "bool"], 1):
        lists = [ints(each, "i64") for each in ([2, 3], [1, 2], [2, 1])]
        operands = [rand(kind, 9, 12), const(given(kind, function != 6)), *lists]
        table = options("ReduceWindow", reduceFunction=function)
        yield single("REDUCE_WINDOW", operands, out(kind), table)


@family
def sparse_embeddings():
    bags = [
        ([[0, 0], [0, 2], [2, 0], [2, 1]], [4, 3]),
        ([[0, 0, 0], [1, 0, 0], [1, 0, 1], [1, 2, 0]], [2, 3, 2]),
    ]
    for combiner, (places, shape) in itertools.product(range(3), bags):
        operands = [given("i32", each) for each in ([1, 3, 0, 3], places, shape)]
        operands += [rand("f32", 4, low=0.5), const(rand("f32", 5, 3, 2))]
        table = options("EmbeddingLookupSparse", combiner=combiner)
        yield single("EMBEDDING_LOOKUP_SPARSE", operands, out("f32"), table)
