# SPDX-License-Identifier: Apache-2.0
"""SIN: the sine of each element."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.elementwise import unary

EXAMPLES = unary(np.sin, FLOATS)
