# SPDX-License-Identifier: Apache-2.0
"""LOGISTIC: the sigmoid of each element."""

from generated_tests.generator import REALS, Activation, Quant
from spec.families.elementwise import unary
from spec.families.shapes import EMPTY, UP_TO_RANK_4

EXAMPLES = unary(Activation.SIGMOID.apply, REALS, shapes=UP_TO_RANK_4 | EMPTY, quant=Quant(1 / 256))
