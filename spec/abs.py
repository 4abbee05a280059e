# SPDX-License-Identifier: Apache-2.0
"""ABS: the absolute value of each element."""

import numpy as np

from generated_tests.generator import FLOATS, INT32
from spec.families.elementwise import unary

EXAMPLES = unary(np.abs, (*FLOATS, INT32))
