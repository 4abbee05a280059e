# SPDX-License-Identifier: Apache-2.0
"""CONV_2D: a 2-D convolution, with a bias and a fused activation."""

from generated_tests.generator import (
    FLOAT32,
    PER_CHANNEL,
    QUANT8,
    REALS,
    Activation,
    Model,
    Shape,
    example,
)
from spec.families.windows import SAME, VALID, Window, convolve, filter_and_bias


def add(m: Model, shape: Shape, channels: int, window: Window, activation: Activation) -> None:
    x = m.input(shape)
    weights, bias = filter_and_bias(m, x, (channels, *window.size, shape[3]))
    y = m.output(convolve(x.values, weights.values, window) + bias.values, activation=activation)
    m.operation([x, weights, bias, *window.operands, activation, *window.tail(m, x, y)], [y])


@example(*REALS, *PER_CHANNEL)
def windows(m: Model) -> None:
    shape, channels, window = m.choose(
        pointwise=((1, 3, 5, 17), 35, Window((1, 1))),
        pointwise_strided=((2, 3, 4, 8), 67, Window((1, 1), SAME, (2, 2))),
        pointwise_explicit=((1, 2, 2, 5), 3, Window((1, 1), (0, 0, 0, 0))),
        first_layer=((1, 8, 7, 3), 17, Window((3, 3), SAME, (2, 2))),
        same=((2, 4, 3, 5), 4, Window((3, 3), SAME)),
        deep=((1, 3, 4, 35), 3, Window((3, 3))),
        oblong=((1, 6, 7, 2), 3, Window((2, 4), VALID, (1, 3))),
        explicit=((2, 4, 5, 3), 2, Window((3, 2), (1, 0, 1, 2), (2, 1))),
        wider_than_image=((1, 2, 3, 1), 1, Window((5, 5), SAME)),
        dilated=((1, 6, 7, 3), 5, Window((3, 2), SAME, dilation=(2, 3))),
        dilated_explicit=((1, 7, 6, 2), 3, Window((2, 3), (1, 0, 2, 1), (2, 1), (3, 2))),
        empty=((0, 3, 3, 2), 3, Window((2, 2))),
    )
    add(m, shape, channels, window, Activation.NONE)


@example(FLOAT32, *QUANT8)
def many_tiles(m: Model) -> None:
    """Large enough for algorithms that tuned kernels use only on big layers, such as Winograd."""
    shape, channels, window = m.choose(
        same=((1, 10, 11, 17), 19, Window((3, 3), SAME)),
        pointwise=((1, 4, 5, 19), 131, Window((1, 1))),
    )
    add(m, shape, channels, window, Activation.NONE)


@example(*REALS, *PER_CHANNEL)
def fused(m: Model) -> None:
    add(m, (1, 4, 4, 3), 17, Window((2, 2)), m.activation())


@example(FLOAT32, *QUANT8)
def invalid(m: Model) -> None:
    depth, stride = m.choose(filter_too_deep=(3, 1), stride_of_zero=(2, 0))
    x = m.input((1, 2, 2, 2))
    weights, bias = filter_and_bias(m, x, (2, 1, 1, depth))
    m.operation([x, weights, bias, VALID, stride, 1, Activation.NONE], [m.output(x.values)])
    m.must_fail()
