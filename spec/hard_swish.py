# SPDX-License-Identifier: Apache-2.0
"""HARD_SWISH: x * relu6(x + 3) / 6."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.elementwise import unary
from spec.families.shapes import ANY_RANK, EMPTY

EXAMPLES = unary(lambda x: x * np.clip(x + 3, 0, 6) / 6, REALS, (-5, 6), ANY_RANK | EMPTY)
