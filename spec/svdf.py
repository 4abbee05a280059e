# SPDX-License-Identifier: Apache-2.0
"""SVDF: filters over the features, then over a memory of their results, summed by rank."""

import numpy as np

from generated_tests.generator import FLOATS, Model, example
from spec.families.recurrent import BATCH, matrix


@example(*FLOATS)
def step(m: Model) -> None:
    rank, units, length = m.choose(rank1=(1, 17, 4), rank3=(3, 4, 5))
    filters = rank * units
    x, state = m.input((BATCH, 6)), m.input((BATCH, filters * length))
    features, times = matrix(m, filters, 6), matrix(m, filters, length)
    bias = m.weights((units,)) if m.choose(biased=True, unbiased=False) else None
    activation = m.activation()

    # The last place in each filter's memory takes the new result, and is cleared by the shift.
    memory = state.values.reshape(BATCH, filters, length).copy()
    memory[..., -1] = x.values @ features.values.T
    total = (memory * times.values).reshape(BATCH, units, -1).sum(2) + (bias.values if bias else 0)
    shifted = np.pad(memory[..., 1:], [(0, 0), (0, 0), (0, 1)]).reshape(BATCH, -1)
    outputs = [m.output(shifted), m.output(total, activation=activation)]
    m.operation([x, features, times, bias, state, rank, activation], outputs)
