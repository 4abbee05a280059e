# SPDX-License-Identifier: Apache-2.0
"""FLOOR: each element rounded down."""

import numpy as np

from generated_tests.generator import FLOATS
from spec.families.elementwise import unary
from spec.families.shapes import UP_TO_RANK_4

EXAMPLES = unary(np.floor, FLOATS, shapes=UP_TO_RANK_4)
