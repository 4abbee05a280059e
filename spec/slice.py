# SPDX-License-Identifier: Apache-2.0
"""SLICE: a box cut out of a tensor. A size of -1 reaches to the end."""

from generated_tests.generator import FLOAT32, NUMBERS, Model, example


@example(*NUMBERS)
def boxes(m: Model) -> None:
    shape, begin, size = m.choose(
        vector=((35,), [3], [17]),
        whole=((2, 3), [0, 0], [2, 3]),
        to_the_end=((3, 4, 5), [1, 0, 2], [-1, 2, -1]),
        crop=((1, 4, 4, 17), [0, 1, 2, 0], [1, 2, 2, 17]),
        rank5=((2, 3, 2, 3, 4), [1, 1, 0, 0, 1], [1, 2, 2, 2, 3]),
        nothing=((3, 4), [1, 1], [0, 2]),
        of_nothing=((0, 4), [0, 1], [0, 2]),
    )
    x = m.input(shape)
    box = tuple(slice(b, None if s < 0 else b + s) for b, s in zip(begin, size, strict=True))
    m.operation([x, begin, size], [m.exact(x.values[box], x.quant)])


@example(FLOAT32)
def beyond_the_end(m: Model) -> None:
    m.operation([m.input((4,)), [2], [3]], [m.scratch((3,))])
    m.must_fail()
