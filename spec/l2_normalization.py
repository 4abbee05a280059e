# SPDX-License-Identifier: Apache-2.0
"""L2_NORMALIZATION: x divided by its Euclidean length along an axis."""

import numpy as np

from generated_tests.generator import REALS, Model, Quant, Tensor, example
from spec.families.shapes import UP_TO_RANK_4


def result(m: Model, x: Tensor, axis: int) -> Tensor:
    length = np.linalg.norm(x.values, axis=axis, keepdims=True)
    return m.output(x.values / np.where(length > 0, length, 1), Quant(1 / 128, 128))


@example(*REALS)
def last_axis(m: Model) -> None:
    x = m.input(m.choose(**UP_TO_RANK_4))
    m.operation([x], [result(m, x, -1)])


@example(*REALS)
def axes(m: Model) -> None:
    x, axis = m.input((2, 3, 4, 5)), m.axis(4)
    m.operation([x, axis], [result(m, x, axis)])


@example(*REALS)
def row_of_zeros(m: Model) -> None:
    x = m.input([[0, 0], [3, -4]], Quant(0.5, 100))
    m.operation([x], [m.output([[0.0, 0.0], [0.6, -0.8]], Quant(1 / 128, 128))])
