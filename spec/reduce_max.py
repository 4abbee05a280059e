# SPDX-License-Identifier: Apache-2.0
"""REDUCE_MAX: the largest element along some axes."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.reduction import reduce

EXAMPLES = reduce(np.max, REALS, lambda m, shape: m.random(shape, -6, 1))
