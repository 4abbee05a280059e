# SPDX-License-Identifier: Apache-2.0
"""WHILE: a body model, repeated for as long as a condition model gives true."""

import numpy as np

from generated_tests.generator import (
    BOOL,
    INT8,
    INT32,
    NUMBERS,
    Activation,
    Model,
    Quant,
    Shape,
    Tensor,
    example,
)

WHOLE = Quant(1.0, 100)


def variables(m: Model, shape: Shape, count: int) -> list[Tensor]:
    """Two terms and a counter, which the body updates, and the limit, which it only reads."""
    terms = [m.input(m.rng.integers(-3, 4, shape), WHOLE) for _ in range(2)]
    return [*terms, m.input([0], kind=INT32), m.input([count], kind=INT32)]


def fibonacci(m: Model, shape: Shape, count: int, increment: int, outputs: int) -> None:
    """while i < count: a, b, i = b, a + b, i + increment"""
    test, condition = m.subgraph()
    *_, i, end = variables(test, shape, count)
    test.operation([i, end], [test.exact([True], kind=BOOL)], "LESS")

    step, body = m.subgraph()
    a, b, i, _ = variables(step, shape, count)
    step.operation([b, list(shape)], [step.output(b.values, WHOLE)], "RESHAPE")
    step.operation([a, b, Activation.NONE], [step.output(b.values, WHOLE)], "ADD")
    step.operation([i, [increment], Activation.NONE], [step.exact([0], kind=INT32)], "ADD")

    initial = variables(m, shape, count)
    first, second = initial[0].values, initial[1].values
    for _ in range(count):
        first, second = second, first + second
    final = [(first, m.type), (second, m.type), (np.array([count]), INT32)]
    results = [m.output(values, WHOLE, kind) for values, kind in final[:outputs]]
    m.operation([condition, body, *initial], results)


@example(*NUMBERS)
def iterations(m: Model) -> None:
    count = m.choose(never=0, once=1, twice=2, five_times=5)
    outputs = m.choose(with_hidden_state=1, all_returned=3)
    fibonacci(m, m.choose(single=(1,), matrix=(2, 17)), count, 1, outputs)


@example(INT8)
def endless(m: Model) -> None:
    fibonacci(m, (1,), count=1, increment=0, outputs=1)
    m.must_time_out()
