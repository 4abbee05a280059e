# SPDX-License-Identifier: Apache-2.0
"""PACK: tensors of one shape, stacked along a new axis."""

import numpy as np

from generated_tests.generator import NUMBERS, Model, Quant, example


@example(*NUMBERS)
def axes(m: Model) -> None:
    shape = m.choose(vectors=(17,), rank3=(2, 3, 4))
    axis, quant = m.axis(len(shape) + 1, negative=False), Quant(0.03, 120)
    parts = [m.input(shape, quant) for _ in range(m.choose(one=1, three=3))]
    m.operation([axis, *parts], [m.exact(np.stack([p.values for p in parts], axis), quant)])
