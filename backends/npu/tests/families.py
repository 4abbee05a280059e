"""The kinds of model in the sweep. Each function fills in a Model."""

import zlib

import numpy as np
from models import CHANNELS, SAME, Model


def convolution(m):
    m.convolution(m.image())


def depthwise(m):
    m.depthwise(m.image())


def two_convolutions_into_add(m):
    x, outputs = m.image(), m.pick(*CHANNELS)
    m.binary("ADD", m.same_size_convolution(x, outputs), m.same_size_convolution(x, outputs))


def large_layer(m):
    x = m.input([1, m.between(30, 112), m.between(30, 112), m.pick(3, 16, 32)])
    m.pick(m.convolution, m.depthwise)(x, kernels=(1, 3))


def dilated(m):
    m.pick(m.convolution, m.depthwise)(m.image(), (1, 2, 3, 5), (1, 2, 3), (1, 2))


def unusual_window(m):
    x = m.input([m.pick(1, 2), m.between(1, 20), m.between(1, 20), m.pick(1, 3, 20)])
    window = {"kernels": (1, 3, 9), "strides": (1, 3, 4, 5), "dilations": (1, 2, 3, 4)}
    if m.pick(True, False):
        m.convolution(x, **window)
    else:
        m.depthwise(x, multiplier=m.pick(1, 2, 3), **window)


def fully_connected(m):
    rows, inputs = m.pick(1, 1, 2, 5, 12), m.pick(7, 64, 250, 640)
    shape = [m.pick(*CHANNELS), inputs]
    m.filter("FULLY_CONNECTED", m.input([rows, inputs]), shape, [rows], "FullyConnected")


def pool(m, name, kernels):
    x = m.image()
    kernel, size, options = m.window(x, kernels, (1, 2, 3))
    if name == "AVERAGE_POOL_2D" and options["padding"] == SAME:
        kernel = [min(taps, 8) for taps in kernel]
    y = m.like(x, [1, *size, x.shape[3]])
    m.add(name, [x], y, "Pool", filter_height=kernel[0], filter_width=kernel[1], **options)


def max_pool(m):
    pool(m, "MAX_POOL_2D", (1, 2, 2, 3, 3, 5, 13))


def pool_into_other_encoding(m):
    max_pool(m)
    m.outputs[0].zero_point = m.tensor([]).zero_point


def average_pool(m):
    pool(m, "AVERAGE_POOL_2D", (1, 2, 2, 3, 3, 7, 24))


def any_shape(m):
    return [m.pick(1, 2, 3, 5, 18) for _ in range(m.between(1, 4))]


def mean(m):
    x = m.image() if m.pick(True, False) else m.input(any_shape(m))
    rank = len(x.shape)
    axes = sorted({m.between(0, rank - 1) for _ in range(2)})
    axes = [1, 2] if rank == 4 and m.pick(True, False) else axes
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    m.add("MEAN", [x, m.integers(axes)], m.tensor(shape, x.scale / 2), "Reducer", keep_dims=True)


def add(m):
    a = m.image()
    m.binary("ADD", a, m.input(a.shape, like=m.pick(a, None)))


def broadcast(m):
    name = m.pick("ADD", "SUB", "SUB", "MUL", "MINIMUM", "MAXIMUM")
    whole = any_shape(m)
    shapes = [[m.pick(size, size, 1) for size in whole] for _ in range(2)]
    shapes[1] = m.pick(shapes[1], shapes[1], shapes[1][-1:], [1])
    a = m.input(shapes[0])
    b = m.like(a, shapes[1]) if name.endswith("IMUM") else m.tensor(shapes[1])
    if m.pick(True, False):
        m.inputs.append(b)
    else:
        b.value = m.bytes(b.shape)
    m.binary(name, *m.pick((a, b), (b, a)))


def requantize(m):
    x = m.pick(m.image, lambda: m.input(any_shape(m)))()
    m.add("QUANTIZE", [x], m.tensor(x.shape, x.scale, m.pick("uint8", "int8")))


