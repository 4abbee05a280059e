# SPDX-License-Identifier: Apache-2.0
"""FULLY_CONNECTED: rows of the input times transposed weights, plus a bias."""

from generated_tests.generator import FLOAT32, QUANT8, REALS, Activation, Model, Shape, example
from spec.families.windows import filter_and_bias


def add(m: Model, shape: Shape, depth: int, units: int, activation: Activation) -> None:
    x = m.input(shape)
    weights, bias = filter_and_bias(m, x, (units, depth))
    result = x.values.reshape(-1, depth) @ weights.values.T + bias.values
    m.operation([x, weights, bias, activation], [m.output(result, activation=activation)])


@example(*REALS)
def sizes(m: Model) -> None:
    shape, depth, units = m.choose(
        single=((1, 1), 1, 1),
        one_row=((1, 35), 35, 17),
        many_rows=((19, 5), 5, 35),
        deep=((2, 131), 131, 3),
        wide=((3, 4), 4, 67),
        flattened=((2, 2, 3, 3), 18, 5),
        regrouped=((4, 3, 2), 8, 7),
        empty=((0, 6), 6, 3),
    )
    add(m, shape, depth, units, Activation.NONE)


@example(*REALS)
def fused(m: Model) -> None:
    add(m, (7, 9), 9, 17, m.activation())


@example(FLOAT32, *QUANT8)
def input_is_not_whole_rows(m: Model) -> None:
    x = m.input((2, 5))
    m.operation([x, *filter_and_bias(m, x, (5, 4)), Activation.NONE], [m.output(x.values)])
    m.must_fail()
