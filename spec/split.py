# SPDX-License-Identifier: Apache-2.0
"""SPLIT: a tensor cut into equal parts along an axis."""

import numpy as np

from generated_tests.generator import FLOAT32, NUMBERS, Model, example


@example(*NUMBERS)
def axes(m: Model) -> None:
    shape, count = m.choose(whole=((5,), 1), halves=((2, 4, 34), 2), thirds=((3, 6), 3))
    x, axis = m.input(shape), m.axis(len(shape))
    parts = [m.exact(part, x.quant) for part in np.split(x.values, count, axis)]
    m.operation([x, axis, count], parts)


@example(FLOAT32)
def uneven(m: Model) -> None:
    m.operation([m.input((5,)), 0, 2], [m.scratch((2,)), m.scratch((2,))])
    m.must_fail()
