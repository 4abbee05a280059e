# SPDX-License-Identifier: Apache-2.0
"""TILE: a tensor repeated along each axis."""

import numpy as np

from generated_tests.generator import NUMBERS, Model, example


@example(*NUMBERS)
def repeats(m: Model) -> None:
    shape, multiples = m.choose(
        vector=((17,), [3]),
        once=((2, 3), [1, 1]),
        matrix=((2, 3), [2, 3]),
        ones=((1, 3, 1), [2, 1, 17]),
        rank5=((2, 1, 2, 1, 3), [1, 2, 2, 3, 1]),
    )
    x = m.input(shape)
    m.operation([x, multiples], [m.exact(np.tile(x.values, multiples), x.quant)])
