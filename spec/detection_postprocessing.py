# SPDX-License-Identifier: Apache-2.0
"""DETECTION_POSTPROCESSING: anchors moved by deltas, then suppressed by class or all at once."""

import numpy as np

from generated_tests.generator import FLOATS, INT32, Array, Model, example
from spec.families.boxes import above, distinct_scores, hard, move, suppress

SCALES = [10.0, 8.0, 5.0, 4.0]  # Divide the deltas of y, x, height and width.
ANCHORS, CLASSES, IOU = 9, 4, 0.3125


def by_class(
    boxes: Array, scores: Array, threshold: float, most: int, each: int
) -> list[tuple[int, int]]:
    found = [
        (score, box, label)
        for label in range(1, CLASSES)
        for score, box in suppress(boxes, above(scores[:, label], threshold), hard(IOU), each)
    ]
    return [(box, label) for _, box, label in sorted(found, reverse=True)[:most]]


def at_once(
    boxes: Array, scores: Array, threshold: float, most: int, each: int
) -> list[tuple[int, int]]:
    kept = suppress(boxes, above(scores[:, 1:].max(1), threshold), hard(IOU), most)
    return [(box, 1 + label) for _, box in kept for label in np.argsort(-scores[box, 1:])[:each]]


@example(*FLOATS)
def detections(m: Model) -> None:
    # `each` limits the boxes of a class in the regular form, and a box's classes in the fast one.
    regular, each = m.choose(regular=(True, 2), fast=(False, 1), fast_two_classes=(False, 2))
    threshold, most = m.choose(crowded=(0.25, 3), sparse=(0.875, 8))
    background = m.choose(labels_from_0=False, labels_from_1=True)
    scores, deltas = distinct_scores(m, (2, ANCHORS, CLASSES)), m.input((2, ANCHORS, 5))
    centre, size = m.random((ANCHORS, 2), 0, 1), m.random((ANCHORS, 2), 0.6, 1.2)
    anchors = m.weights(np.concatenate([centre, size], 1))
    centre, size = np.split(anchors.values, 2, 1)
    corners = np.concatenate([centre - size / 2, centre + size / 2], 1)
    boxes = move(corners, deltas.values[..., :4] / SCALES)

    places = (2, most if regular else most * each)
    best, where, labels, counts = np.zeros(places), np.zeros((*places, 4)), np.zeros(places), []
    for b in range(2):
        kept = (by_class if regular else at_once)(boxes[b], scores.values[b], threshold, most, each)
        counts.append(len(kept))
        for i, (box, label) in enumerate(kept):
            best[b, i], where[b, i] = scores.values[b, box, label], boxes[b, box]
            labels[b, i] = label if background else label - 1

    outputs = [
        m.exact(best),
        m.output(where),
        m.exact(labels, kind=INT32),
        m.exact(counts, kind=INT32),
    ]
    limits = [most, 1, each] if regular else [most, each, 1]
    m.operation(
        [scores, deltas, anchors, *SCALES, regular, *limits, threshold, IOU, background], outputs
    )
