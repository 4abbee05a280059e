# SPDX-License-Identifier: Apache-2.0
"""UNIDIRECTIONAL_SEQUENCE_RNN: an RNN cell, run along a sequence."""

from generated_tests.generator import FLOATS, Model, example
from spec.families.recurrent import Rnn, Timeline


@example(*FLOATS)
def sequence(m: Model) -> None:
    time = Timeline.choose(m)
    x, cell = time.input(m, 5), Rnn(m, 5, 17, m.activation())
    outputs = [m.output(time.run(cell, x))]
    if m.choose(stateless=False, with_state=True):
        outputs.append(m.output(cell.state))
    m.operation([x, *cell.operands, cell.activation, int(time.time_major)], outputs)
