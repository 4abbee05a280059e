# SPDX-License-Identifier: Apache-2.0
"""ARGMIN: the index of the first smallest element along an axis."""

import numpy as np

from spec.families.reduction import arg_extreme

EXAMPLES = arg_extreme(np.argmin)
