# SPDX-License-Identifier: Apache-2.0
"""BIDIRECTIONAL_SEQUENCE_RNN: two RNN cells, run along a sequence in opposite directions."""

from generated_tests.generator import FLOATS, Activation, Model, example
from spec.families.recurrent import Linking, Rnn, Timeline


def add(m: Model, link: Linking, activation: Activation, merge: bool, state: bool) -> None:
    time = Timeline.choose(m)
    x = time.input(m, 3)
    forward, backward = (Rnn(m, 3, units, activation, link.weight_columns) for units in (4, 5))
    aux, outputs = link.run(m, time, (forward, backward), x, merge)
    if state:
        outputs += [m.output(forward.state), m.output(backward.state)]
    linked = [aux, forward.aux_weights, backward.aux_weights]
    flags = [activation, time.time_major, merge]
    m.operation([x, *forward.operands, *backward.operands, *linked, *flags], outputs)


@example(*FLOATS)
def wiring(m: Model) -> None:
    merge, state = m.choose(apart=False, merged=True), m.choose(stateless=False, with_state=True)
    add(m, Linking.choose(m, 3), Activation.RELU, merge, state)


@example(*FLOATS)
def activations(m: Model) -> None:
    add(m, Linking(aux_size=2), m.activation(), merge=False, state=False)
