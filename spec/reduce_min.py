# SPDX-License-Identifier: Apache-2.0
"""REDUCE_MIN: the smallest element along some axes."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.reduction import reduce

EXAMPLES = reduce(np.min, REALS, lambda m, shape: m.random(shape, -1, 6))
