# SPDX-License-Identifier: Apache-2.0
"""Operations that reduce a tensor along some of its axes."""

from collections.abc import Callable

from generated_tests.generator import (
    INT32,
    NUMBERS,
    Array,
    Example,
    Model,
    Quant,
    Shape,
    Type,
    example,
)

AXES: dict[str, tuple[Shape, list[int]]] = {
    "vector": ((19,), [0]),
    "rows": ((3, 35), [1]),
    "columns": ((5, 17), [-2]),
    "many_columns": ((3, 131), [0]),
    "spatial": ((2, 3, 4, 17), [1, 2]),
    "last_two": ((2, 5, 3, 3), [3, 2]),
    "apart": ((3, 2, 4, 2), [0, -2]),
    "repeated": ((4, 3, 2), [1, 0, -3, -3]),
    "all": ((2, 3, 2, 2), [0, 1, 2, 3]),
}


def reduce(
    formula: Callable[..., Array],
    types: tuple[Type, ...],
    values: Callable[[Model, Shape], Shape | Array] = lambda _, shape: shape,
    flag: Callable[[bool], int] = bool,
) -> list[Example]:
    """`formula` takes NumPy's `axis` and `keepdims`. `flag` is the type of keep_dims."""

    @example(*types)
    def axes(m: Model) -> None:
        shape, listed = m.choose(**AXES)
        keep = m.choose(drop_dims=False, keep_dims=True)
        x = m.input(values(m, shape))
        result = formula(x.values, axis=tuple({a % len(shape) for a in listed}), keepdims=keep)
        m.operation([x, listed, flag(keep)], [m.output(result, x.quant)])

    @example(*types)
    def axis_out_of_range(m: Model) -> None:
        x = m.input((2, 3))
        m.operation([x, [2], flag(True)], [m.output(x.values, x.quant)])
        m.must_fail()

    return [axes, axis_out_of_range]


def arg_extreme(formula: Callable[[Array, int], Array]) -> list[Example]:
    @example(*NUMBERS)
    def axes(m: Model) -> None:
        x = m.input(m.choose(vector=(67,), rank4=(2, 3, 4, 17)))
        axis = m.axis(len(x.shape))
        m.operation([x, axis], [m.exact(formula(x.values, axis), kind=INT32)])

    @example(*NUMBERS)
    def first_of_equals(m: Model) -> None:
        x = m.input(m.rng.integers(-1, 2, (2, 1, 2, 9, 35)), Quant(0.5, 100))
        axis = m.choose(inner=4, outer=3)
        m.operation([x, axis], [m.exact(formula(x.values, axis), kind=INT32)])

    return [axes, first_of_equals]
