# SPDX-License-Identifier: Apache-2.0
"""LOCAL_RESPONSE_NORMALIZATION: x / (bias + alpha * sum of nearby squares) ** beta."""

import numpy as np

from generated_tests.generator import FLOATS, Model, Tensor, example
from spec.families.shapes import UP_TO_RANK_4


def add(m: Model, x: Tensor, radius: int, axis: int | None) -> None:
    bias, alpha, beta = 1.5, 0.25, 0.75
    along = -1 if axis is None else axis
    index = np.arange(x.shape[along])
    near = np.abs(index[:, None] - index) <= radius
    squares = np.moveaxis(np.moveaxis(x.values**2, along, -1) @ near, -1, along)
    y = m.output(x.values / (bias + alpha * squares) ** beta)
    m.operation([x, radius, bias, alpha, beta, *([] if axis is None else [axis])], [y])


@example(*FLOATS)
def last_axis(m: Model) -> None:
    add(m, m.input(m.choose(**UP_TO_RANK_4)), m.choose(alone=0, near=2, everything=70), None)


@example(*FLOATS)
def axes(m: Model) -> None:
    add(m, m.input((3, 4, 3, 5)), 1, m.axis(4))
