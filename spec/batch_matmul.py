# SPDX-License-Identifier: Apache-2.0
"""BATCH_MATMUL: matrix products, with either side transposed first if asked."""

from generated_tests.generator import FLOATS, INT8, INT32, Model, example


@example(*FLOATS, INT8, INT32)
def products(m: Model) -> None:
    batch, rows, depth, columns = m.choose(
        matrices=((), 5, 17, 35),
        row=((1,), 1, 35, 17),
        rank3=((3,), 7, 4, 2),
        rank4=((2, 2), 2, 3, 19),
    )
    adj_x, adj_y = m.choose(
        plain=(False, False), left=(True, False), right=(False, True), both=(True, True)
    )
    left = (*batch, depth, rows) if adj_x else (*batch, rows, depth)
    right = (*batch, columns, depth) if adj_y else (*batch, depth, columns)
    x = m.input(left)
    y = m.choose(two_inputs=m.input, constant=m.weights)(
        right if m.type is INT32 else m.random(right, -1, 0.75)
    )
    a = x.values.swapaxes(-1, -2) if adj_x else x.values
    b = y.values.swapaxes(-1, -2) if adj_y else y.values
    m.operation([x, y, adj_x, adj_y], [m.output(a @ b)])
