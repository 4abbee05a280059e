# SPDX-License-Identifier: Apache-2.0
"""RESIZE_NEAREST_NEIGHBOR: an image resampled from single pixels."""

import numpy as np

from generated_tests.generator import Array
from spec.families.resize import Grid, resize


def nearest(image: Array, positions: Array, axis: int, grid: Grid) -> Array:
    # The plain grid rounds down; the others round to the nearest, with halves going up.
    index = np.floor(positions + (0.5 if any(grid.value) else 0)).astype(int)
    return image.take(index, axis, mode="clip")


EXAMPLES = resize(nearest, needs_layout=True)
