# SPDX-License-Identifier: Apache-2.0
"""STRIDED_SLICE: Python's slices. Masks stand for omitted bounds and for single indices."""

import numpy as np

from generated_tests.generator import FLOAT32, REALS, Model, example


def mask(flags: list[bool]) -> int:
    return sum(flag << axis for axis, flag in enumerate(flags))


@example(*REALS)
def slices(m: Model) -> None:
    index: tuple[slice | int, ...]
    shape, index = m.choose(
        range=((35,), np.s_[2:19,]),
        negative_bounds=((9,), np.s_[-7:-2,]),
        beyond_the_ends=((5,), np.s_[-9:9,]),
        backward=((9,), np.s_[7:1:-2,]),
        reversed=((3, 17), np.s_[::-1, ::-1]),
        open_ends=((4, 5, 3), np.s_[:3, 2:, :]),
        subsample=((1, 5, 6, 17), np.s_[:, ::2, 1::3, :]),
        one_row=((3, 4, 5), np.s_[1, :, 1:4]),
        two_indices=((2, 3, 4, 5), np.s_[:, 2, ::-2, 0]),
        one_element=((3, 4), np.s_[2, 1]),
    )
    x = m.input(shape)
    spans = [slice(i, i + 1) if isinstance(i, int) else i for i in index]
    # A masked bound is given a value that would be wrong if it were used.
    begin = [1 if span.start is None else span.start for span in spans]
    end = [1 if span.stop is None else span.stop for span in spans]
    masks = [
        mask([span.start is None for span in spans]),
        mask([span.stop is None for span in spans]),
        mask([isinstance(i, int) for i in index]),
    ]
    strides = [span.step or 1 for span in spans]
    m.operation([x, begin, end, strides, *masks], [m.exact(x.values[index], x.quant)])


@example(FLOAT32)
def stride_of_zero(m: Model) -> None:
    m.operation([m.input((4,)), [0], [4], [0], 0, 0, 0], [m.scratch((4,))])
    m.must_fail()
