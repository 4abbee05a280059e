# SPDX-License-Identifier: Apache-2.0
"""Axis-aligned boxes, as [x1, y1, x2, y2] along the last axis."""

from collections.abc import Callable
from math import prod

import numpy as np

from generated_tests.generator import INT32, UINT16, Array, Model, Quant, Shape, Tensor, Type

EIGHTHS = Quant(0.125)
SCORES = Quant(1 / 256)


def coordinate_type(m: Model) -> Type:
    return UINT16 if m.type.quantized else m.type


def coordinates(m: Model, values: Array) -> Tensor:
    return m.input(values, EIGHTHS, coordinate_type(m))


def random_boxes(m: Model, shape: Shape, reach: float, smallest: float, largest: float) -> Array:
    """Boxes on the grid of eighths, whose first corner is within `reach` of the origin."""
    corner, size = m.random((*shape, 2), 0, reach), m.random((*shape, 2), smallest, largest)
    return np.asarray(np.rint(np.concatenate([corner, corner + size], -1) * 8) / 8)


def distinct_scores(m: Model, shape: Shape) -> Tensor:
    """No two are equal, for the order of equal scores is not defined."""
    odd = 2 * m.rng.permutation(128)[: prod(shape)] + 1
    return m.input(odd.reshape(shape) / 256, SCORES)


def no_boxes(m: Model) -> tuple[Tensor, Tensor]:
    """Empty boxes and batch indices, from a suppression that no score survives."""
    scores, boxes = m.input([[0.25, 0.25]], SCORES), coordinates(m, np.array([[0, 0, 1, 1] * 2]))
    inputs = [scores, boxes, m.input([0], kind=INT32)]
    nothing = np.zeros(0)
    kept = [
        m.output(nothing, SCORES),
        m.output(np.zeros((0, 4)), EIGHTHS, coordinate_type(m)),
        m.output(nothing, kind=INT32),
        m.output(nothing, kind=INT32),
    ]
    m.operation([*inputs, 0.5, -1, 0, 0.5, 1.0, 0.5], kept, "BOX_WITH_NMS_LIMIT")
    return kept[1], kept[3]


def move(boxes: Array, deltas: Array) -> Array:
    """Shifts boxes by [dx, dy] times their size, and scales them by exp([dw, dh])."""
    size = boxes[..., 2:] - boxes[..., :2]
    centre = boxes[..., :2] + size / 2 + deltas[..., :2] * size
    half = size * np.exp(deltas[..., 2:]) / 2
    return np.concatenate([centre - half, centre + half], -1)


def crop(boxes: Array, image: Array) -> Array:
    """`image` is [height, width]."""
    return np.asarray(np.clip(boxes, 0, image[..., [1, 0, 1, 0]]))


def overlap(a: Array, b: Array) -> float:
    """Intersection over union."""
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
    return float(shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared))


def hard(threshold: float) -> Callable[[float], float]:
    """The decay of hard NMS: it zeroes a score whose IoU reaches the threshold."""
    return lambda iou: float(iou < threshold)


def suppress(
    boxes: Array,
    scores: dict[int, float],
    decay: Callable[[float], float],
    most: int,
    floor: float = 1e-9,
) -> list[tuple[float, int]]:
    """Non-maximum suppression among the boxes that `scores` lists: (score, box), best first."""
    kept: list[tuple[float, int]] = []
    while scores and len(kept) != most:
        score, best = max((score, box) for box, score in scores.items())
        kept.append((score, best))
        rest = {
            i: s * decay(overlap(boxes[i], boxes[best])) for i, s in scores.items() if i != best
        }
        scores = {i: s for i, s in rest.items() if s >= floor}
    return kept


def above(scores: Array, threshold: float) -> dict[int, float]:
    return {i: score for i, score in enumerate(scores.tolist()) if score > threshold}


def regions(m: Model, channels: int) -> tuple[Tensor, Tensor, Tensor]:
    """Two feature maps of a 24 x 16 image, regions of it, and the batch index of each."""
    x = m.input((2, 6, 8, channels))
    whole_and_tiny = np.array([[0, 0, 16, 24], [5, 9, 5.5, 9]])
    boxes = coordinates(m, np.concatenate([random_boxes(m, (3,), 7, 2, 9), whole_and_tiny]))
    return x, boxes, m.input([0, 0, 1, 1, 1], kind=INT32)


REGION_STRIDES = (4.0, 2.0)  # Image pixels per feature-map cell: in height, in width.


def in_features(box: Array) -> Array:
    """A region as [[y1, x1], [y2, x2]], in the feature map's coordinates."""
    return np.asarray(box.reshape(2, 2)[:, ::-1] / REGION_STRIDES)
