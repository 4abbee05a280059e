# SPDX-License-Identifier: Apache-2.0
"""ELU: x where it is positive, and alpha * (exp(x) - 1) elsewhere."""

import numpy as np

from generated_tests.generator import FLOATS, Model, example
from spec.families.shapes import ANY_RANK, EMPTY


@example(*FLOATS)
def elements(m: Model) -> None:
    x = m.input(m.choose(**ANY_RANK, **EMPTY))
    alpha = m.choose(one=1.0, small=0.125, large=10.0)
    m.operation(
        [x, alpha], [m.output(np.where(x.values > 0, x.values, alpha * np.expm1(x.values)))]
    )
