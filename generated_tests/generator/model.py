# SPDX-License-Identifier: Apache-2.0
"""The builder that an example describes its model with."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .graph import Check, Graph, Operation, Outcome, Role, Tensor, encode, encode_scalar
from .types import BOOL, FLOAT16, INT32, Array, Quant, Shape, Type

T = TypeVar("T")

# Numbers become constant scalars, lists constant int32 tensors, and None an omitted tensor.
Operand = Tensor | bool | int | float | Sequence[int] | Sequence[Sequence[int]] | None


class Activation(IntEnum):
    """The FuseCode values, and the two more that the LSTM operations take."""

    NONE = 0
    RELU = 1
    RELU1 = 2
    RELU6 = 3
    TANH = 4
    SIGMOID = 6

    def apply(self, x: Array) -> Array:
        if self is Activation.TANH:
            return np.asarray(np.tanh(x))
        if self is Activation.SIGMOID:
            return np.asarray(1 / (1 + np.exp(-x)))
        return np.asarray(np.clip(x, *[(-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6)][self]))


class Choices:
    """One path through an example's `choose` calls. Past `path`, it takes the first options."""

    def __init__(self, path: list[int]) -> None:
        self._path = path
        self._taken: list[tuple[int, int]] = []
        self.labels: list[str] = []

    def take(self, options: dict[str, T]) -> T:
        depth = len(self._taken)
        index = self._path[depth] if depth < len(self._path) else 0
        self._taken.append((index, len(options)))
        self.labels.append(list(options)[index])
        return options[self.labels[-1]]

    @property
    def path(self) -> list[int]:
        return [index for index, _ in self._taken]

    def following(self) -> Choices | None:
        """The next path in depth-first order, or None after the last."""
        for depth, (index, count) in reversed(list(enumerate(self._taken))):
            if index + 1 < count:
                return Choices([*self.path[:depth], index + 1])
        return None


