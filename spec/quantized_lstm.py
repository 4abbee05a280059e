# SPDX-License-Identifier: Apache-2.0
"""QUANTIZED_LSTM: one step of an LSTM cell in int8, with a 16-bit cell state."""

import numpy as np

from generated_tests.generator import (
    INT8,
    INT16,
    INT32,
    SYMMETRIC8,
    Activation,
    Array,
    Model,
    Operand,
    Quant,
    Shape,
    Tensor,
    Type,
    example,
)
from spec.families.recurrent import FORMS, limit, uniform

INPUT, OUTPUT, CELL = Quant(1 / 100, 139), Quant(1 / 128, 128), Quant(2.0**-9)
WEIGHTS, VECTORS = Quant(1 / 128), Quant(2.0**-14)
GATE_SCALE = 2.0**-12
SIZE, UNITS = 5, 8


def on_grid(values: Array, scale: float) -> Array:
    return np.asarray(np.rint(values / scale) * scale)


@example(INT8)
def forms(m: Model) -> None:
    """Computes in float64, and rounds the cell state and hidden state as the kernel does."""
    form = m.choose(**FORMS)
    batch = m.choose(one_row=1, three_rows=3)
    width = UNITS - 2 if form.projection else UNITS
    gates = [g for g in range(4) if g or not form.cifg]  # Input, forget, cell, output.

    def dense(rows: int, columns: int) -> Tensor:
        return m.weights(uniform(m, rows, columns) / 2, WEIGHTS, SYMMETRIC8)

    def vectors(wanted: bool, among: list[int]) -> dict[int, Tensor]:
        return {g: m.weights(uniform(m, UNITS), VECTORS, INT16) for g in among if wanted}

    x, previous = m.input(uniform(m, batch, SIZE), INPUT), m.input(uniform(m, batch, width), OUTPUT)
    cell = m.input(uniform(m, batch, UNITS), CELL, INT16)
    weights, recurrent = ({g: dense(UNITS, size) for g in gates} for size in (SIZE, width))
    peepholes = vectors(form.peephole, [g for g in gates if g != 2])
    norms = vectors(form.layer_norm, gates)
    # After layer normalization, a bias counts in 1024ths of the normalization weights' scale.
    bias_scale = VECTORS.scale / 1024 if form.layer_norm else x.scale * WEIGHTS.scale
    biases = {g: m.bias(UNITS, bias_scale) for g in gates}
    projection = dense(width, UNITS) if form.projection else None
    offset = m.bias(width, WEIGHTS.scale * OUTPUT.scale) if form.projection_bias else None

    def gate(g: int, state: Array, activation: Activation = Activation.SIGMOID) -> Array:
        total = x.values @ weights[g].values.T + previous.values @ recurrent[g].values.T
        if g in peepholes:
            total += peepholes[g].values * state
        if g in norms:
            normal = (total - total.mean(1, keepdims=True)) / total.std(1, keepdims=True)
            total = normal * norms[g].values
        return activation.apply(total + biases[g].values)

    forget = gate(1, cell.values)
    input_gate = 1 - forget if form.cifg else gate(0, cell.values)
    update = input_gate * gate(2, cell.values, Activation.TANH)
    state = on_grid(forget * cell.values, CELL.scale) + on_grid(update, CELL.scale)
    state = limit(state, form.cell_clip)
    result = on_grid(gate(3, state) * np.tanh(state), OUTPUT.scale)
    if projection:
        result = result @ projection.values.T + (offset.values if offset else 0)
        result = limit(result, form.projection_clip)

    def listed(tensors: dict[int, Tensor], kind: Type, order: Shape = (0, 1, 2, 3)) -> list[Tensor]:
        return [tensors.get(g) or m.omitted(kind) for g in order]

    inputs: list[Operand] = [x, *listed(weights, SYMMETRIC8), *listed(recurrent, SYMMETRIC8)]
    inputs += [*listed(peepholes, INT16, (0, 1, 3)), *listed(biases, INT32)]
    inputs += [projection or m.omitted(SYMMETRIC8), offset or m.omitted(INT32), previous, cell]
    inputs += [*listed(norms, INT16), form.cell_clip, form.projection_clip]
    inputs += [*[GATE_SCALE] * 4, 0, OUTPUT.scale]
    m.operation(
        inputs, [m.output(result, OUTPUT), m.output(state, CELL, INT16), m.output(result, OUTPUT)]
    )
