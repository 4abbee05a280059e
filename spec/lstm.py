# SPDX-License-Identifier: Apache-2.0
"""LSTM: one step of a long short-term memory cell."""

from generated_tests.generator import FLOATS, Activation, Model, example
from spec.families.recurrent import BATCH, FORMS, Form, Lstm, choose_lstm_activation, uniform


def add(m: Model, size: int, units: int, form: Form, activation: Activation) -> None:
    x, cell = m.input(uniform(m, BATCH, size)), Lstm(m, size, units, form, activation)
    output = cell.step(x.values)
    norms = cell.norms if form.layer_norm or m.choose(short=False, long=True) else []
    scratch = m.scratch((BATCH, units * (3 if form.cifg else 4)))
    outputs = [scratch, m.output(output), m.output(cell.cell), m.output(output)]
    m.operation([x, *cell.operands, *cell.initial, *cell.parameters, *norms], outputs)


@example(*FLOATS)
def forms(m: Model) -> None:
    add(m, 3, 6, m.choose(**FORMS), Activation.TANH)


@example(*FLOATS)
def activations(m: Model) -> None:
    add(m, 5, 17, Form(), choose_lstm_activation(m))
