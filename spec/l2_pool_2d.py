# SPDX-License-Identifier: Apache-2.0
"""L2_POOL_2D: the root mean square of each window, not counting padding."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.windows import pool

EXAMPLES = pool(lambda window: np.sqrt(np.nanmean(window**2, -1)), FLOATS)
