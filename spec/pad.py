# SPDX-License-Identifier: Apache-2.0
"""PAD: a tensor surrounded by zeros."""

import numpy as np

from generated_tests.generator import REALS, Model, example
from spec.families.padding import PADDINGS


@example(*REALS)
def margins(m: Model) -> None:
    shape, padding = m.choose(**PADDINGS)
    x = m.input(shape)
    m.operation([x, padding], [m.exact(np.pad(x.values, padding), x.quant)])
