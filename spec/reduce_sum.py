# SPDX-License-Identifier: Apache-2.0
"""REDUCE_SUM: the sum along some axes."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.reduction import reduce

EXAMPLES = reduce(np.sum, FLOATS, lambda m, shape: m.random(shape, -1, 1))
