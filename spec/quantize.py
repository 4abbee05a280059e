# SPDX-License-Identifier: Apache-2.0
"""QUANTIZE: round(x / scale) + zero point, saturated."""

from generated_tests.generator import FLOATS, INT8, UINT8, Model, Quant, example
from spec.families.shapes import ANY_RANK, EMPTY


@example(*FLOATS)
def elements(m: Model) -> None:
    target = m.choose(to_uint8=UINT8, to_int8=INT8)
    shape = m.choose(**ANY_RANK, **EMPTY)
    quant = Quant(0.3, 100)
    # Values beyond both ends of the range, and never so near a tie that rounding is in doubt.
    lsbs = m.rng.integers(-120, 180, shape) + m.random(shape, -0.35, 0.35)
    x = m.input(shape if 0 in shape else lsbs * quant.scale)
    m.operation([x], [m.exact(x.values, quant, target)])
