# SPDX-License-Identifier: Apache-2.0
"""REVERSE: a tensor flipped along one axis."""

import numpy as np

from generated_tests.generator import NUMBERS, Model, example


@example(*NUMBERS)
def axes(m: Model) -> None:
    x = m.input(m.choose(vector=(35,), rank4=(2, 3, 4, 5)))
    axis = m.axis(len(x.shape), negative=False)
    m.operation([x, [axis]], [m.exact(np.flip(x.values, axis), x.quant)])
