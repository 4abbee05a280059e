# SPDX-License-Identifier: Apache-2.0
"""LOG_SOFTMAX: beta * x - log(sum(exp(beta * x))) along an axis."""

import numpy as np

from generated_tests.generator import FLOATS, Model, Tensor, example


def add(m: Model, x: Tensor, beta: float) -> None:
    axis = m.axis(len(x.shape))
    scaled = beta * x.values
    result = scaled - np.log(np.exp(scaled).sum(axis, keepdims=True))
    m.operation([x, beta, axis], [m.output(result)])


@example(*FLOATS)
def axes(m: Model) -> None:
    add(m, m.input(m.choose(vector=(35,), rank5=(2, 3, 1, 4, 5))), m.choose(plain=1.0, sharp=2.5))


@example(*FLOATS)
def beyond_the_range_of_exp(m: Model) -> None:
    add(m, m.input([[200, 201, 199], [-300, -301, -302]]), 1.0)
