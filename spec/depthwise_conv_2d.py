# SPDX-License-Identifier: Apache-2.0
"""DEPTHWISE_CONV_2D: each input channel convolved with filters of its own."""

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


def add(m: Model, shape: Shape, multiplier: int, window: Window, activation: Activation) -> None:
    x = m.input(shape)
    weights, bias = filter_and_bias(m, x, (1, *window.size, shape[3] * multiplier), axis=3)
    result = convolve(x.values, weights.values.swapaxes(0, 3), window) + bias.values
    y = m.output(result, activation=activation)
    parameters = [*window.operands, multiplier, activation, *window.tail(m, x, y)]
    m.operation([x, weights, bias, *parameters], [y])


@example(*REALS, *PER_CHANNEL)
def windows(m: Model) -> None:
    shape, multiplier, window = m.choose(
        same=((1, 4, 5, 17), 1, Window((3, 3), SAME)),
        strided=((1, 4, 5, 35), 1, Window((3, 3), SAME, (2, 2))),
        deep=((1, 3, 4, 67), 1, Window((3, 3))),
        five_by_five=((2, 4, 6, 3), 1, Window((5, 5), SAME)),
        multiplied=((2, 3, 4, 3), 3, Window((2, 2))),
        one_channel=((1, 4, 4, 1), 17, Window((3, 1), VALID, (1, 2))),
        explicit=((1, 4, 5, 4), 2, Window((3, 2), (1, 0, 1, 2), (2, 1))),
        dilated=((1, 6, 7, 5), 1, Window((3, 2), SAME, dilation=(2, 3))),
        dilated_explicit=((1, 7, 6, 2), 2, Window((2, 3), (1, 0, 2, 1), (2, 1), (3, 2))),
        empty=((0, 3, 3, 2), 2, Window((2, 2))),
    )
    add(m, shape, multiplier, window, Activation.NONE)


@example(FLOAT32, *QUANT8)
def long_rows(m: Model) -> None:
    """Rows long enough that a tuned kernel has interior tiles, which touch no padding."""
    size, stride = m.choose(three=3, five=5), m.choose(dense=1, strided=2)
    add(
        m, (1, 3, 19 * stride, 17), 1, Window((size, size), SAME, (stride, stride)), Activation.NONE
    )


@example(*REALS, *PER_CHANNEL)
def fused(m: Model) -> None:
    add(m, (1, 4, 4, 17), 1, Window((2, 2)), m.activation())
