# SPDX-License-Identifier: Apache-2.0
"""LESS_EQUAL: whether a <= b, with broadcasting."""

import numpy as np

from spec.families.elementwise import comparison

EXAMPLES = comparison(np.less_equal)
