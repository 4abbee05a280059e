# SPDX-License-Identifier: Apache-2.0
"""TOPK_V2: the k largest of each row and their indices. Of equals, the later comes first."""

import numpy as np

from generated_tests.generator import FLOAT32, INT32, NUMBERS, Model, example


@example(*NUMBERS)
def rows(m: Model) -> None:
    shape = m.choose(vector=(35,), rank3=(2, 3, 17))
    x = m.input(m.choose(spread=m.random(shape, -90, 90), ties=m.rng.integers(-2, 2, shape)))
    k = m.choose(best=1, five=5, all=shape[-1])
    order = np.argsort(x.values, kind="stable")[..., ::-1][..., :k]
    values = m.exact(np.take_along_axis(x.values, order, -1), x.quant)
    m.operation([x, k], [values, m.exact(order, kind=INT32)])


@example(FLOAT32)
def more_than_there_are(m: Model) -> None:
    m.operation([m.input((3,)), 4], [m.scratch((4,)), m.exact(np.zeros(4), kind=INT32)])
    m.must_fail()
