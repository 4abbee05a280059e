# SPDX-License-Identifier: Apache-2.0
"""NEG: each element negated."""

import numpy as np

from generated_tests.generator import FLOATS, INT32
from spec.families.elementwise import unary

EXAMPLES = unary(np.negative, (*FLOATS, INT32))
