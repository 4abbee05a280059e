# SPDX-License-Identifier: Apache-2.0
"""The float RNN and LSTM cells, and running one along a sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from generated_tests.generator import Activation, Array, Model, Tensor

BATCH, STEPS = 2, 3


def uniform(m: Model, *shape: int) -> Array:
    return m.random(shape, -1, 1)


def matrix(m: Model, rows: int, columns: int) -> Tensor:
    return m.weights(uniform(m, rows, columns) * 1.5 / np.sqrt(columns))


def times(x: Array | None, weights: Tensor | None) -> Array | float:
    return 0.0 if x is None or weights is None else x @ weights.values.T


def limit(x: Array, bound: float) -> Array:
    return np.clip(x, -bound, bound) if bound else x


class Cell(Protocol):
    def step(self, x: Array, aux: Array | None) -> Array:
        """Advances the state, and returns the output."""


class Rnn:
    def __init__(self, m: Model, size: int, units: int, act: Activation, aux_size: int = 0) -> None:
        self.activation = act
        self.weights, self.recurrent = matrix(m, units, size), matrix(m, units, units)
        self.aux_weights = matrix(m, units, aux_size) if aux_size else None
        self.bias = m.weights(uniform(m, units))
        initial = m.input(uniform(m, BATCH, units))
        self.state = initial.values
        self.operands = [self.weights, self.recurrent, self.bias, initial]

    def step(self, x: Array, aux: Array | None = None) -> Array:
        total = times(x, self.weights) + times(aux, self.aux_weights) + self.bias.values
        self.state = self.activation.apply(total + times(self.state, self.recurrent))
        return self.state


@dataclass(frozen=True)
class Form:
    """Which of an LSTM's optional parts are there."""

    cifg: bool = False
    peephole: bool = False
    projection: bool = False
    projection_bias: bool = False
    layer_norm: bool = False
    cell_clip: float = 0.0
    projection_clip: float = 0.0


FORMS = {
    "plain": Form(),
    "cifg": Form(cifg=True),
    "peephole": Form(peephole=True, cell_clip=0.5),
    "cifg_peephole": Form(cifg=True, peephole=True),
    "projection": Form(projection=True),
    "projection_clipped": Form(projection=True, projection_bias=True, projection_clip=0.25),
    "layer_norm": Form(layer_norm=True),
    "cifg_layer_norm": Form(cifg=True, layer_norm=True, projection=True, projection_bias=True),
    "everything": Form(False, True, True, True, True, 0.75, 0.5),
}


def choose_lstm_activation(m: Model) -> Activation:
    return m.choose(**{a.name.lower(): a for a in Activation if a is not Activation.RELU1})


class Lstm:
    """Lists of four are for the input, forget, cell and output gates, in that order."""

    def __init__(
        self, m: Model, size: int, units: int, form: Form, act: Activation, aux_size: int = 0
    ) -> None:
        self.form, self.activation = form, act
        width = units - 2 if form.projection else units
        gates = [not form.cifg, True, True, True]

        def matrices(columns: int) -> list[Tensor | None]:
            return [matrix(m, units, columns) if on and columns else None for on in gates]

        def vectors(wanted: Sequence[bool]) -> list[Tensor | None]:
            present = [on and want for on, want in zip(gates, wanted, strict=True)]
            return [m.weights(uniform(m, units)) if on else None for on in present]

        self.weights, self.recurrent = matrices(size), matrices(width)
        self.aux_weights = matrices(aux_size)
        self.peepholes = vectors([form.peephole, form.peephole, False, form.peephole])
        self.biases, self.norms = vectors([True] * 4), vectors([form.layer_norm] * 4)
        self.projection = matrix(m, width, units) if form.projection else None
        self.projection_bias = m.weights(uniform(m, width) / 4) if form.projection_bias else None
        self.initial = [m.input(uniform(m, BATCH, width)), m.input(uniform(m, BATCH, units))]
        self.output, self.cell = (state.values for state in self.initial)

    @property
    def operands(self) -> list[Tensor | None]:
        """The 17 weights and biases that every LSTM operation lists in this order."""
        peepholes = [self.peepholes[gate] for gate in (0, 1, 3)]
        projection = [self.projection, self.projection_bias]
        return [*self.weights, *self.recurrent, *peepholes, *self.biases, *projection]

    @property
    def parameters(self) -> list[float]:
        return [self.activation, self.form.cell_clip, self.form.projection_clip]

    def step(self, x: Array, aux: Array | None = None) -> Array:
        def gate(index: int, activation: Activation = Activation.SIGMOID) -> Array:
            total = np.asarray(times(x, self.weights[index]) + times(aux, self.aux_weights[index]))
            total = total + times(self.output, self.recurrent[index])
            if peephole := self.peepholes[index]:
                total = total + peephole.values * self.cell
            if norm := self.norms[index]:
                centred = total - total.mean(1, keepdims=True)
                total = centred / total.std(1, keepdims=True) * norm.values
            bias = self.biases[index]
            return activation.apply(total + (bias.values if bias else 0))

        forget = gate(1)
        input_gate = 1 - forget if self.form.cifg else gate(0)
        self.cell = limit(
            forget * self.cell + input_gate * gate(2, self.activation), self.form.cell_clip
        )
        hidden = gate(3) * self.activation.apply(self.cell)
        if self.projection:
            bias = self.projection_bias.values if self.projection_bias else 0
            hidden = limit(hidden @ self.projection.values.T + bias, self.form.projection_clip)
        self.output = hidden
        return self.output


@dataclass(frozen=True)
class Timeline:
    """The order of a sequence's time and batch axes."""

    time_major: bool

    @staticmethod
    def choose(m: Model) -> "Timeline":
        return Timeline(m.choose(time_major=True, batch_major=False))

    def input(self, m: Model, size: int) -> Tensor:
        return m.input(uniform(m, *((STEPS, BATCH) if self.time_major else (BATCH, STEPS)), size))

    def run(
        self, cell: Cell, x: Tensor, aux: Tensor | None = None, backward: bool = False
    ) -> Array:
        axis = 0 if self.time_major else 1
        outputs = {
            t: cell.step(x.values.take(t, axis), aux.values.take(t, axis) if aux else None)
            for t in (reversed(range(STEPS)) if backward else range(STEPS))
        }
        return np.stack([outputs[t] for t in range(STEPS)], axis)


@dataclass(frozen=True)
class Linking:
    """A bidirectional layer's auxiliary input.

    Both cells read it through auxiliary weights or, if `parallel`, it replaces the backward cell's
    input.
    """

    aux_size: int = 0
    parallel: bool = False

    @staticmethod
    def choose(m: Model, size: int) -> "Linking":
        return m.choose(unlinked=Linking(), cross=Linking(size), parallel=Linking(size, True))

    @property
    def weight_columns(self) -> int:
        return 0 if self.parallel else self.aux_size

    def run(
        self, m: Model, time: Timeline, cells: Sequence[Cell], x: Tensor, merge: bool
    ) -> tuple[Tensor | None, list[Tensor]]:
        """Returns the auxiliary input, and the output sequences."""
        aux = time.input(m, self.aux_size) if self.aux_size else None
        forward = time.run(cells[0], x, aux)
        backward = time.run(cells[1], aux if aux and self.parallel else x, aux, backward=True)
        results = [np.concatenate([forward, backward], 2)] if merge else [forward, backward]
        return aux, [m.output(result) for result in results]
