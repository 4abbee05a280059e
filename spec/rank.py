# SPDX-License-Identifier: Apache-2.0
"""RANK: the number of a tensor's dimensions, as a scalar."""

from generated_tests.generator import (
    BOOL,
    INT16,
    INT32,
    NUMBERS,
    SYMMETRIC8,
    UINT16,
    Model,
    example,
)


@example(*NUMBERS, BOOL, SYMMETRIC8, INT16, UINT16)
def shapes(m: Model) -> None:
    x = m.input(m.choose(vector=(3,), rank3=(2, 1, 2), rank5=(1, 2, 1, 2, 1)))
    m.operation([x], [m.scalar_output(len(x.shape))])


@example(INT32)
def per_channel(m: Model) -> None:
    m.operation([m.per_channel(m.random((2, 3), -1, 1), 0, constant=False)], [m.scalar_output(2)])
