# SPDX-License-Identifier: Apache-2.0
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
            like=m.pick(y, None) if m.dtype == "uint8" else y,
        )
        for _ in range(m.between(2, 8))
    ]
    y.shape[axis] = sum(part.shape[axis] for part in parts)
    m.add("CONCATENATION", parts, y, "Concatenation", axis=axis)


def pad(m):
    x = m.input(any_shape(m))
    amounts = [[m.pick(0, 0, 1, 3), m.pick(0, 1, 2)] for _ in x.shape]
    amounts[-1][1] += 1
    m.pad(x, amounts)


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


def chain(m):
    """Functions of one tensor, some of whose intermediate results are outputs too."""
    x = m.image(12)
    made = [m.same_size_convolution(x, m.pick(*CHANNELS)) if m.pick(True, False) else x]
    for _ in range(m.between(2, 5)):
        a, name = made[-1], m.pick("ADD", "SUB", "MUL")
        step = m.between(0, 4)
        if step == 0:
            made.append(m.silu(a))
        elif step == 1:
            made.append(m.activation(a))
        elif step == 2:
            made.append(m.requantize(a, m.tensor([], a.scale)))
        else:
            b = m.pick(*made) if step == 3 else m.constant([1])
            made.append(m.binary(name, *m.pick((a, b), (b, a))))
    m.extra_outputs += m.pick([], [], [m.pick(*made)])
    if m.pick(True, False):
        m.add("QUANTIZE", made[-1:], m.tensor(a.shape, a.scale, m.pick("uint8", "int8")))


def nested_tensors(m):
    """Slices, concatenations and pads between layers, which may all lie in one tensor."""
    x = m.input([m.pick(1, 1, 2), m.between(2, 24), m.between(2, 24), m.pick(3, 16)])
    x = m.same_size_convolution(x, m.pick(6, 24, 32, 64))
    for _ in range(m.between(1, 3)):
        axis = m.pick(3, 3, 3, 1, 2)
        size = x.shape[axis]
        cut = m.pick(size // 2, min(16, size - 1), m.between(1, size - 1))
        halves = [m.slice(x, axis, 0, cut), m.slice(x, axis, cut, size)]
        pooled = m.pool("MAX_POOL_2D", halves[1], 3)
        mixed = m.requantize(m.same_size_convolution(pooled, pooled.shape[3]), x)
        parts = m.pick(
            [*halves, pooled], [mixed, *halves], [*halves[::-1], mixed], [x, mixed, pooled, mixed]
        )
        x = m.concatenate(parts, axis)
        m.extra_outputs += m.pick([], [], [m.pick(x, pooled, *halves)])
        step = m.between(0, 3)
        if step == 0:
            x = m.pad(x, [[0, 0], [m.between(0, 2), 1], [1, m.between(0, 2)], [0, m.pick(0, 0, 5)]])
            x = m.pool("MAX_POOL_2D", x, 2)
        elif step == 1:
            shape = [x.shape[0], x.shape[2], x.shape[1], x.shape[3]]
            x = m.add("RESHAPE", [x, m.integers(shape)], m.like(x, shape))
        elif step == 2:
            x = m.same_size_convolution(x, m.pick(16, 32, 40))


def cascade(m):
    """Layers whose tensors outgrow the SRAM, with branches that meet again."""
    x = m.input([1, m.between(25, 80), m.between(25, 80), m.pick(1, 3, 8, 32)])
    for _ in range(m.between(2, 5)):
        step, depth = m.between(0, 6), x.shape[3]
        if step <= 1:
            y = m.same_size_convolution(x, m.pick(24, 48, 64))
            y = m.silu(y) if m.dtype != "int16" and m.pick(True, False) else y
            y = m.depthwise(y, (3, 5), (1,) if step else (1, 2, 3), (1, 1, 2))
            y = m.same_size_convolution(y, depth)
            x = m.binary("ADD", x, y) if y.shape == x.shape else y
        elif step == 2:
            x = m.convolution(x, (1, 3), (1, 2))
        elif step == 3:
            y = m.pool("MAX_POOL_2D", x, m.pick(2, 5))
            x = m.same_size_convolution(m.concatenate([x, y], 3), m.pick(4, 32))
        elif step == 4 and x.shape[1] * x.shape[2] < 2000:
            x = m.same_size_convolution(m.double(x), m.pick(5, 16))
        elif step == 5:
            y = m.tensor([1, 1, 1, depth], x.scale / 2)
            m.add("MEAN", [x, m.integers([1, 2])], y, "Reducer", keep_dims=True)
            x = m.binary("MUL", x, m.same_size_convolution(y, depth))
        else:
            x = m.binary("SUB", x, m.constant([depth]))
        m.extra_outputs += m.pick([], [], [], [x])


def many_weights(m):
    """The weights outgrow the SRAM, and pass through it in slices."""
    x = m.input([1, m.between(12, 24), m.between(12, 24), m.pick(200, 320)])
    m.same_size_convolution(m.same_size_convolution(x, m.pick(150, 256)), m.pick(40, 200))


def int16_layer(m):
    m.dtype = "int16"
    m.pick(*INT16)(m)


def int16_conversion(m):
    types = m.pick((m.dtype, "int16"), ("int16", m.dtype), ("int16", "int16"))
    scales = [0.05 / 256 if dtype == "int16" else 0.05 for dtype in types]
    x = m.tensor(any_shape(m), scales[0], types[0])
    m.inputs.append(x)
    m.add("QUANTIZE", [x], m.tensor(x.shape, scales[1], types[1]))


def int16_network(m):
    m.dtype = "int16"
    m.pick(cascade, nested_tensors)(m)


CORE = [convolution, depthwise, two_convolutions_into_add]
INT16 = [
    convolution, depthwise, dilated, unusual_window, fully_connected, max_pool, average_pool, mean,
    add, broadcast, concatenate, pad, slices,
]  # fmt: skip
ALL = [
    *CORE, large_layer, dilated, unusual_window, fully_connected, max_pool, average_pool, mean, add,
    broadcast, requantize, table, concatenate, pad, slices, resize, network,
    pool_into_other_encoding, chain, nested_tensors, cascade, many_weights, int16_layer,
    int16_conversion, int16_network,
]  # fmt: skip


def generate(family, index, dtype=None):
    """The same model for the same arguments. By default, the 8-bit types alternate."""
    random = np.random.default_rng([zlib.crc32(family.__name__.encode()), index])
    model = Model(random, dtype or ("uint8", "int8")[index % 2])
    family(model)
    return model
