# SPDX-License-Identifier: Apache-2.0
"""Whether Linnet's outputs agree with LiteRT's.

Rounding errors add up through a network, so LiteRT's own kernel sets differ from each other too.
Linnet's distance from the nearest of them may be twice the largest distance between them.
"""

import contextlib
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linnet.race.runtimes import Arrays, Job

SLOWER_KERNELS = ("BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN_REF")


def distance(a: NDArray[Any], b: NDArray[Any]) -> float:
    """The root mean square of the differences. Equal infinities and NaNs count as none."""
    if a.shape != b.shape:
        return np.inf
    if a.dtype.kind in "SO":
        return 0 if np.array_equal(a.astype("S"), b.astype("S")) else np.inf
    a, b = a.astype(complex), b.astype(complex)
    is_different = (a != b) & ~(np.isnan(a) & np.isnan(b))
    squares = np.abs(a[is_different] - b[is_different]) ** 2
    return float(np.sqrt(np.nan_to_num(squares, nan=np.inf, posinf=np.inf).sum() / max(a.size, 1)))


def rounding_of(expected: NDArray[Any]) -> float:
    """The distance that is allowed even where LiteRT's kernels agree exactly."""
    if expected.dtype.kind in "fc":
        finite = expected[np.isfinite(expected)]
        relative = max(1e-4, 2 * float(np.finfo(expected.dtype).eps))
        return relative * distance(finite, np.zeros_like(finite))
    return 1 if expected.dtype.kind in "iu" and expected.itemsize <= 2 else 0


def find_disagreement(found: Arrays, references: list[Arrays]) -> str | None:
    for index, (ours, *theirs) in enumerate(zip(found, *references, strict=True)):
        spreads = (distance(a, b) for a, b in itertools.combinations(theirs, 2))
        allowed = max([rounding_of(theirs[0]), *(2 * x for x in spreads if np.isfinite(x))])
        nearest = min(distance(ours, each) for each in theirs)
        if nearest > allowed:
            return f"output {index} is {nearest:.3g} from LiteRT's, where {allowed:.3g} is allowed"
    return None


def check(job: Job) -> str | None:
    """Describes a disagreement, if any. LiteRT's slower kernels run only to settle one."""
    inputs = job.inputs()
    found = job.first_outputs("linnet", inputs)
    references = [job.first_outputs("litert", inputs)]
    for kernels in SLOWER_KERNELS:
        if find_disagreement(found, references) is None:
            return None
        # They lack some operators and types.
        with contextlib.suppress(RuntimeError, ValueError):
            references.append(job.first_outputs("litert", inputs, kernels))
    return find_disagreement(found, references)
