# SPDX-License-Identifier: Apache-2.0
"""PRELU: x where it is positive, and alpha * x elsewhere, with broadcasting."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.elementwise import binary

EXAMPLES = binary(lambda x, alpha: np.where(x >= 0, x, alpha * x), REALS)
