# SPDX-License-Identifier: Apache-2.0
"""CONCATENATION: tensors joined along an axis."""

import numpy as np

from generated_tests.generator import FLOAT32, QUANT8, REALS, Model, Quant, example


@example(*REALS)
def axes(m: Model) -> None:
    shape = m.choose(vector=(1,), rank4=(2, 3, 2, 3))
    axis = m.axis(len(shape), negative=False)
    sizes = m.choose(one=[3], two=[2, 17], four=[1, 3, 1, 2], with_empty=[2, 0, 1])
    quant = Quant(0.03, 120)
    parts = [m.input((*shape[:axis], size, *shape[axis + 1 :]), quant) for size in sizes]
    m.operation([*parts, axis], [m.exact(np.concatenate([p.values for p in parts], axis), quant)])


@example(*QUANT8)
def requantized(m: Model) -> None:
    parts, axis = [m.input((2, 3, 17)) for _ in range(3)], m.axis(3, negative=False)
    m.operation([*parts, axis], [m.output(np.concatenate([p.values for p in parts], axis))])


@example(FLOAT32)
def other_sizes_differ(m: Model) -> None:
    m.operation([m.input((2, 3)), m.input((2, 4)), 0], [m.scratch((4, 3))])
    m.must_fail()
