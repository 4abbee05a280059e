# SPDX-License-Identifier: Apache-2.0
"""BOX_WITH_NMS_LIMIT: non-maximum suppression for each image and each class but the first."""

from collections.abc import Callable
from math import exp

import numpy as np

from generated_tests.generator import INT32, REALS, Model, example
from spec.families.boxes import (
    EIGHTHS,
    SCORES,
    above,
    coordinate_type,
    coordinates,
    distinct_scores,
    hard,
    no_boxes,
    random_boxes,
    suppress,
)

THRESHOLD, IOU, SIGMA, FLOOR = 0.25, 0.3125, 0.5, 0.1875

# For hard, linear and Gaussian NMS: the factor by which a score decays, given an IoU.
DECAYS: list[Callable[[float], float]] = [
    hard(IOU),
    lambda iou: 1 if iou < IOU else 1 - iou,
    lambda iou: exp(-iou * iou / SIGMA),
]


@example(*REALS)
def kernels(m: Model) -> None:
    kernel, most = m.choose(hard=0, linear=1, gaussian=2), m.choose(unlimited=-1, best_four=4)
    batches, classes = np.array([0] * 7 + [2] * 5), 3
    scores = distinct_scores(m, (len(batches), classes))
    corners = random_boxes(m, scores.shape, 6, 5, 10)
    boxes = coordinates(m, corners.reshape(len(batches), -1))

    rows = []
    for batch in (0, 2):
        found = []
        for label in range(1, classes):
            candidates = above(scores.values[:, label] * (batches == batch), THRESHOLD)
            kept = suppress(corners[:, label], candidates, DECAYS[kernel], most, FLOOR)
            found += [(score, box, label) for score, box in kept]
        best = sorted(found, reverse=True)[: most if most > 0 else None]
        # Android orders an image's boxes by class, then by score, and its tests rely on that.
        rows += sorted(best, key=lambda row: row[2])

    kept_scores, kept_boxes, labels = (list(column) for column in zip(*rows, strict=True))
    outputs = [
        m.output(kept_scores, SCORES),
        m.exact(corners[kept_boxes, labels], EIGHTHS, coordinate_type(m)),
        m.exact(labels, kind=INT32),
        m.exact(batches[kept_boxes], kind=INT32),
    ]
    parameters = [THRESHOLD, most, kernel, IOU, SIGMA, FLOOR]
    m.operation([scores, boxes, m.input(batches, kind=INT32), *parameters], outputs)


@example(*REALS)
def nothing_survives(m: Model) -> None:
    no_boxes(m)
