# SPDX-License-Identifier: Apache-2.0
"""ADD: the sum of two tensors, with broadcasting and a fused activation."""

from spec.families.elementwise import arithmetic

EXAMPLES = arithmetic(lambda _, a, b: a + b)
