# SPDX-License-Identifier: Apache-2.0
"""SPACE_TO_BATCH_ND: after padding, each position within a block becomes a batch of its own."""

import numpy as np

from generated_tests.generator import REALS, Model, example


@example(*REALS)
def blocks(m: Model) -> None:
    shape, (rows, columns), padding = m.choose(
        square=((1, 4, 4, 17), (2, 2), [[0, 0], [0, 0]]),
        oblong=((2, 6, 4, 2), (3, 2), [[0, 0], [0, 0]]),
        padded=((2, 3, 2, 3), (2, 3), [[1, 0], [1, 3]]),
    )
    x = m.input(shape)
    padded = np.pad(x.values, [[0, 0], *padding, [0, 0]])
    batches = [padded[:, i::rows, j::columns] for i, j in np.ndindex(rows, columns)]
    y = m.exact(np.concatenate(batches), x.quant)
    m.operation([x, [rows, columns], padding, *m.layout(x, y, optional=True)], [y])
