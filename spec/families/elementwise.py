# SPDX-License-Identifier: Apache-2.0
"""Operations that compute each element of the result from the same element of their inputs."""

from collections.abc import Callable

import numpy as np

from generated_tests.generator import (
    BOOL,
    INT32,
    NUMBERS,
    REALS,
    Activation,
    Array,
    Example,
    Model,
    Quant,
    Shape,
    Tensor,
    Type,
    example,
)

from .shapes import ANY_RANK, EMPTY, EMPTY_PAIR, PAIRS, PAIRS_UP_TO_RANK_4, UP_TO_RANK_4

Unary = Callable[[Array], Array]
Binary = Callable[[Array, Array], Array]


def unary(
    formula: Unary,
    types: tuple[Type, ...],
    domain: tuple[float, float] = (-8, 9),
    shapes: dict[str, Shape] = ANY_RANK,
    quant: Quant | None = None,
) -> list[Example]:
    """`quant` is the result's quantization, where the operation prescribes one."""

    @example(*types)
    def elements(m: Model) -> None:
        shape = m.choose(**shapes)
        x = m.input(shape if 0 in shape or m.type in (BOOL, INT32) else m.random(shape, *domain))
        m.operation([x], [m.output(formula(x.values), quant)])

    return [elements]


def clamp(low: float, high: float) -> list[Example]:
    @example(*REALS)
    def elements(m: Model) -> None:
        shape = m.choose(**UP_TO_RANK_4, **EMPTY)
        x = m.input(shape if 0 in shape else m.random(shape, -5, 9))
        m.operation([x], [m.output(np.clip(x.values, low, high), x.quant)])

    return [elements]


def binary(formula: Binary, types: tuple[Type, ...]) -> list[Example]:
    @example(*types)
    def broadcast(m: Model) -> None:
        left, right = m.choose(**PAIRS)
        a, b = m.input(left), m.choose(two_inputs=m.input, constant=m.weights)(right)
        m.operation([a, b], [m.output(formula(a.values, b.values))])

    return [broadcast]


def arithmetic(
    formula: Callable[[Model, Array, Array], Array],
    types: tuple[Type, ...] = NUMBERS,
    right_values: Callable[[Model, Shape], Shape | Array] = lambda _, shape: shape,
) -> list[Example]:
    """A binary operation with a fused activation."""

    def add(m: Model, a: Tensor, b: Tensor, activation: Activation = Activation.NONE) -> None:
        result = m.output(formula(m, a.values, b.values), activation=activation)
        m.operation([a, b, activation], [result])

    @example(*types)
    def broadcast(m: Model) -> None:
        left, right = m.choose(**PAIRS_UP_TO_RANK_4, **EMPTY_PAIR)
        make = m.choose(two_inputs=m.input, constant=m.weights)
        add(m, m.input(left), make(right_values(m, right)))

    @example(*types)
    def fused(m: Model) -> None:
        a = m.input(m.random((3, 35), -7, 8))
        add(m, a, m.input(right_values(m, a.shape)), m.activation())

    @example(*types)
    def chained(m: Model) -> None:
        """The right operand is a result, which a device may keep in registers."""
        a, b = m.input((3, 35)), m.input(right_values(m, (3, 35)))
        doubled = m.exact(2 * b.values, b.quant._replace(scale=2 * b.scale) if b.quant else None)
        m.operation([b, b, Activation.NONE], [doubled], "ADD")
        add(m, a, doubled)

    @example(*types)
    def incompatible_shapes(m: Model) -> None:
        a, b = m.input((2, 3)), m.input(right_values(m, (2, 4)))
        m.operation([a, b, Activation.NONE], [m.output(b.values)])
        m.must_fail()

    return [broadcast, fused, chained, incompatible_shapes]


def comparison(formula: Binary) -> list[Example]:
    @example(*NUMBERS, BOOL)
    def broadcast(m: Model) -> None:
        # Few distinct values, which both quantizations hold exactly, so that many are equal.
        low = 0 if m.type is BOOL else -2
        left, right = m.choose(**PAIRS)
        a = m.input(m.rng.integers(low, 2, left), Quant(0.5, 120))
        b = m.input(m.rng.integers(low, 2, right), Quant(0.125, 141))
        m.operation([a, b], [m.exact(formula(a.values, b.values), kind=BOOL)])

    return [broadcast]
