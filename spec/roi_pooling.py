# SPDX-License-Identifier: Apache-2.0
"""ROI_POOLING: each region rounded to feature-map cells, cut into bins, and max-pooled."""

import numpy as np

from generated_tests.generator import REALS, Array, Model, Shape, example
from spec.families.boxes import REGION_STRIDES, in_features, regions


def pool_region(image: Array, box: Array, bins: Shape) -> Array:
    first, last = np.floor(in_features(box) + 0.5)
    step = (last - first + 1) / bins
    result = np.zeros((*bins, image.shape[2]))
    for index in np.ndindex(bins):
        top, left = np.floor(first + step * index).astype(int)
        bottom, right = np.ceil(first + step * index + step).astype(int)
        covered = image[top:bottom, left:right]
        if covered.size:
            result[index] = covered.max((0, 1))
    return result


@example(*REALS)
def bins(m: Model) -> None:
    # Powers of two, so that the edges of the bins are exact in any precision.
    size, channels = m.choose(one_bin=((1, 1), 5), wide=((2, 4), 2), tall=((4, 1), 1))
    x, boxes, batches = regions(m, channels)
    pairs = zip(batches.stored, boxes.values, strict=True)
    y = m.exact([pool_region(x.values[batch], box, size) for batch, box in pairs], x.quant)
    m.operation([x, boxes, batches, *size, *REGION_STRIDES, *m.layout(x, y)], [y])
