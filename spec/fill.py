# SPDX-License-Identifier: Apache-2.0
"""FILL: a tensor of a given shape, with one value throughout."""

import numpy as np

from generated_tests.generator import FLOATS, INT32, Model, example
from spec.families.shapes import ANY_RANK


@example(*FLOATS, INT32)
def shapes(m: Model) -> None:
    shape, value = m.choose(**ANY_RANK), -7 if m.type is INT32 else 2.625
    m.operation([m.input(list(shape), kind=INT32), value], [m.exact(np.full(shape, value))])