class Model:
    """One variation of an example, in the data type `type`."""

    def __init__(self, name: str, kind: Type, choices: Choices, rng: np.random.Generator) -> None:
        self.type = kind
        self.rng = rng
        self.graph = Graph()
        self.outcome = Outcome.SUCCESS
        self._name = name
        self._choices = choices

    # Variations: the example runs once for every combination of the answers.

    def choose(self, **options: T) -> T:
        return self._choices.take(options)

    def activation(self) -> Activation:
        """Each fused activation that the data type allows."""
        fused = [Activation.NONE] if self.type is INT32 else list(Activation)[:4]
        return self.choose(**{a.name.lower() if a else "linear": a for a in fused})

    def axis(self, rank: int, negative: bool = True) -> int:
        axes = range(-rank if negative else 0, rank)
        return self.choose(**{f"axis{axis}": axis for axis in axes})

    def layout(self, *images: Tensor, optional: bool = False) -> list[bool]:
        """Stores `images` as NHWC and as NCHW. Returns the layout operand, unless left out."""
        flag = self.choose(nhwc=[] if optional else [False], nchw=[True])
        if flag == [True]:
            for image in images:
                self._store_as_nchw(image)
        return flag

    # Operands. A shape in place of values stands for random ones.

    def random(self, shape: Shape, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, shape)

    def input(
        self, data: Shape | ArrayLike, quant: Quant | None = None, kind: Type | None = None
    ) -> Tensor:
        """An input. NNAPI has no empty ones, so an empty shape gives the result of a SLICE."""
        kind = kind or self.type
        if isinstance(data, tuple) and 0 in data:
            whole = self.input(tuple(max(size, 1) for size in data), quant, kind)
            empty = self.output(np.zeros(data), whole.quant, kind)
            self.operation([whole, [0] * len(data), list(data)], [empty], "SLICE")
            return empty
        return self._add(encode(self._values(data, kind), kind, quant, Role.INPUT))

    def weights(
        self, data: Shape | ArrayLike, quant: Quant | None = None, kind: Type | None = None
    ) -> Tensor:
        kind = kind or self.type
        return self._add(encode(self._values(data, kind), kind, quant, Role.CONSTANT))

    def per_channel(self, values: Array, axis: int, constant: bool = True) -> Tensor:
        """Weights with a different scale for each index along `axis`."""
        others = tuple(i for i in range(values.ndim) if i != axis)
        peaks = np.abs(values).max(axis=others, keepdims=True)
        stored = np.rint(values / peaks * 127).astype("i1")
        scales = (peaks / 127 * self.random(peaks.shape, 0.5, 1.25)).astype("<f4")
        real = stored * scales.astype(np.float64)
        role = Role.CONSTANT if constant else Role.INPUT
        tensor = Tensor("TENSOR_QUANT8_SYMM_PER_CHANNEL", role, stored, real)
        tensor.channel_scales, tensor.channel_dimension = tuple(scales.ravel().tolist()), axis
        return self._add(tensor)

    def bias(self, count: int, scale: float | Array) -> Tensor:
        """A random bias. A quantized model's is int32 in units of `scale`, one or per channel."""
        values = self.random((count,), -1, 1)
        if not self.type.quantized:
            return self.weights(values)
        stored = np.rint(values / scale).astype("<i4")
        declared = Quant(float(np.float32(scale)) if isinstance(scale, float) else 0.0)
        return self._add(Tensor(INT32.code, Role.CONSTANT, stored, stored * scale, declared))

    def omitted(self, kind: Type | None = None) -> Tensor:
        return self._add(encode(np.zeros(0), kind or self.type, None, Role.OMITTED_CONSTANT))

    def output(
        self,
        values: ArrayLike,
        quant: Quant | None = None,
        kind: Type | None = None,
        activation: Activation = Activation.NONE,
    ) -> Tensor:
        """A result, expected within its type's tolerance. NNAPI gives rank 0 the shape [1]."""
        kind = kind or self.type
        real = np.atleast_1d(np.asarray(values, np.float64))
        if kind.quantized and quant is None:
            # Fitted before the activation, or saturation would hide a library's failure to clamp.
            quant = kind.fit(real)
        tensor = encode(activation.apply(real), kind, quant, Role.OUTPUT)
        tensor.tolerance = kind.tolerance
        return self._add(tensor)

    def exact(
        self, values: ArrayLike, quant: Quant | None = None, kind: Type | None = None
    ) -> Tensor:
        """A result that involves no rounding, and so must match exactly."""
        tensor = self.output(values, quant, kind)
        tensor.tolerance = (0.0, 0.0)
        return tensor

    def scalar_output(self, value: int) -> Tensor:
        return self._add(encode_scalar(value, "INT32", Role.OUTPUT))

    def scratch(self, shape: Shape) -> Tensor:
        """A result whose contents are not defined."""
        tensor = self.output(np.zeros(shape))
        tensor.check = Check.SHAPE_ONLY
        return tensor

    def samples(self, probabilities: Array, count: int) -> Tensor:
        """A result with `count` draws from each row, judged to five standard deviations."""
        tensor = self.output(np.zeros((len(probabilities), count)), kind=INT32)
        tensor.check, tensor.tolerance = Check.FREQUENCIES, (5 * 0.5 / count**0.5, 0.0)
        tensor.probabilities = tuple(probabilities.ravel().tolist())
        return tensor

    def subgraph(self) -> tuple[Model, Tensor]:
        """A builder for a referenced model, and the operand that refers to it."""
        inner = Model(self._name, self.type, self._choices, self.rng)
        nothing = np.zeros((), "u1")
        return inner, self._add(
            Tensor("MODEL", Role.SUBGRAPH, nothing, nothing, subgraph=inner.graph)
        )

    # The model.

    def operation(
        self, inputs: Sequence[Operand], outputs: Sequence[Tensor], name: str | None = None
    ) -> None:
        """Adds the spec's operation, or another. A result that it reads becomes a temporary."""
        operands = [self._operand(value) for value in inputs]
        for operand in operands:
            if operand.role == Role.OUTPUT:
                operand.role = Role.TEMPORARY
        self.graph.operations.append(Operation(name or self._name, operands, list(outputs)))

    def must_fail(self) -> None:
        self.outcome = Outcome.REFUSAL

    def must_time_out(self) -> None:
        self.outcome = Outcome.LOOP_TIMEOUT

    def _add(self, tensor: Tensor) -> Tensor:
        self.graph.tensors.append(tensor)
        return tensor

    def _values(self, data: Shape | ArrayLike, kind: Type) -> Array:
        if not isinstance(data, tuple):
            return np.asarray(data, np.float64)
        if kind is BOOL:
            return self.rng.integers(0, 2, data)
        if kind is INT32:
            return self.rng.integers(-100, 100, data)
        # An asymmetric range gives each quantized tensor a scale and a zero point of its own.
        return self.random(data, -self.rng.uniform(1, 4), self.rng.uniform(1, 4))

    def _operand(self, value: Operand) -> Tensor:
        if isinstance(value, Tensor):
            return value
        if value is None:
            return self.omitted()
        if isinstance(value, bool):
            return self._add(encode_scalar(value, "BOOL"))
        if isinstance(value, int):
            return self._add(encode_scalar(value, "INT32"))
        if isinstance(value, float):
            return self._add(encode_scalar(value, "FLOAT16" if self.type is FLOAT16 else "FLOAT32"))
        return self.weights(np.array(value), kind=INT32)

    def _store_as_nchw(self, image: Tensor) -> None:
        image.stored = image.stored.transpose(0, 3, 1, 2)
        for name, inputs, outputs in self.graph.operations:
            if name == "SLICE" and outputs == [image]:  # It makes an empty input.
                whole, _, size = inputs
                self._store_as_nchw(whole)
                size.stored = size.stored[[0, 3, 1, 2]]
