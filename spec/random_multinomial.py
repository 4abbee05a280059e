# SPDX-License-Identifier: Apache-2.0
"""RANDOM_MULTINOMIAL: classes drawn with the probabilities softmax(logits)."""

import numpy as np

from generated_tests.generator import FLOATS, Model, example


@example(*FLOATS)
def frequencies(m: Model) -> None:
    spread = m.choose(close=1, one_sure=100)
    logits = m.input(m.random(m.choose(one_row=(1, 5), three_rows=(3, 4)), -spread, spread))
    powers, count = np.exp(logits.values), 512
    m.operation(
        [logits, count, [37, 42]], [m.samples(powers / powers.sum(1, keepdims=True), count)]
    )
