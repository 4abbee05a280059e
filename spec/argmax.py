# SPDX-License-Identifier: Apache-2.0
"""ARGMAX: the index of the first largest element along an axis."""

import numpy as np

from spec.families.reduction import arg_extreme

EXAMPLES = arg_extreme(np.argmax)
