# SPDX-License-Identifier: Apache-2.0
"""IF: the results of one of two models, as a condition says."""

import numpy as np

from generated_tests.generator import (
    BOOL,
    FLOAT32,
    NUMBERS,
    Activation,
    Model,
    Quant,
    Shape,
    Tensor,
    example,
)

WHOLE = Quant(1.0, 128)


def branch(m: Model, operation: str, shape: Shape) -> Tensor:
    """A model of (a, b) that gives `operation` of the two, and the larger of the two."""
    inner, reference = m.subgraph()
    a, b = inner.input(shape, WHOLE), inner.input(shape, WHOLE)
    inner.operation([a, b, Activation.NONE], [inner.output(a.values, WHOLE)], operation)
    inner.operation([a, b], [inner.output(a.values, WHOLE)], "MAXIMUM")
    return reference


def operands(m: Model, shape: Shape) -> list[Tensor]:
    return [m.input(m.rng.integers(-50, 50, shape), WHOLE) for _ in range(2)]


def results(m: Model, a: Tensor, b: Tensor, add: bool) -> list[Tensor]:
    first = a.values + b.values if add else a.values - b.values
    return [m.output(first, WHOLE), m.output(np.maximum(a.values, b.values), WHOLE)]


@example(*NUMBERS)
def add_or_subtract(m: Model) -> None:
    taken, shape = m.choose(true=True, false=False), m.choose(single=(1,), rank3=(2, 3, 17))
    condition = m.choose(input=m.input, constant=m.weights)([taken], kind=BOOL)
    a, b = operands(m, shape)
    branches = [branch(m, "ADD", shape), branch(m, "SUB", shape)]
    m.operation([condition, *branches, a, b], results(m, a, b, taken))


@example(*NUMBERS)
def nested(m: Model) -> None:
    first, second = m.choose(true=True, false=False), m.choose(then_true=True, then_false=False)

    def choice(if_true: str, if_false: str) -> Tensor:
        inner, reference = m.subgraph()
        condition, (a, b) = inner.input([True], kind=BOOL), operands(inner, (5,))
        branches = [branch(inner, if_true, (5,)), branch(inner, if_false, (5,))]
        inner.operation([condition, *branches, a, b], results(inner, a, b, True))
        return reference

    conditions = [m.input([value], kind=BOOL) for value in (first, second)]
    a, b = operands(m, (5,))
    inputs = [conditions[0], choice("ADD", "SUB"), choice("SUB", "ADD"), conditions[1], a, b]
    m.operation(inputs, results(m, a, b, first == second))


@example(FLOAT32)
def branch_of_another_shape(m: Model) -> None:
    a, b = operands(m, (3,))
    branches = [branch(m, "ADD", (3,)), branch(m, "SUB", (4,))]
    m.operation([m.input([True], kind=BOOL), *branches, a, b], results(m, a, b, True))
    m.must_fail()
