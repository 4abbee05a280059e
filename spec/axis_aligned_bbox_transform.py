# SPDX-License-Identifier: Apache-2.0
"""AXIS_ALIGNED_BBOX_TRANSFORM: boxes moved by a delta for each class, and cropped."""

import numpy as np

from generated_tests.generator import INT32, REALS, Model, example
from spec.families.boxes import (
    EIGHTHS,
    coordinate_type,
    coordinates,
    crop,
    move,
    no_boxes,
    random_boxes,
)


@example(*REALS)
def moved(m: Model) -> None:
    classes, batches = m.choose(one_class=(1, [0, 0]), three_classes=(3, [0, 0, 2, 2, 2]))
    boxes = coordinates(m, random_boxes(m, (len(batches),), 10, 2, 9))
    deltas = m.input(m.random((len(batches), classes * 4), -0.8, 0.7))
    images = coordinates(m, np.array([[12, 16], [1, 1], [18, 11]]))
    result = move(boxes.values[:, None], deltas.values.reshape(-1, classes, 4))
    result = crop(result, images.values[batches][:, None]).reshape(deltas.shape)
    y = m.output(result, EIGHTHS, coordinate_type(m))
    m.operation([boxes, deltas, m.input(batches, kind=INT32), images], [y])


@example(*REALS)
def empty(m: Model) -> None:
    boxes, batches = no_boxes(m)
    inputs = [boxes, m.input((0, 8)), batches, coordinates(m, np.array([[12, 16]]))]
    m.operation(inputs, [m.output(np.zeros((0, 8)), EIGHTHS, coordinate_type(m))])
