# SPDX-License-Identifier: Apache-2.0
"""EXP: e to the power of each element."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.elementwise import unary

EXAMPLES = unary(np.exp, FLOATS)
