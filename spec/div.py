# SPDX-License-Identifier: Apache-2.0
"""DIV: the quotient of two tensors, with broadcasting. Integers round down."""

import numpy as np

from generated_tests.generator import FLOATS, INT32, Array, Model, Shape
from spec.families.elementwise import arithmetic


def divisors(m: Model, shape: Shape) -> Array:
    magnitude = m.rng.integers(1, 9, shape) if m.type is INT32 else m.random(shape, 0.25, 3)
    return np.copysign(magnitude, m.random(shape, -1, 1), dtype=np.float64)


EXAMPLES = arithmetic(
    lambda m, a, b: a // b if m.type is INT32 else a / b, (*FLOATS, INT32), divisors
)
