# SPDX-License-Identifier: Apache-2.0
"""MIRROR_PAD: a tensor surrounded by its reflection, without or with the edge itself."""

import numpy as np

from generated_tests.generator import FLOAT32, NUMBERS, Model, Quant, example
from spec.families.padding import PADDINGS

REFLECT, SYMMETRIC = 0, 1


@example(*NUMBERS)
def margins(m: Model) -> None:
    shape, padding = m.choose(**PADDINGS)
    x, mode = m.input(shape), m.choose(reflect=REFLECT, symmetric=SYMMETRIC)
    result = np.pad(x.values, padding, "reflect" if mode == REFLECT else "symmetric")
    m.operation([x, padding, mode], [m.exact(result, x.quant)])


@example(*NUMBERS)
def widest_margin(m: Model) -> None:
    x = m.input([1, 2, 3], Quant(1.0, 10))
    m.operation([x, [[3, 3]], SYMMETRIC], [m.exact([3, 2, 1, 1, 2, 3, 3, 2, 1], x.quant)])


@example(FLOAT32)
def margin_too_wide(m: Model) -> None:
    m.operation([m.input((3,)), [[3, 0]], REFLECT], [m.scratch((6,))])
    m.must_fail()
