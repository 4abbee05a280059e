# SPDX-License-Identifier: Apache-2.0
"""Resizing an image, one axis after the other."""

from collections.abc import Callable
from enum import Enum

import numpy as np

from generated_tests.generator import REALS, Array, Example, Model, example


class Grid(Enum):
    """The operands align_corners and half_pixel_centers."""

    PLAIN = (False, False)
    ALIGN_CORNERS = (True, False)
    HALF_PIXEL = (False, True)

    def positions(self, old: int, new: int) -> Array:
        """Where each new pixel lies among the old ones."""
        index = np.arange(new)
        if self is Grid.ALIGN_CORNERS:
            return index * (old - 1) / max(new - 1, 1)
        if self is Grid.HALF_PIXEL:
            return (index + 0.5) * old / new - 0.5
        return index * old / new


def interpolate(values: Array, positions: Array, axis: int) -> Array:
    """Linear interpolation along an axis. Positions beyond an edge take the edge's value."""
    size = values.shape[axis]
    distance = np.abs(np.clip(positions, 0, size - 1)[:, None] - np.arange(size))
    return np.moveaxis(np.tensordot(np.maximum(1 - distance, 0), values, (1, axis)), 0, axis)


def resize(sample: Callable[[Array, Array, int, Grid], Array], needs_layout: bool) -> list[Example]:
    """`sample` takes an image, positions along an axis, that axis, and the grid."""

    def add(
        m: Model, shape: tuple[int, ...], height: float, width: float, grid: Grid, flags: bool
    ) -> None:
        x = m.input(shape)
        result = x.values
        for axis, wanted in ((1, height), (2, width)):
            size = wanted if isinstance(wanted, int) else int(shape[axis] * wanted)
            result = sample(result, grid.positions(shape[axis], size), axis, grid)
        y = m.output(result, x.quant)
        layout = m.layout(x, y, optional=not (needs_layout or flags))
        m.operation([x, width, height, *layout, *(grid.value if flags else ())], [y])

    @example(*REALS)
    def grids(m: Model) -> None:
        # With these sizes, no position is so near a pixel's border that float32 could cross it.
        shape, height, width = m.choose(
            enlarge=((1, 5, 7, 3), 8, 9),
            shrink=((2, 5, 7, 2), 3, 4),
            to_one_row=((1, 3, 3, 35), 1, 2),
            double=((1, 3, 1, 17), 2.0, 2.0),
            by_scale=((1, 5, 7, 2), 1.5, 0.75),
        )
        grid = m.choose(plain=Grid.PLAIN, corners=Grid.ALIGN_CORNERS, centers=Grid.HALF_PIXEL)
        add(m, shape, height, width, grid, flags=grid is not Grid.PLAIN)

    @example(*REALS)
    def flags_off(m: Model) -> None:
        add(m, m.choose(full=(1, 3, 3, 2), empty=(0, 3, 3, 2)), 4, 5, Grid.PLAIN, flags=True)

    return [grids, flags_off]
