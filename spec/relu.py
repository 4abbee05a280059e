# SPDX-License-Identifier: Apache-2.0
"""RELU: each element, but at least 0."""

import numpy as np

from spec.families.elementwise import clamp

EXAMPLES = clamp(0, np.inf)
