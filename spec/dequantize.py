# SPDX-License-Identifier: Apache-2.0
"""DEQUANTIZE: (x - zero point) * scale."""

from generated_tests.generator import FLOAT16, FLOAT32, QUANT8, SYMMETRIC8, Model, example
from spec.families.shapes import EMPTY, UP_TO_RANK_4


@example(*QUANT8, SYMMETRIC8)
def elements(m: Model) -> None:
    target = m.choose(to_float32=FLOAT32, to_float16=FLOAT16)
    x = m.input(m.choose(**UP_TO_RANK_4, **({} if m.type.symmetric else EMPTY)))
    m.operation([x], [m.output(x.values, kind=target)])


@example(FLOAT32, FLOAT16)
def per_channel(m: Model) -> None:
    x = m.per_channel(m.random((2, 3, 4, 17), -3, 3), m.axis(4, negative=False), constant=False)
    m.operation([x], [m.output(x.values)])
