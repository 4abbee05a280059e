# SPDX-License-Identifier: Apache-2.0
"""The data types that an example is repeated in, and their quantization."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


class Quant(NamedTuple):
    """`zero` counts up from a type's lowest code, so that one value serves uint8 and int8."""

    scale: float
    zero: int = 0


@dataclass(frozen=True)
class Type:
    label: str
    code: str  # The OperandCode, without its prefix.
    dtype: str
    quantized: bool = False
    symmetric: bool = False
    relaxed: bool = False
    per_channel: bool = False  # Filters have a scale for each output channel.

    @property
    def is_float(self) -> bool:
        return np.dtype(self.dtype).kind == "f"

    @property
    def limits(self) -> tuple[int, int]:
        info = np.iinfo(self.dtype)
        return int(info.min), int(info.max)

    @property
    def tolerance(self) -> tuple[float, float]:
        """The absolute and relative tolerance. As in Android's CTS, but int32 must be exact."""
        if self.relaxed or self is FLOAT16:
            return 5 * 2.0**-10, 5 * 2.0**-10
        if self.is_float:
            return 1e-5, 5 * 2.0**-23
        return float(self.quantized), 0.0

    def fit(self, values: Array) -> Quant:
        """A quantization a little narrower than `values`, so that their extremes saturate."""
        low, high = 0.95 * values.min(initial=-0.5), 0.95 * values.max(initial=0.5)
        lowest, highest = self.limits
        if self.symmetric:
            return Quant(max(-low, high) / highest)
        scale = (high - low) / (highest - lowest)
        return Quant(scale, round(-low / scale))

    def zero_point(self, quant: Quant) -> int:
        return 0 if self.symmetric else self.limits[0] + quant.zero


FLOAT32 = Type("float32", "TENSOR_FLOAT32", "<f4")
RELAXED = replace(FLOAT32, label="relaxed", relaxed=True)
FLOAT16 = Type("float16", "TENSOR_FLOAT16", "<f2")
INT32 = Type("int32", "TENSOR_INT32", "<i4")
BOOL = Type("bool", "TENSOR_BOOL8", "?")
UINT8 = Type("uint8", "TENSOR_QUANT8_ASYMM", "u1", quantized=True)
INT8 = Type("int8", "TENSOR_QUANT8_ASYMM_SIGNED", "i1", quantized=True)
UINT16 = Type("uint16", "TENSOR_QUANT16_ASYMM", "<u2", quantized=True)
INT16 = Type("int16", "TENSOR_QUANT16_SYMM", "<i2", quantized=True, symmetric=True)
SYMMETRIC8 = Type("symmetric8", "TENSOR_QUANT8_SYMM", "i1", quantized=True, symmetric=True)

FLOATS = (FLOAT32, RELAXED, FLOAT16)
QUANT8 = (UINT8, INT8)
REALS = FLOATS + QUANT8
NUMBERS = (*REALS, INT32)
PER_CHANNEL = tuple(replace(t, label=f"{t.label}_per_channel", per_channel=True) for t in QUANT8)
