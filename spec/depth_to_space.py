# SPDX-License-Identifier: Apache-2.0
"""DEPTH_TO_SPACE: each pixel's channels are spread over a square block of pixels."""

from generated_tests.generator import REALS, Model, example


@example(*REALS)
def blocks(m: Model) -> None:
    (n, h, w, c), size = m.choose(
        one=((1, 2, 3, 2), 1), two=((2, 2, 3, 3), 2), three=((1, 1, 2, 17), 3)
    )
    x = m.input((n, h, w, size * size * c))
    spread = x.values.reshape(n, h, w, size, size, c).swapaxes(2, 3)
    y = m.exact(spread.reshape(n, h * size, w * size, c), x.quant)
    m.operation([x, size, *m.layout(x, y, optional=True)], [y])
