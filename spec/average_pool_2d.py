# SPDX-License-Identifier: Apache-2.0
"""AVERAGE_POOL_2D: the mean of each window, not counting padding."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.windows import pool

EXAMPLES = pool(lambda window: np.nanmean(window, -1), REALS)
