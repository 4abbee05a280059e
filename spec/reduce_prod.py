# SPDX-License-Identifier: Apache-2.0
"""REDUCE_PROD: the product along some axes."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.reduction import reduce

EXAMPLES = reduce(
    np.prod, FLOATS, lambda m, shape: m.random(shape, 0.6, 1.4) * m.rng.choice([-1, 1], shape)
)
