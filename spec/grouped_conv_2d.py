# SPDX-License-Identifier: Apache-2.0
"""GROUPED_CONV_2D: a convolution for each group of channels."""

from generated_tests.generator import PER_CHANNEL, REALS, Activation, Model, Shape, example
from spec.families.windows import SAME, Window, convolve, filter_and_bias


def add(
    m: Model, shape: Shape, groups: int, channels: int, window: Window, activation: Activation
) -> None:
    x = m.input(shape)
    weights, bias = filter_and_bias(m, x, (channels, *window.size, shape[3] // groups))
    y = m.output(convolve(x.values, weights.values, window) + bias.values, activation=activation)
    m.operation([x, weights, bias, *window.operands, groups, activation, *m.layout(x, y)], [y])


@example(*REALS, *PER_CHANNEL)
def windows(m: Model) -> None:
    shape, groups, channels, window = m.choose(
        pointwise=((1, 2, 3, 34), 2, 38, Window((1, 1))),
        same=((2, 4, 3, 6), 3, 6, Window((3, 3), SAME)),
        strided=((1, 6, 5, 4), 2, 10, Window((3, 2), SAME, (2, 3))),
        one_group=((1, 3, 3, 3), 1, 4, Window((2, 2))),
        depthwise=((1, 3, 4, 17), 17, 17, Window((2, 3))),
        explicit=((1, 4, 5, 4), 2, 2, Window((3, 2), (1, 0, 1, 2), (2, 1))),
    )
    add(m, shape, groups, channels, window, Activation.NONE)


@example(*REALS, *PER_CHANNEL)
def fused(m: Model) -> None:
    add(m, (1, 4, 4, 4), 2, 10, Window((2, 2)), m.activation())