def table(m):
    m.activation(m.pick(m.image, lambda: m.input(any_shape(m)))())


def concatenate(m):
    shape = any_shape(m)
    axis = m.between(0, len(shape) - 1)
    y = m.tensor(shape)
    # Only TFLite's uint8 kernel rescales. Up to nine ports are more than an NPU has regions for.
    parts = [
        m.input(
            [*shape[:axis], m.pick(1, 3, 16), *shape[axis + 1 :]],
            like=y if m.dtype == "int8" else m.pick(y, None),
        )
        for _ in range(m.between(2, 8))
    ]
    y.shape[axis] = sum(part.shape[axis] for part in parts)
    m.add("CONCATENATION", parts, y, "Concatenation", axis=axis)


def pad(m):
    x = m.input(any_shape(m))
    amounts = [[m.pick(0, 0, 1, 3), m.pick(0, 1, 2)] for _ in x.shape]
    amounts[-1][1] += 1
    shape = [size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)]
    m.add("PAD", [x, m.integers(amounts)], m.like(x, shape))


def slices(m):
    x = m.input([size * 2 for size in any_shape(m)])
    if m.pick(True, False, False):
        axis = m.between(0, len(x.shape) - 1)
        shape = [size // 2 if index == axis else size for index, size in enumerate(x.shape)]
        m.add(
            "SPLIT",
            [m.integers(axis), x],
            [m.like(x, shape), m.like(x, shape)],
            "Split",
            num_splits=2,
        )
        return
    ranges = []
    for size in x.shape:
        low = m.between(0, size // 2)
        high = m.between(low + 1, size)
        step = m.pick(1, 1, 2, 5, -1 if low else 1)
        ranges.append(range(low, high, step) if step > 0 else range(high - 1, low - 1, -1))
    ranges[0] = range(1, x.shape[0])
    bounds = [m.integers([getattr(r, end) for r in ranges]) for end in ("start", "stop", "step")]
    m.add("STRIDED_SLICE", [x, *bounds], m.like(x, map(len, ranges)), "StridedSlice")


def resize(m):
    x = m.image(9)
    corners, centres = m.pick((False, False), (True, False), (False, True))
    factor = m.pick(2, 2, 3, 4, 0.5, 1.5)
    size = [max(int((length - corners) * factor), 1) + corners for length in x.shape[1:3]]
    inputs, y = [x, m.integers(size)], m.like(x, [1, *size, x.shape[3]])
    options = {"align_corners": corners, "half_pixel_centers": centres}
    if m.pick(True, False):
        m.add("RESIZE_NEAREST_NEIGHBOR", inputs, y, "ResizeNearestNeighbor", **options)
    else:
        m.add("RESIZE_BILINEAR", inputs, y, "ResizeBilinear", **options)


def network(m):
    """Layers that reuse each other's memory, with more tables than an NPU holds at once."""
    x = m.image(20, m.pick(3, 16))
    for _ in range(12):
        y = m.activation(m.same_size_convolution(x, m.pick(x.shape[3], 16, 24, 40)))
        x = m.binary("ADD", x, y) if y.shape == x.shape else y
        if m.pick(True, False, False, False):
            shape = [1, x.shape[2], x.shape[1], x.shape[3]]
            x = m.add("RESHAPE", [x, m.integers(shape)], m.like(x, shape))


CORE = [convolution, depthwise, two_convolutions_into_add]
ALL = [
    *CORE, large_layer, dilated, unusual_window, fully_connected, max_pool, average_pool, mean, add,
    broadcast, requantize, table, concatenate, pad, slices, resize, network,
    pool_into_other_encoding,
]  # fmt: skip


def generate(family, index):
    """The same model for the same two arguments. Types alternate."""
    random = np.random.default_rng([zlib.crc32(family.__name__.encode()), index])
    model = Model(random, ("uint8", "int8")[index % 2])
    family(model)
    return model
