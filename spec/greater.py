# SPDX-License-Identifier: Apache-2.0
"""GREATER: whether a > b, with broadcasting."""

import numpy as np

from spec.families.elementwise import comparison

EXAMPLES = comparison(np.greater)
