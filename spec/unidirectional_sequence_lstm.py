# SPDX-License-Identifier: Apache-2.0
"""UNIDIRECTIONAL_SEQUENCE_LSTM: an LSTM cell, run along a sequence."""

from generated_tests.generator import FLOATS, Activation, Model, example
from spec.families.recurrent import FORMS, Form, Lstm, Timeline, choose_lstm_activation


def add(m: Model, form: Form, activation: Activation, state: bool) -> None:
    time = Timeline.choose(m)
    x, cell = time.input(m, 3), Lstm(m, 3, 6, form, activation)
    outputs = [m.output(time.run(cell, x))]
    if state:
        outputs += [m.output(cell.output), m.output(cell.cell)]
    parameters = [*cell.parameters, time.time_major]
    m.operation([x, *cell.operands, *cell.initial, *parameters, *cell.norms], outputs)


@example(*FLOATS)
def forms(m: Model) -> None:
    add(m, m.choose(**FORMS), Activation.TANH, state=True)


@example(*FLOATS)
def activations(m: Model) -> None:
    add(m, Form(), choose_lstm_activation(m), state=False)
