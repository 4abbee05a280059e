# SPDX-License-Identifier: Apache-2.0
"""RESHAPE: the same elements in another shape, in which one size may be -1."""

from generated_tests.generator import FLOAT32, NUMBERS, Model, example


@example(*NUMBERS)
def shapes(m: Model) -> None:
    shape, wanted = m.choose(
        flatten=((2, 3, 1, 5), [-1]),
        unflatten=((24,), [2, 3, 2, 2]),
        inferred=((2, 17, 3), [3, -1, 2]),
        unchanged=((3, 4), [3, 4]),
        single=((1, 1, 1), [1]),
    )
    x = m.input(shape)
    m.operation([x, wanted], [m.exact(x.values.reshape(wanted), x.quant)])


@example(FLOAT32)
def invalid(m: Model) -> None:
    wanted = m.choose(other_count=[2, 4], two_unknown=[-1, -1], indivisible=[-1, 4])
    m.operation([m.input((6,)), wanted], [m.scratch((2, 4))])
    m.must_fail()
