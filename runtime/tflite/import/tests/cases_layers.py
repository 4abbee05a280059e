# SPDX-License-Identifier: Apache-2.0
"""Convolutions, matrix multiplications, pooling, resizing, detection and signals."""

import itertools
import struct

import builder
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from builder import (
    Graph,
    Op,
    Random,
    Tensor,
    bias,
    const,
    given,
    ints,
    like,
    options,
    out,
    rand,
    real,
    weights,
)
from case import BYTES, FLOAT, REAL, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Case, family, single
from flatbuffers import flexbuffers

# The kinds of data and of weights, and whether the weights have a scale for each channel.
GEMM_TYPES = [
    ("f32", "f32", False), ("qu8", "qu8", False), ("qi8", "i8", False), ("qi8", "i8", True),
    ("qi16", "i8", True), ("f32", "i8", False), ("f32", "i8", True),
]  # fmt: skip
NIBBLES = [("qi8", "i4", True)]
# LiteRT rounds the activations of dynamic-range layers to 8 bits; a device need not round alike.
HYBRID_TOLERANCE = 0.02


def leeway(data, kernel):
    return {"tolerance": HYBRID_TOLERANCE} if data.scale is None and kernel.type != "f32" else {}


def window(table, padding, strides, dilations=None, **more):
    if dilations:
        more |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
    return options(table, padding=padding, strideH=strides[0], strideW=strides[1], **more)


@family
def convolutions():
    windows = [(SAME, (2, 1), (1, 1), RELU6), (VALID, (1, 1), (2, 3), 0)]
    for (kind, stored, each), (*geometry, fused) in itertools.product(
        GEMM_TYPES + NIBBLES, windows
    ):
        data = rand(kind, 2, 8, 7, 4, low=-1, high=2)
        kernel = weights(stored, 6, 3, 2, 4, axis=0 if each else None)
        table = window("Conv2D", *geometry, fusedActivationFunction=fused)
        yield single(
            "CONV_2D",
            [data, kernel, bias(data, kernel, 6)],
            out(kind),
            table,
            **leeway(data, kernel),
        )
        if each or (kind, stored) != ("f32", "i8"):
            kernel = weights(stored, 1, 3, 2, 8, axis=3 if each else None)
            table = window(
                "DepthwiseConv2D", *geometry, fusedActivationFunction=fused, depthMultiplier=2
            )
            yield single(
                "DEPTHWISE_CONV_2D",
                [data, kernel, bias(data, kernel, 8)],
                out(kind),
                table,
                **leeway(data, kernel),
            )
    # Dynamic range is computed in float where a sum has few terms, and in integers otherwise.
    for stored, depth in itertools.product(("i8", "i4"), (2, 16)):
        data = rand("f32", 1, 5, 4, depth, low=-1, high=2)
        kernel = weights(stored, 6, 3, 2, depth, axis=0)
        table = window("Conv2D", SAME, (1, 1))
        inputs = [data, kernel, bias(data, kernel, 6)]
        yield single("CONV_2D", inputs, out("f32"), table, **leeway(data, kernel))
    for kind, stored, each in GEMM_TYPES[:5]:
        data = rand(kind, 1, 5, 5, 6, low=-1, high=2)
        grouped = weights(stored, 9, 3, 3, 2, axis=0 if each else None)
        yield single(
            "CONV_2D",
            [data, grouped, bias(data, grouped, 9)],
            out(kind),
            window("Conv2D", SAME, (1, 1)),
        )
    data, kernel = rand("qi16", 1, 5, 5, 3), weights("i8", 4, 3, 3, 3, axis=0)
    table = window("Conv2D", SAME, (1, 1), quantizedBiasType=schema.TensorType.INT32)
    yield single("CONV_2D", [data, kernel, bias(data, kernel, 4, "i32")], out("qi16", -9, 9), table)
    data = rand("f32", 1, 5, 5, 3)
    yield single(
        "CONV_2D",
        [data, rand("f32", 2, 3, 3, 3), rand("f32", 2)],
        out("f32"),
        window("Conv2D", SAME, (1, 1)),
    )
    # Converters have written wrong multipliers, and TFLite goes by the shapes.
    table = window("DepthwiseConv2D", SAME, (1, 1), depthMultiplier=0)
    yield single("DEPTHWISE_CONV_2D", [data, weights("f32", 1, 3, 3, 6)], out("f32"), table)


