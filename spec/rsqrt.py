# SPDX-License-Identifier: Apache-2.0
"""RSQRT: the reciprocal of each element's square root."""

import numpy as np

from generated_tests.generator import REALS
from spec.families.elementwise import unary

EXAMPLES = unary(lambda x: 1 / np.sqrt(x), REALS, domain=(0.25, 9))
