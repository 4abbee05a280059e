# SPDX-License-Identifier: Apache-2.0
"""NOT_EQUAL: whether a != b, with broadcasting."""

import numpy as np

from spec.families.elementwise import comparison

EXAMPLES = comparison(np.not_equal)
