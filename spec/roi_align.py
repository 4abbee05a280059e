# SPDX-License-Identifier: Apache-2.0
"""ROI_ALIGN: each region cut into bins, which average evenly spread bilinear samples."""

from math import ceil

import numpy as np

from generated_tests.generator import REALS, Array, Model, Shape, example
from spec.families.boxes import REGION_STRIDES, in_features, no_boxes, regions
from spec.families.resize import interpolate


def align(image: Array, box: Array, bins: Shape, samples: Shape) -> Array:
    for axis, (start, end) in enumerate(in_features(box).T):
        step = max(end - start, 1) / bins[axis]
        count = samples[axis] or ceil(step)
        sampled = interpolate(
            image, start + (np.arange(bins[axis] * count) + 0.5) * step / count, axis
        )
        image = np.stack([part.mean(axis) for part in np.split(sampled, bins[axis], axis)], axis)
    return image


@example(*REALS)
def bins(m: Model) -> None:
    size, channels = m.choose(one_bin=((1, 1), 5), grid=((2, 3), 2))
    samples = m.choose(adaptive=(0, 0), fixed=(3, 2))
    x, boxes, batches = regions(m, channels)
    pairs = zip(batches.stored, boxes.values, strict=True)
    y = m.output([align(x.values[batch], box, size, samples) for batch, box in pairs])
    m.operation([x, boxes, batches, *size, *REGION_STRIDES, *samples, *m.layout(x, y)], [y])


@example(*REALS)
def empty(m: Model) -> None:
    inputs = [x := m.input((1, 2, 2, 3)), *no_boxes(m)]
    y = m.output(np.zeros((0, 2, 4, 3)))
    m.operation([*inputs, 2, 4, *REGION_STRIDES, 0, 0, *m.layout(x, y)], [y])
