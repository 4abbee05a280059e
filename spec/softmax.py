# SPDX-License-Identifier: Apache-2.0
"""SOFTMAX: exp(beta * x), scaled to sum to 1 along an axis."""

import numpy as np

from generated_tests.generator import FLOATS, REALS, Model, Quant, Tensor, example
from spec.families.shapes import EMPTY, UP_TO_RANK_4


def result(m: Model, x: Tensor, beta: float, axis: int) -> Tensor:
    powers = np.exp(beta * x.values)
    return m.output(powers / powers.sum(axis, keepdims=True), Quant(1 / 256))


@example(*REALS)
def last_axis(m: Model) -> None:
    x = m.input(m.choose(**UP_TO_RANK_4, **EMPTY))
    beta = m.choose(plain=1.0, flat=0.25, sharp=3.0)
    m.operation([x, beta], [result(m, x, beta, -1)])


@example(*REALS)
def axes(m: Model) -> None:
    x, axis = m.input((2, 3, 4, 5)), m.axis(4)
    m.operation([x, 1.5, axis], [result(m, x, 1.5, axis)])


@example(*FLOATS)
def beyond_the_range_of_exp(m: Model) -> None:
    x = m.input([[200, 201, 199, -200], [-300, -301, -302, -300]])
    m.operation([x, 1.0], [result(m, x, 1.0, -1)])
