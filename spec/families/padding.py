# SPDX-License-Identifier: Apache-2.0
"""Padding: a shape, and how much to add before and after each axis."""

from generated_tests.generator import Shape

PADDINGS: dict[str, tuple[Shape, list[list[int]]]] = {
    "vector": ((5,), [[3, 1]]),
    "matrix": ((3, 17), [[0, 2], [1, 0]]),
    "rank3": ((2, 3, 4), [[1, 0], [0, 0], [2, 3]]),
    "spatial": ((1, 3, 4, 17), [[0, 0], [1, 2], [0, 1], [0, 0]]),
    "channels": ((1, 2, 2, 35), [[0, 0], [0, 0], [0, 0], [2, 3]]),
    "every_axis": ((2, 2, 3, 3), [[1, 1], [0, 1], [2, 1], [1, 2]]),
    "nothing": ((2, 3), [[0, 0], [0, 0]]),
}
