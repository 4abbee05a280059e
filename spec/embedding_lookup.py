# SPDX-License-Identifier: Apache-2.0
"""EMBEDDING_LOOKUP: the rows of a table that a list of indices names."""

from generated_tests.generator import FLOAT32, INT32, NUMBERS, Model, example


@example(*NUMBERS)
def rows(m: Model) -> None:
    table = m.weights(m.choose(matrix=(5, 17), rank3=(4, 2, 3), rank4=(3, 2, 1, 2)))
    indices = m.rng.integers(0, table.shape[0], m.choose(one=1, many=7))
    m.operation(
        [m.input(indices, kind=INT32), table], [m.exact(table.values[indices], table.quant)]
    )


@example(FLOAT32)
def index_out_of_range(m: Model) -> None:
    indices = m.input(m.choose(past_the_end=[0, 3], negative=[-1, 0]), kind=INT32)
    m.operation([indices, m.weights((3, 2))], [m.scratch((2, 2))])
    m.must_fail()