@family
def transposed_convolutions():
    for kind, stored, each in GEMM_TYPES:
        for padding, size, biased in [
            (SAME, (8, 5), True),
            (VALID, (9, 8), False),
            (VALID, (10, 9), True),
        ]:
            data = rand(kind, 2, 4, 3, 3, low=-1, high=2)
            kernel = weights(stored, 5, 3, 4, 3, axis=0 if each else None)
            inputs = [ints([2, *size, 5]), kernel, data] + [bias(data, kernel, 5)] * biased
            table = window("TransposeConv", padding, (2, 2), fusedActivationFunction=RELU * biased)
            yield single(
                "TRANSPOSE_CONV",
                inputs,
                out(kind),
                table,
                version=4 if biased else 1,
                **leeway(data, kernel),
            )
    inputs = [given("i32", [1, 6, 6, 2]), weights("f32", 2, 3, 3, 4), rand("f32", 1, 3, 3, 4)]
    yield single("TRANSPOSE_CONV", inputs, out("f32"), window("TransposeConv", SAME, (2, 2)))


@family
def volumes():
    for padding, size in [(SAME, (6, 4, 10)), (VALID, (6, 8, 11))]:
        data = rand("f32", 1, 3, 4, 5, 2)
        table = window("Conv3D", padding, (1, 2), (2, 1), strideD=2, fusedActivationFunction=RELU)
        yield single(
            "CONV_3D", [data, weights("f32", 2, 2, 3, 2, 4), weights("f32", 4)], out("f32"), table
        )
        inputs = [ints([1, *size, 4]), weights("f32", 2, 3, 3, 4, 2), data, weights("f32", 4)]
        yield single("CONV_3D_TRANSPOSE", inputs, out("f32"), table)


@family
def products():
    for kind, stored, each in [*GEMM_TYPES, *NIBBLES, ("qi16", "i8", False), ("f32", "i4", True)]:
        for keep in (False, True):
            data = rand(kind, 2, 3, 16, low=-1, high=2)
            kernel = weights(stored, 7, 16, axis=0 if each else None)
            inputs = [data, kernel, bias(data, kernel, 7) if keep else None]
            table = options(
                "FullyConnected",
                keepNumDims=keep,
                asymmetricQuantizeInputs=keep,
                fusedActivationFunction=RELU_N1_TO_1 * keep,
            )
            # Current LiteRT requantizes this operator in floating point.
            yield single(
                "FULLY_CONNECTED", inputs, out(kind), table, lsbs=1, **leeway(data, kernel)
            )
    yield single(
        "FULLY_CONNECTED",
        [rand("f32", 2, 3, 4), rand("f32", 5, 12)],
        out("f32"),
        options("FullyConnected"),
    )
    # The first dynamic-range files call their signed weights uint8.
    data, kernel = rand("f32", 2, 16), weights("i8", 5, 16)
    expected = [(data.value @ real(kernel).T).astype("float32")]
    kernel.type = "u8"
    yield single(
        "FULLY_CONNECTED",
        [data, kernel],
        out("f32"),
        options("FullyConnected"),
        expected=expected,
        tolerance=HYBRID_TOLERANCE,
    )
    kernel = weights("i4", 6, 64)
    kernel.scale, kernel.blocks = None, (32, const(rand("f16", 6, 2, low=0.01, high=0.1)))
    data = rand("f32", 3, 64)
    widened = kernel.value * np.repeat(kernel.blocks[1].value.astype("float32"), 32, axis=1)
    yield single(
        "FULLY_CONNECTED",
        [data, kernel, None],
        out("f32"),
        options("FullyConnected"),
        expected=[data.value @ widened.T],
        tolerance=HYBRID_TOLERANCE,
    )
    for adj_x, adj_y in itertools.product((False, True), repeat=2):
        left, right = (2, 1, *[(3, 8), (8, 3)][adj_x]), (4, *[(8, 5), (5, 8)][adj_y])
        table = options("BatchMatMul", adjX=adj_x, adjY=adj_y)
        for kind in ("f32", "qi8", "qi16"):
            yield single(
                "BATCH_MATMUL",
                [rand(kind, *left, low=-2), rand(kind, *right, high=1)],
                out(kind, -50, 30),
                table,
            )
        yield single(
            "BATCH_MATMUL",
            [rand("f32", *left), weights("i8", *right)],
            out("f32"),
            table,
            tolerance=HYBRID_TOLERANCE,
        )


