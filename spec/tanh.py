# SPDX-License-Identifier: Apache-2.0
"""TANH: the hyperbolic tangent of each element."""

import numpy as np

from generated_tests.generator import REALS, Quant
from spec.families.elementwise import unary
from spec.families.shapes import EMPTY, UP_TO_RANK_4

EXAMPLES = unary(np.tanh, REALS, (-4, 5), UP_TO_RANK_4 | EMPTY, Quant(1 / 128, 128))
