# SPDX-License-Identifier: Apache-2.0
"""Convolution and pooling: a window that slides over an NHWC image."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod, sqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from generated_tests.generator import (
    Activation,
    Array,
    Example,
    Model,
    Shape,
    Tensor,
    Type,
    example,
)

SAME, VALID = 1, 2


@dataclass(frozen=True)
class Window:
    """Pairs are (height, width). Explicit padding is (left, right, top, bottom)."""

    size: tuple[int, int]
    padding: int | tuple[int, int, int, int] = VALID
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)

    @property
    def operands(self) -> list[int]:
        padding = [self.padding] if isinstance(self.padding, int) else self.padding
        return [*padding, *self.stride[::-1]]

    @property
    def extent(self) -> list[int]:
        return [(size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True)]

    def margins(self, image: Shape) -> list[tuple[int, int]]:
        """The padding before and after the height, and the width."""
        if not isinstance(self.padding, int):
            left, right, top, bottom = self.padding
            return [(top, bottom), (left, right)]
        totals = [
            max((size - 1) // stride * stride + extent - size, 0) if self.padding == SAME else 0
            for size, stride, extent in zip(image[1:3], self.stride, self.extent, strict=True)
        ]
        return [(total // 2, total - total // 2) for total in totals]

    def patches(self, image: Array, fill: float) -> Array:
        """[batch, y, x, channel, window y, window x], with `fill` outside the image."""
        padded = np.pad(image, [(0, 0), *self.margins(image.shape), (0, 0)], constant_values=fill)
        (sy, sx), (dy, dx) = self.stride, self.dilation
        view = sliding_window_view(padded, (self.extent[0], self.extent[1]), (1, 2))
        return view[:, ::sy, ::sx, :, ::dy, ::dx]

    def tail(self, m: Model, x: Tensor, y: Tensor) -> list[int]:
        """The optional operands that end a convolution: the layout, then the dilation."""
        dilated = self.dilation != (1, 1)
        return [*m.layout(x, y, optional=not dilated), *(self.dilation[::-1] if dilated else ())]


def filter_and_bias(m: Model, x: Tensor, shape: Shape, axis: int = 0) -> tuple[Tensor, Tensor]:
    """Weights whose output channels lie along `axis`, sized to give results of about 6 at most."""
    limit = 3 / sqrt(prod(shape) / shape[axis])
    values = m.random(shape, -limit, 0.8 * limit)
    if m.type.per_channel:
        weights = m.per_channel(values, axis)
        return weights, m.bias(shape[axis], x.scale * np.array(weights.channel_scales))
    weights = m.weights(values)
    return weights, m.bias(shape[axis], x.scale * weights.scale)


def convolve(image: Array, weights: Array, window: Window) -> Array:
    """`weights` is [output channel, y, x, input channel of the group]."""
    groups = image.shape[3] // weights.shape[3]
    pairs = zip(
        np.split(window.patches(image, 0), groups, 3), np.split(weights, groups), strict=True
    )
    return np.concatenate([np.einsum("bhwcyx,oyxc->bhwo", *pair) for pair in pairs], axis=3)


POOLS: dict[str, tuple[Shape, Window]] = {
    "halve": ((1, 4, 6, 17), Window((2, 2), VALID, (2, 2))),
    "same": ((2, 4, 5, 3), Window((3, 3), SAME)),
    "same_strided": ((1, 6, 5, 35), Window((3, 2), SAME, (2, 3))),
    "explicit": ((2, 5, 4, 5), Window((2, 3), (2, 1, 0, 1), (1, 2))),
    "whole_image": ((1, 3, 3, 67), Window((3, 3))),
    "wider_than_image": ((1, 2, 3, 4), Window((5, 5), SAME)),
    "single": ((1, 3, 3, 2), Window((1, 1), (0, 0, 0, 0), (2, 1))),
    "empty": ((0, 2, 2, 3), Window((2, 2), SAME)),
}


def pool(formula: Callable[[Array], Array], types: tuple[Type, ...]) -> list[Example]:
    """`formula` reduces the last axis, in which padding is NaN."""

    def add(m: Model, x: Tensor, window: Window, activation: Activation) -> None:
        patches = window.patches(x.values, np.nan)
        result = formula(patches.reshape(*patches.shape[:4], prod(window.size)))
        y = m.output(result, x.quant, activation=activation)
        layout = m.layout(x, y, optional=True)
        m.operation([x, *window.operands, *window.size[::-1], activation, *layout], [y])

    @example(*types)
    def windows(m: Model) -> None:
        shape, window = m.choose(**POOLS)
        add(m, m.input(shape), window, Activation.NONE)

    @example(*types)
    def fused(m: Model) -> None:
        add(m, m.input(m.random((1, 3, 4, 17), -9, 10)), Window((1, 2)), m.activation())

    return [windows, fused]
