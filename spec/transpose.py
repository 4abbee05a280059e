# SPDX-License-Identifier: Apache-2.0
"""TRANSPOSE: the axes in another order; reversed, if none is given."""

from generated_tests.generator import FLOAT32, INT32, REALS, Model, example


@example(*REALS)
def orders(m: Model) -> None:
    shape, order = m.choose(
        vector=((5,), [0]),
        matrix=((17, 19), [1, 0]),
        unlisted=((3, 5), None),
        rank3=((2, 3, 4), [2, 0, 1]),
        rows_stay=((3, 2, 17), [1, 0, 2]),
        to_nchw=((2, 3, 2, 17), [0, 3, 1, 2]),
        to_nhwc=((1, 35, 2, 3), [0, 2, 3, 1]),
        reversed=((2, 3, 4, 5), [3, 2, 1, 0]),
        unchanged=((2, 1, 3, 2), [0, 1, 2, 3]),
        empty=((0, 2, 3, 4), [1, 0, 3, 2]),
    )
    x = m.input(shape)
    m.operation([x, order or m.omitted(INT32)], [m.exact(x.values.transpose(order), x.quant)])


@example(FLOAT32)
def axis_out_of_range(m: Model) -> None:
    m.operation([m.input((2, 2)), [0, 2]], [m.scratch((2, 2))])
    m.must_fail()
