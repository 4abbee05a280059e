# SPDX-License-Identifier: Apache-2.0
"""MEAN: the average along some axes."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.reduction import reduce

EXAMPLES = reduce(np.mean, REALS, flag=int)
