# SPDX-License-Identifier: Apache-2.0
"""MAX_POOL_2D: the largest element of each window."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.windows import pool

EXAMPLES = pool(lambda window: np.nanmax(window, -1), REALS)
