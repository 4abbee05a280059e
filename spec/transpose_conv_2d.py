# SPDX-License-Identifier: Apache-2.0
"""TRANSPOSE_CONV_2D: each input pixel adds a scaled filter to the output, a stride apart."""

import numpy as np

from generated_tests.generator import PER_CHANNEL, REALS, Activation, Model, Shape, example
from spec.families.windows import SAME, VALID, Window, filter_and_bias


def add(m: Model, shape: Shape, channels: int, window: Window, activation: Activation) -> None:
    x = m.input(shape)
    weights, bias = filter_and_bias(m, x, (channels, *window.size, shape[3]))
    (n, h, w, _), (kh, kw), (sy, sx) = shape, window.size, window.stride
    full = np.zeros((n, (h - 1) * sy + kh, (w - 1) * sx + kw, channels))
    for i, j in np.ndindex(kh, kw):
        full[:, i::sy, j::sx][:, :h, :w] += x.values @ weights.values[:, i, j].T
    # The padding is that of the convolution which maps the output back to the input.
    (top, bottom), (left, right) = window.margins((n, h * sy, w * sx))
    result = full[:, top : full.shape[1] - bottom, left : full.shape[2] - right] + bias.values
    y = m.output(result, activation=activation)
    layout = m.layout(x, y)
    output_shape = [list(y.stored.shape)] if isinstance(window.padding, int) else []
    m.operation([x, weights, bias, *output_shape, *window.operands, activation, *layout], [y])


@example(*REALS, *PER_CHANNEL)
def windows(m: Model) -> None:
    shape, channels, window = m.choose(
        double=((1, 2, 2, 17), 19, Window((2, 2), VALID, (2, 2))),
        overlapping=((2, 2, 3, 3), 2, Window((3, 3), VALID, (2, 2))),
        same=((1, 3, 2, 35), 3, Window((3, 4), SAME, (2, 2))),
        unit_stride=((1, 3, 3, 2), 17, Window((3, 3), SAME)),
        gaps=((1, 2, 3, 2), 2, Window((1, 2), (0, 0, 0, 0), (2, 3))),
        explicit=((2, 3, 3, 2), 3, Window((3, 4), (1, 2, 0, 1), (1, 2))),
        empty=((0, 2, 2, 2), 3, Window((2, 2), (0, 0, 0, 0))),
    )
    add(m, shape, channels, window, Activation.NONE)


@example(*REALS, *PER_CHANNEL)
def fused(m: Model) -> None:
    add(m, (1, 3, 3, 3), 9, Window((2, 2)), m.activation())
