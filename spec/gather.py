# SPDX-License-Identifier: Apache-2.0
"""GATHER: the slices along an axis that a tensor of indices names."""

from generated_tests.generator import FLOAT32, INT32, NUMBERS, Model, example


@example(*NUMBERS)
def axes(m: Model) -> None:
    x = m.input(m.choose(vector=(17,), rank3=(3, 4, 5)))
    axis = m.axis(len(x.shape))
    indices = m.rng.integers(0, x.shape[axis], m.choose(list=(6,), grid=(2, 3)))
    y = m.exact(x.values.take(indices, axis), x.quant)
    m.operation([x, axis, m.weights(indices, kind=INT32)], [y])


@example(FLOAT32)
def index_out_of_range(m: Model) -> None:
    indices = m.input(m.choose(past_the_end=[0, 3], far_below=[-100, 0]), kind=INT32)
    m.operation([m.input((3,)), 0, indices], [m.scratch((2,))])
    m.must_fail()
