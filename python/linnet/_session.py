# SPDX-License-Identifier: Apache-2.0
"""Creates native sessions, and converts names, shapes and arrays for them."""

import functools
import importlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linnet import _native
from linnet._delegate import Delegate
from linnet._paths import delegate_path, tflite_path
from linnet._tensor import PLAIN_TYPES

INT_MAX = 2**31 - 1
Path = str | os.PathLike[str]


@functools.cache
def _open_library() -> None:
    _native.open_library(os.fsencode(tflite_path()))
    core = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    table = importlib.import_module(core + "._multiarray_umath")._ARRAY_API
    _native.use_numpy(table, {code: np.dtype(kind) for code, kind in PLAIN_TYPES.items()})


def open_session(
    source: Path | bytes,
    threads: int | None,
    delegates: Sequence[Delegate] = (),
    preserves_all_tensors: bool = False,
    uses_reference: bool = False,
) -> _native.Session:
    """`source` is a path, or the model's bytes."""
    _open_library()
    is_path = not isinstance(source, bytes)
    session = _native.Session(os.fsencode(source), is_path, threads or -1, preserves_all_tensors)
    if uses_reference:
        delegates = [Delegate(delegate_path(), {"devices": "nnapi-reference"}), *delegates]
    for delegate in delegates:
        session.kept[id(delegate)] = delegate
        session.add_delegate(delegate._get_native_delegate_pointer())
    return session


def c_shape(shape: ArrayLike) -> list[int]:
    sizes = np.asarray(shape)
    if sizes.ndim != 1 or not all(abs(size) <= INT_MAX for size in sizes.tolist()):
        raise ValueError(f"A shape is a list of 32-bit integers, not {shape!r}")
    return [int(size) for size in sizes.tolist()]


def c_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def lend(
    session: _native.Session, runner: _native.Runner, name: str, is_input: bool, array: NDArray[Any]
) -> None:
    """Makes an array the memory of a signature's tensor."""
    key = runner.subgraph, (runner.inputs if is_input else runner.outputs)[name]
    runner.lend(c_text(name), is_input, array.ctypes.data, array.nbytes)
    session.kept[key] = array
