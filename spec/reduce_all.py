# SPDX-License-Identifier: Apache-2.0
"""REDUCE_ALL: whether every element along some axes is true."""

import numpy as np

from generated_tests.generator import BOOL
from spec.families.reduction import reduce

EXAMPLES = reduce(np.all, (BOOL,), lambda m, shape: m.random(shape, 0, 1) < 0.93)
