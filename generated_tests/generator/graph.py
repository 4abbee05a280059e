# SPDX-License-Identifier: Apache-2.0
"""A test model as data. The enumerations carry the names of those in models.fbs."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from .types import Array, Quant, Shape, Type


class Role(StrEnum):
    TEMPORARY = "Temporary"
    INPUT = "Input"
    OMITTED_INPUT = "OmittedInput"
    OUTPUT = "Output"
    CONSTANT = "Constant"
    MEMORY_CONSTANT = "MemoryConstant"
    OMITTED_CONSTANT = "OmittedConstant"
    SUBGRAPH = "Subgraph"


class Check(StrEnum):
    ELEMENTS = "Elements"
    FREQUENCIES = "Frequencies"
    SHAPE_ONLY = "ShapeOnly"


class Outcome(StrEnum):
    SUCCESS = "Success"
    REFUSAL = "Refusal"
    LOOP_TIMEOUT = "LoopTimeout"


@dataclass(eq=False)
class Tensor:
    """An operand. A scalar has no dimensions."""

    code: str
    role: Role
    stored: Array  # What the library reads, or must write.
    values: Array  # The real numbers that `stored` stands for. An image's are always NHWC.
    quant: Quant | None = None
    zero_point: int = 0
    channel_scales: tuple[float, ...] = ()
    channel_dimension: int = 0
    subgraph: Graph | None = None
    check: Check = Check.ELEMENTS
    tolerance: tuple[float, float] = (0.0, 0.0)
    probabilities: tuple[float, ...] = ()

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape)

    @property
    def scale(self) -> float:
        return self.quant.scale if self.quant else 0.0


class Operation(NamedTuple):
    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]


@dataclass
class Graph:
    tensors: list[Tensor] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)


def encode(values: Array, kind: Type, quant: Quant | None, role: Role) -> Tensor:
    """Rounds `values` to what a type can hold. Only quantized types look at `quant`."""
    if not kind.quantized:
        # A relaxed model may round its inputs to float16, which must not change the answer.
        rounded = values.astype("<f2") if kind.relaxed and role != Role.OUTPUT else values
        stored = rounded.astype(kind.dtype)
        return Tensor(kind.code, role, stored, stored.astype(np.float64))
    quant = quant or kind.fit(values)
    quant = Quant(float(np.float32(quant.scale)), quant.zero)
    zero_point = kind.zero_point(quant)
    codes = np.clip(np.rint(values / quant.scale) + zero_point, *kind.limits)
    real = (codes - zero_point) * quant.scale
    return Tensor(kind.code, role, codes.astype(kind.dtype), real, quant, zero_point)


def encode_scalar(value: float, code: str, role: Role = Role.CONSTANT) -> Tensor:
    stored = np.array(
        value, {"BOOL": "?", "INT32": "<i4", "FLOAT32": "<f4", "FLOAT16": "<f2"}[code]
    )
    if stored.item() != value:
        raise ValueError(f"{code} cannot hold the parameter {value} exactly")
    return Tensor(code, role, stored, stored)
