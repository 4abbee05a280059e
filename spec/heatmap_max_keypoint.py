# SPDX-License-Identifier: Apache-2.0
"""HEATMAP_MAX_KEYPOINT: the peak of each heat map, refined by a quadratic through 3 x 3 cells."""

import numpy as np

from generated_tests.generator import REALS, Array, Model, Quant, Tensor, example
from spec.families.boxes import EIGHTHS, coordinate_type, coordinates, random_boxes


def peak(heat: Array) -> tuple[float, Array]:
    """The height of the peak, and its [x, y] as a fraction of the map."""
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    g = np.pad(heat, 1, "reflect")[y : y + 3, x : x + 3]
    gradient = np.array([g[1, 2] - g[1, 0], g[2, 1] - g[0, 1]]) / 2
    dxy = (g[2, 2] - g[2, 0] - g[0, 2] + g[0, 0]) / 4
    hessian = np.array([[g[1] @ [1, -2, 1], dxy], [dxy, g[:, 1] @ [1, -2, 1]]])
    step = -np.linalg.solve(hessian, gradient) if np.linalg.det(hessian) else np.zeros(2)
    step *= 1.5 / max(1.5, np.abs(step).max())
    height = g[1, 1] + gradient @ step + step @ hessian @ step / 2
    return height, (np.array([x, y]) + step + 0.5) / len(heat)


def add(m: Model, heat: Tensor) -> None:
    count, _, _, points = heat.shape
    boxes = coordinates(m, random_boxes(m, (count,), 10, 4, 12))

    scores, places = np.zeros((count, points)), np.zeros((count, points, 2))
    for box, point in np.ndindex(count, points):
        scores[box, point], fraction = peak(heat.values[box, :, :, point])
        start, end = boxes.values[box].reshape(2, 2)
        places[box, point] = start + fraction * (end - start)
    outputs = [m.output(scores, Quant(0.02, 30)), m.output(places, EIGHTHS, coordinate_type(m))]
    m.operation([heat, boxes, *m.layout(heat)], outputs)


@example(*REALS)
def keypoints(m: Model) -> None:
    count, size, points = m.choose(smallest=(1, 2, 1), several=(3, 5, 4))
    # A clear peak, on an edge or not, keeps the quadratic well conditioned.
    maps = m.random((count, size * size, points), -1, 1)
    np.put_along_axis(maps, m.rng.integers(0, size * size, (count, 1, points)), 2, 1)
    add(m, m.input(maps.reshape(count, size, size, points)))


@example(*REALS)
def ridge(m: Model) -> None:
    """The quadratic's top is 3.5 cells away, so the step is cut short."""
    sixteenths = np.array([[-1, 15, 15], [8, 16, 15], [15, 8, -1]])
    add(m, m.input(sixteenths.reshape(1, 3, 3, 1) / 16, Quant(1 / 16, 100)))
