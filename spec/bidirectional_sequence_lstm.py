# SPDX-License-Identifier: Apache-2.0
"""BIDIRECTIONAL_SEQUENCE_LSTM: two LSTM cells, run along a sequence in opposite directions."""

from generated_tests.generator import FLOAT16, FLOAT32, FLOATS, Activation, Model, example
from spec.families.recurrent import FORMS, Form, Linking, Lstm, Timeline, choose_lstm_activation


def add(
    m: Model,
    form: Form,
    activation: Activation,
    link: Linking,
    time: Timeline,
    merge: bool,
    state: bool,
) -> None:
    x = time.input(m, 3)
    fw, bw = (Lstm(m, 3, units, form, activation, link.weight_columns) for units in (5, 6))
    aux, outputs = link.run(m, time, (fw, bw), x, merge)
    if state:
        outputs += [m.output(value) for value in (fw.output, fw.cell, bw.output, bw.cell)]
    cells = [*fw.operands, *bw.operands, *fw.initial, *bw.initial]
    linked = [aux, *fw.aux_weights, *bw.aux_weights]
    parameters = [*fw.parameters, merge, time.time_major]
    m.operation([x, *cells, *linked, *parameters, *fw.norms, *bw.norms], outputs)


@example(*FLOATS)
def forms(m: Model) -> None:
    add(m, m.choose(**FORMS), Activation.TANH, Linking(3), Timeline(True), merge=False, state=True)


@example(FLOAT32, FLOAT16)
def wiring(m: Model) -> None:
    merge, state = m.choose(apart=False, merged=True), m.choose(stateless=False, with_state=True)
    add(m, Form(), Activation.TANH, Linking.choose(m, 3), Timeline.choose(m), merge, state)


@example(FLOAT32)
def activations(m: Model) -> None:
    add(m, Form(), choose_lstm_activation(m), Linking(), Timeline(False), merge=True, state=False)
