# SPDX-License-Identifier: Apache-2.0
"""What a spec imports. docs/conformance.md describes how to write one."""

from .graph import Tensor
from .model import Activation, Model, Operand
from .types import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOATS,
    INT8,
    INT16,
    INT32,
    NUMBERS,
    PER_CHANNEL,
    QUANT8,
    REALS,
    SYMMETRIC8,
    UINT8,
    UINT16,
    Array,
    Quant,
    Shape,
    Type,
)
from .variations import Example, example

__all__ = [
    "BOOL",
    "FLOAT16",
    "FLOAT32",
    "FLOATS",
    "INT8",
    "INT16",
    "INT32",
    "NUMBERS",
    "PER_CHANNEL",
    "QUANT8",
    "REALS",
    "SYMMETRIC8",
    "UINT8",
    "UINT16",
    "Activation",
    "Array",
    "Example",
    "Model",
    "Operand",
    "Quant",
    "Shape",
    "Tensor",
    "Type",
    "example",
]
