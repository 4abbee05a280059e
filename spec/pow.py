# SPDX-License-Identifier: Apache-2.0
"""POW: a base to the power of an exponent, with broadcasting."""

from generated_tests.generator import FLOATS, Model, example
from spec.families.shapes import PAIRS


@example(*FLOATS)
def broadcast(m: Model) -> None:
    left, right = m.choose(**PAIRS)
    base, exponent = m.input(m.random(left, 0.25, 4)), m.input(right)
    m.operation([base, exponent], [m.output(base.values**exponent.values)])


@example(*FLOATS)
def negative_base(m: Model) -> None:
    base, exponent = m.input([[-2.0], [-0.5]]), m.weights([-1, 0, 2, 3])
    m.operation([base, exponent], [m.output([[-0.5, 1, 4, -8], [-2, 1, 0.25, -0.125]])])
