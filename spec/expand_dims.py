# SPDX-License-Identifier: Apache-2.0
"""EXPAND_DIMS: a shape with one more size of 1."""

import numpy as np

from generated_tests.generator import NUMBERS, Model, example


@example(*NUMBERS)
def axes(m: Model) -> None:
    x = m.input(m.choose(vector=(5,), rank4=(2, 3, 2, 4)))
    axis = m.axis(len(x.shape) + 1)
    m.operation([x, axis], [m.exact(np.expand_dims(x.values, axis), x.quant)])
