# SPDX-License-Identifier: Apache-2.0
"""BATCH_TO_SPACE_ND: batches interleaved into blocks of pixels."""

from generated_tests.generator import REALS, Model, example


@example(*REALS)
def blocks(m: Model) -> None:
    (n, h, w, c), (rows, columns) = m.choose(
        square=((1, 2, 2, 17), (2, 2)), oblong=((2, 2, 3, 2), (3, 2)), flat=((2, 2, 1, 3), (1, 3))
    )
    x = m.input((rows * columns * n, h, w, c))
    woven = x.values.reshape(rows, columns, n, h, w, c).transpose(2, 3, 0, 4, 1, 5)
    y = m.exact(woven.reshape(n, h * rows, w * columns, c), x.quant)
    m.operation([x, [rows, columns], *m.layout(x, y, optional=True)], [y])
