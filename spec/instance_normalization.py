# SPDX-License-Identifier: Apache-2.0
"""INSTANCE_NORMALIZATION: each channel of each image, brought to a given mean and variance."""

import numpy as np

from generated_tests.generator import FLOATS, Model, example


@example(*FLOATS)
def images(m: Model) -> None:
    x = m.input(m.choose(small=(2, 3, 4, 3), deep=(1, 3, 2, 17), one_pixel=(2, 1, 1, 4)))
    gamma, beta, epsilon = m.choose(plain=(1.0, 0.0, 2.0**-10), scaled=(-1.5, 4.0, 0.5))
    mean, variance = x.values.mean((1, 2), keepdims=True), x.values.var((1, 2), keepdims=True)
    y = m.output((x.values - mean) * gamma / np.sqrt(variance + epsilon) + beta)
    m.operation([x, gamma, beta, epsilon, *m.layout(x, y)], [y])