@family
def symmetric_activations():
    """These activations are exact in 8 bits only without a zero point."""
    for kind, depth, axis in [("i4", 7, 0), ("i2", 6, 0), ("i2", 8, None)]:
        data, kernel = (
            given("f32", [np.arange(depth) * -3 + 127]),
            weights(kind, 3, depth, axis=axis),
        )
        scales = np.reshape(kernel.scale, (-1, 1))
        expected = [(data.value @ (kernel.value * scales).T).astype("float32")]
        table = options("FullyConnected")
        yield single("FULLY_CONNECTED", [data, kernel, None], out("f32"), table, expected=expected)


@family
def weights_in_blocks():
    for shape, block in [
        ((8, 64), (1, 32)),
        ((8, 64), (4, 1)),
        ((8, 64), (2, 16)),
        ((8, 64), (8, 64)),
        ((4, 6, 8), (2, 3, 4)),
    ]:
        kernel = weights("i4", *shape)
        scales = const(rand("f16", *np.floor_divide(shape, block), low=0.1, high=1))
        kernel.scale, kernel.blocks = None, (block, scales)
        yield single("DEQUANTIZE", [kernel], out("f32"))
        if len(shape) == 2:
            # Whole numbers that span a byte lose nothing where activations are quantized.
            data = rand("f32", 3, 64, low=-127, high=127)
            data.value = data.value.round()
            data.value[:, 0] = 127
            product = data.value @ (kernel.value * np.kron(scales.value, np.ones(block))).T
            inputs, table = [data, kernel, None], options("FullyConnected")
            expected = [product.astype("float32")]
            yield single("FULLY_CONNECTED", inputs, out("f32"), table, expected=expected)
    data, kernel, result = rand("qi8", 3, 64), weights("i4", 32, 64), out("qi8", -60, 60)
    scales = const(rand("f16", 1, 2, low=0.1, high=1))
    kernel.scale, kernel.blocks = None, ((32, 32), scales)
    product = real(data) @ (kernel.value * np.kron(scales.value, np.ones((32, 32)))).T
    yield single(
        "FULLY_CONNECTED",
        [data, kernel, None],
        result,
        options("FullyConnected"),
        expected=[builder.stored(product, result)],
        lsbs=1,
    )
    # Blocks that are cut short, and scales that are broadcast.
    for grid in [(2, 3), (1, 3), (2, 1)]:
        kernel = weights("i4", 3, 8)
        kernel.scale, kernel.blocks = None, ((2, 3), const(rand("f16", *grid, low=0.1, high=1)))
        yield single("DEQUANTIZE", [kernel], out("f32"))


