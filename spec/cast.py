# SPDX-License-Identifier: Apache-2.0
"""CAST: the same numbers in another type. Scale and zero point play no part."""

import numpy as np

from generated_tests.generator import (
    BOOL,
    FLOAT16,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    SYMMETRIC8,
    UINT8,
    UINT16,
    Model,
    Quant,
    example,
)

CODES = Quant(1.0)


@example(FLOAT32, FLOAT16, INT32, UINT8)
def convert(m: Model) -> None:
    target = m.choose(to_float32=FLOAT32, to_float16=FLOAT16, to_int32=INT32, to_uint8=UINT8)
    shape = m.choose(vector=(67,), rank5=(2, 1, 3, 2, 5))
    x = m.input(m.random(shape, -50, 300), CODES)
    # Integers drop the fraction, and uint8 saturates.
    m.operation([x], [m.exact(x.values if target.is_float else np.trunc(x.values), CODES, target)])


@example(UINT8)
def ignores_quantization(m: Model) -> None:
    x = m.input((3, 17))
    m.operation([x], [m.exact(x.stored, kind=m.choose(to_float32=FLOAT32, to_int32=INT32))])


@example(BOOL, INT8, SYMMETRIC8, INT16, UINT16)
def to_same_type(m: Model) -> None:
    x = m.input((3, 17))
    m.operation([x], [m.exact(x.values, x.quant)])
