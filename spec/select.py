# SPDX-License-Identifier: Apache-2.0
"""SELECT: each element from one of two tensors, as a mask says."""

import numpy as np

from generated_tests.generator import BOOL, NUMBERS, Model, example
from spec.families.shapes import ANY_RANK


@example(*NUMBERS)
def elements(m: Model) -> None:
    shape = m.choose(**ANY_RANK)
    mask, a, b = m.input(shape, kind=BOOL), m.input(shape), m.input(shape)
    m.operation([mask, a, b], [m.output(np.where(mask.values, a.values, b.values))])
