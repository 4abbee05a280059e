# SPDX-License-Identifier: Apache-2.0
"""SQRT: the square root of each element."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.elementwise import unary

EXAMPLES = unary(np.sqrt, FLOATS, domain=(0, 50))
