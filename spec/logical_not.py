# SPDX-License-Identifier: Apache-2.0
"""LOGICAL_NOT: each truth value inverted."""

import numpy as np

from generated_tests.generator import BOOL
from spec.families.elementwise import unary

EXAMPLES = unary(np.logical_not, (BOOL,))
