# SPDX-License-Identifier: Apache-2.0
"""RNN: one step of activation(x * weights' + state * recurrent weights' + bias)."""

from generated_tests.generator import FLOATS, Model, example
from spec.families.recurrent import BATCH, Rnn


@example(*FLOATS)
def step(m: Model) -> None:
    size, units = m.choose(small=(3, 4), wide=(35, 17))
    x, cell = m.input(m.random((BATCH, size), -8, 8)), Rnn(m, size, units, m.activation())
    state = cell.step(x.values)
    m.operation([x, *cell.operands, cell.activation], [m.output(state), m.output(state)])
