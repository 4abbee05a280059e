# SPDX-License-Identifier: Apache-2.0
"""CHANNEL_SHUFFLE: output[k * groups + g] = input[g * group size + k] along an axis."""

import numpy as np

from generated_tests.generator import FLOAT32, REALS, Model, example


@example(*REALS)
def axes(m: Model) -> None:
    shape, groups = m.choose(vector=((35,), 5), matrix=((6, 12), 3), rank4=((4, 2, 6, 4), 2))
    x, axis = m.input(shape), m.axis(len(shape))
    order = np.arange(shape[axis]).reshape(groups, -1).T.ravel()
    m.operation([x, groups, axis], [m.exact(x.values.take(order, axis), x.quant)])


@example(FLOAT32)
def uneven(m: Model) -> None:
    m.operation([m.input((7,)), 2, 0], [m.scratch((7,))])
    m.must_fail()
