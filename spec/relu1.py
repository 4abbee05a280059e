# SPDX-License-Identifier: Apache-2.0
"""RELU1: each element, limited to [-1, 1]."""

from spec.families.elementwise import clamp

EXAMPLES = clamp(-1, 1)
