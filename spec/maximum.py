# SPDX-License-Identifier: Apache-2.0
"""MAXIMUM: the larger of two elements, with broadcasting."""

import numpy as np

from generated_tests.generator import NUMBERS
from spec.families.elementwise import binary

EXAMPLES = binary(np.maximum, NUMBERS)