def sparse_matrix(kind, block):
    """8 by 12, in compressed rows of blocks that are `block` wide."""
    kept = Random.generator.random((8, 12 // block)) < 0.4
    tensor = weights(kind, int(kept.sum()) * block)
    rows, columns, inner = (schema.DimensionMetadataT() for _ in range(3))
    rows.denseSize, inner.denseSize = 8, block
    columns.format = schema.DimensionType.SPARSE_CSR
    columns.arraySegmentsType, columns.arraySegments = (
        schema.SparseIndexVector.Int32Vector,
        schema.Int32VectorT(),
    )
    columns.arrayIndicesType, columns.arrayIndices = (
        schema.SparseIndexVector.Uint8Vector,
        schema.Uint8VectorT(),
    )
    columns.arraySegments.values = [0, *np.cumsum(kept.sum(axis=1)).tolist()]
    columns.arrayIndices.values = np.nonzero(kept)[1].tolist()
    tensor.declared_shape, tensor.sparsity = (8, 12), schema.SparsityParametersT()
    tensor.sparsity.dimMetadata = [rows, columns] + [inner] * (block > 1)
    tensor.sparsity.traversalOrder = list(range(2 + (block > 1)))
    tensor.sparsity.blockMap = [1] * (block > 1)
    return tensor


@family
def sparse_weights():
    for block in (1, 4):
        for kind in ("f32", "f16", "i8"):
            stored = sparse_matrix(kind, block)
            dense = like(stored)
            ops = [Op("DENSIFY", [stored], [dense])]
            ops += [Op("DEQUANTIZE", [dense], [out("f32")])] * (kind != "f32")
            yield Case([Graph(ops)], f"DENSIFY-{kind}")
        inputs = [rand("f32", 3, 12), sparse_matrix("f32", block), weights("f32", 8)]
        yield single("FULLY_CONNECTED", inputs, out("f32"), options("FullyConnected"))


@family
def images():
    for name, kinds in [("AVERAGE_POOL_2D", REAL), ("MAX_POOL_2D", REAL), ("L2_POOL_2D", FLOAT)]:
        for kind, padding in itertools.product(kinds, (SAME, VALID)):
            data = rand(kind, 2, 7, 6, 5, low=-3, high=8)
            table = window(
                "Pool2D",
                padding,
                (2, 1),
                filterHeight=3,
                filterWidth=2,
                fusedActivationFunction=RELU6 * padding,
            )
            yield single(name, [data], like(data), table)
    for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        for kind in REAL:
            for corners, centers in [(False, False), (True, False), (False, True)]:
                data = rand(kind, 2, 4, 7, 3)
                table = options(
                    name.title().replace("_", ""), alignCorners=corners, halfPixelCenters=centers
                )
                yield single(name, [data, ints([9, 5])], like(data), table)
        yield single(name, [rand("f32", 1, 2, 2, 1), given("i32", [3, 4])], out("f32"), table)
    table = options("ResizeNearestNeighbor", alignCorners=True, halfPixelCenters=True)
    for kind in REAL:
        for size in ([4, 7], [4, 14], [8, 14]):
            data = rand(kind, 2, 4, 7, 3)
            yield single("RESIZE_NEAREST_NEIGHBOR", [data, ints(size)], like(data), table)
    for kind, zero in zip([*FLOAT, *BYTES], [0, 128, 0], strict=True):
        result = Tensor(out(kind).type, None, None if kind == "f32" else 2**-7, zero)
        yield single("L2_NORMALIZATION", [rand(kind, 2, 3, 9)], result, options("L2Norm"))
    table = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6)
    # LiteRT's reference kernel, unlike its default one, leaves out the window's last channel.
    data = rand("f32", 1, 2, 3, 9)
    sums = np.apply_along_axis(np.convolve, -1, data.value**2, np.ones(5, "float32"), "same")
    expected = [data.value * (1.5 + 0.3 * sums) ** -0.6]
    yield single("LOCAL_RESPONSE_NORMALIZATION", [data], out("f32"), table, expected=expected)


@family
def detection():
    corners = rand("f32", 30, 2, low=0, high=1).value
    boxes, scores = (
        given("f32", np.hstack([corners, corners + 0.5])),
        rand("f32", 30, low=0, high=1),
    )
    for most in (ints(4), given("i32", 25)):
        limits = [most, const(given("f32", 0.4)), const(given("f32", 0.2))]
        yield single("NON_MAX_SUPPRESSION_V4", [boxes, scores, *limits], [out("i32"), out("i32")])
        for sigma in (0, 0.5):
            inputs = [boxes, scores, *limits, const(given("f32", sigma))]
            yield single("NON_MAX_SUPPRESSION_V5", inputs, [out("i32"), out("f32"), out("i32")])
    for kind, regular in itertools.product(("f32", "qu8"), (False, True)):
        table = flexbuffers.Dumps({
            "max_detections": 5, "max_classes_per_detection": 1, "detections_per_class": 3,
            "use_regular_nms": regular, "nms_score_threshold": 0.1, "nms_iou_threshold": 0.5,
            "num_classes": 3, "y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0,
        })  # fmt: skip
        inputs = [
            rand(kind, 1, 12, 4),
            rand(kind, 1, 12, 4, low=0, high=1),
            const(rand(kind, 12, 4, low=0.2, high=0.8)),
        ]
        yield single(
            "TFLite_Detection_PostProcess", inputs, [out("f32") for _ in range(4)], bytes(table)
        )


@family
def mediapipe():
    """LiteRT lacks these, so NumPy gives the values. Their options are raw C structs."""
    same = 1
    data = rand("f32", 1, 4, 6, 3)
    windows = (
        data.value.reshape(1, 2, 2, 3, 2, 3).transpose(0, 1, 3, 5, 2, 4).reshape(1, 2, 3, 3, 4)
    )
    largest, places = (
        windows.max(axis=-1),
        windows.argmax(axis=-1).astype("float32") + np.float32(0.1),
    )
    pool = struct.pack("10i", same, 2, 2, 2, 2, 0, 0, 0, 0, 0)
    yield single(
        "MaxPoolingWithArgmax2D", [data], [out("f32"), out("f32")], pool, expected=[largest, places]
    )
    peaks = np.where(data.value == largest.repeat(2, axis=1).repeat(2, axis=2), data.value, 0)
    yield single(
        "MaxUnpooling2D",
        [given("f32", largest), given("f32", places)],
        out("f32"),
        pool,
        expected=[peaks],
    )
    for size, crop in [(2, slice(None)), (4, slice(1, -1))]:
        kernel, offsets = weights("f32", 5, size, size, 3), weights("f32", 5)
        full = np.zeros((1, 6 + size, 10 + size, 5), "float32") + offsets.value
        for y, x in np.ndindex(size, size):
            full[:, y : y + 8 : 2, x : x + 12 : 2] += data.value @ kernel.value[:, y, x].T
        yield single(
            "Convolution2DTransposeBias",
            [data, kernel, offsets],
            out("f32"),
            struct.pack("3i", same, 2, 2),
            expected=[full[:, crop, crop]],
        )
    # An odd size, which only the file can tell.
    result = out("f32")
    result.declared_shape = (1, 7, 11, 5)
    yield single(
        "Convolution2DTransposeBias",
        [data, kernel, offsets],
        result,
        struct.pack("3i", same, 2, 2),
        expected=[full[:, 1:-2, 1:-2]],
    )


@family
def signals():
    for shape, lengths in [((3, 1, 30), [1, 32]), ((2, 5, 9), [4, 8])]:
        data = rand("f32", *shape)
        expected = [np.fft.rfft2(data.value, lengths).astype("complex64")]
        yield single("RFFT2D", [data, ints(lengths)], out("c64"), expected=expected)


@family
def random_numbers():
    seeds = options("Random", seed=12, seed2=34)
    for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        yield single(name, [ints([3, 7])], out("f32"), seeds, repeat=2)
    for kind in ("i32", "i64"):
        yield single(
            "MULTINOMIAL", [rand("f32", 2, 5, low=-1, high=1), ints(9)], out(kind), seeds, repeat=2
        )
