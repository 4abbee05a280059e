# SPDX-License-Identifier: Apache-2.0
"""LOGICAL_AND: whether both are true, with broadcasting."""

import numpy as np

from generated_tests.generator import BOOL
from spec.families.elementwise import binary

EXAMPLES = binary(np.logical_and, (BOOL,))
