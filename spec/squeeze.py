# SPDX-License-Identifier: Apache-2.0
"""SQUEEZE: a shape without the listed sizes of 1, or without all of them."""

from generated_tests.generator import FLOAT32, INT32, REALS, Model, example


@example(*REALS)
def axes(m: Model) -> None:
    shape, listed = m.choose(
        one=((1, 3, 1, 17), [2]),
        two=((1, 3, 1, 2), [0, 2]),
        negative=((4, 1, 1), [-1]),
        unlisted=((1, 5, 1, 2), None),
        to_nothing=((1, 1), [0, 1]),
    )
    x = m.input(shape)
    y = m.exact(x.values.squeeze(tuple(listed) if listed else None), x.quant)
    m.operation([x, listed or m.omitted(INT32)], [y])


@example(FLOAT32)
def size_is_not_one(m: Model) -> None:
    m.operation([m.input((2, 3)), [0]], [m.scratch((3,))])
    m.must_fail()
