# SPDX-License-Identifier: Apache-2.0
"""HASHTABLE_LOOKUP: the row for each key, zeros for a missing key, and which were found."""

import numpy as np

from generated_tests.generator import FLOAT32, INT32, UINT8, Model, Quant, example

KEYS = [-70, -1, 0, 12, 123456]


@example(FLOAT32, INT32, UINT8)
def rows(m: Model) -> None:
    table = m.weights(m.choose(matrix=(5, 17), rank3=(5, 2, 3)), Quant(0.02))
    wanted = m.choose(hits=[123456, -70, 0, 0], misses=[-71, 5, 200000], mixed=[12, 13, -1])
    blank = np.zeros(table.shape[1:])
    found = [table.values[KEYS.index(key)] if key in KEYS else blank for key in wanted]
    outputs = [m.exact(found, table.quant), m.exact(np.isin(wanted, KEYS), Quant(1.0), UINT8)]
    m.operation([m.input(wanted, kind=INT32), KEYS, table], outputs)
