# SPDX-License-Identifier: Apache-2.0
"""QUANTIZED_16BIT_LSTM: one step of a plain LSTM cell in uint8, with a 16-bit cell state."""

import numpy as np

from generated_tests.generator import INT16, UINT8, Activation, Model, Quant, example
from spec.families.recurrent import uniform

SIGNAL, WEIGHTS, CELL = Quant(1 / 128, 128), Quant(1 / 256, 117), Quant(2.0**-11)


@example(UINT8)
def step(m: Model) -> None:
    batch, size, units = m.choose(single=(1, 1, 1), small=(2, 3, 4), wide=(3, 35, 17))
    x = m.input(uniform(m, batch, size), SIGNAL)
    cell, previous = m.input((batch, units), CELL, INT16), m.input(uniform(m, batch, units), SIGNAL)
    weights = [m.weights(uniform(m, units, size) / 2, WEIGHTS) for _ in range(4)]
    recurrent = [m.weights(uniform(m, units, units) / 2, WEIGHTS) for _ in range(4)]
    biases = [m.bias(units, SIGNAL.scale * WEIGHTS.scale) for _ in range(4)]

    # Android concatenates [input, previous output] but [recurrent weights, input weights], and its
    # clients rely on that.
    signals = np.hstack([x.values, previous.values])
    input_gate, forget, update, output_gate = (
        signals @ np.hstack([r.values, w.values]).T + b.values
        for w, r, b in zip(weights, recurrent, biases, strict=True)
    )
    sigmoid = Activation.SIGMOID.apply
    # Each of the two terms is rounded to the cell's precision before they are added.
    terms = np.array([sigmoid(forget) * cell.values, sigmoid(input_gate) * np.tanh(update)])
    state = np.rint(terms / CELL.scale).sum(0) * CELL.scale
    outputs = [
        m.output(state, CELL, INT16),
        m.output(sigmoid(output_gate) * np.tanh(state), SIGNAL),
    ]
    m.operation([x, *weights, *recurrent, *biases, cell, previous], outputs)
