# SPDX-License-Identifier: Apache-2.0
"""RELU6: each element, limited to [0, 6]."""

from spec.families.elementwise import clamp

EXAMPLES = clamp(0, 6)
