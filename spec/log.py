# SPDX-License-Identifier: Apache-2.0
"""LOG: the natural logarithm of each element."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.elementwise import unary

EXAMPLES = unary(np.log, FLOATS, domain=(0.01, 30))
