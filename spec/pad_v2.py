# SPDX-License-Identifier: Apache-2.0
"""PAD_V2: a tensor surrounded by a given value, which for a quantized tensor is a code."""

import numpy as np

from generated_tests.generator import REALS, Model, example
from spec.families.padding import PADDINGS


@example(*REALS, signed_twin=False)
def margins(m: Model) -> None:
    shape, padding = m.choose(**PADDINGS)
    x = m.input(shape)
    operand, real = (x.zero_point + 9, 9 * x.scale) if m.type.quantized else (-2.75, -2.75)
    y = m.exact(np.pad(x.values, padding, constant_values=real), x.quant)
    m.operation([x, padding, operand], [y])
