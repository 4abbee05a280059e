# SPDX-License-Identifier: Apache-2.0
"""GENERATE_PROPOSALS: anchors at every position, moved by deltas, filtered and suppressed."""

import numpy as np

from generated_tests.generator import INT16, INT32, REALS, Model, example
from spec.families.boxes import (
    EIGHTHS,
    SCORES,
    coordinate_type,
    coordinates,
    crop,
    distinct_scores,
    hard,
    move,
    suppress,
)

STRIDE_Y, STRIDE_X, IOU = 4.0, 3.0, 0.3125


@example(*REALS)
def proposals(m: Model) -> None:
    before, after, smallest = m.choose(
        unlimited=(-1, -1, 1.0),
        limited_before=(6, -1, 1.0),
        limited_after=(-1, 3, 1.0),
        large_only=(15, 9, 4.5),
    )
    scores, deltas = distinct_scores(m, (2, 3, 4, 2)), m.input(m.random((2, 3, 4, 8), -0.4, 0.3))
    anchors = m.weights(
        [[-1, -2, 5, 4], [0, -1, 4, 7]], EIGHTHS, INT16 if m.type.quantized else None
    )
    images = coordinates(m, np.array([[14, 13], [12, 15]]))
    shifts = np.array([[x * STRIDE_X, y * STRIDE_Y] * 2 for y, x in np.ndindex(3, 4)])
    placed = (shifts[:, None] + anchors.values).reshape(-1, 4)

    rows = []
    for batch, image in enumerate(images.values):
        boxes = crop(move(placed, deltas.values[batch].reshape(-1, 4)), image)
        score = scores.values[batch].ravel()
        best = np.argsort(-score)[: before if before > 0 else None]
        large = {i: score[i] for i in best if min(boxes[i, 2:] - boxes[i, :2]) > smallest}
        rows += [(s, boxes[i], batch) for s, i in suppress(boxes, large, hard(IOU), after)]

    kept_scores, kept_boxes, batches = zip(*rows, strict=True)
    outputs = [
        m.exact(kept_scores, SCORES),
        m.output(kept_boxes, EIGHTHS, coordinate_type(m)),
        m.exact(batches, kind=INT32),
    ]
    parameters = [STRIDE_Y, STRIDE_X, before, after, IOU, smallest, *m.layout(scores, deltas)]
    m.operation([scores, deltas, anchors, images, *parameters], outputs)
