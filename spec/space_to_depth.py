# SPDX-License-Identifier: Apache-2.0
"""SPACE_TO_DEPTH: each square block of pixels becomes one pixel with all their channels."""

import numpy as np

from generated_tests.generator import REALS, Model, example


@example(*REALS)
def blocks(m: Model) -> None:
    shape, size = m.choose(one=((1, 2, 3, 2), 1), two=((2, 4, 6, 3), 2), three=((1, 3, 6, 17), 3))
    x = m.input(shape)
    pixels = [x.values[:, i::size, j::size] for i, j in np.ndindex(size, size)]
    y = m.exact(np.concatenate(pixels, 3), x.quant)
    m.operation([x, size, *m.layout(x, y, optional=True)], [y])
