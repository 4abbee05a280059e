# SPDX-License-Identifier: Apache-2.0
"""The files that the package carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

_FOLDER = Path(__file__).absolute().parent / "lib"


def delegate_path() -> str:
    """The path of liblinnet_delegate.so, for LiteRT's `load_delegate`."""
    return str(_FOLDER / "liblinnet_delegate.so")


def nnapi_path() -> str:
    """The path of libneuralnetworks.so."""
    return str(_FOLDER / "libneuralnetworks.so")


def tflite_path() -> str:
    """The path of libtensorflowlite_c.so."""
    return str(_FOLDER / "tflite" / "libtensorflowlite_c.so")


def bench_path() -> str:
    """A wheel has nn-bench beside the libraries, and other packages put it on the PATH."""
    return str(_FOLDER / "nn-bench") if (_FOLDER / "nn-bench").exists() else "nn-bench"


def _run(program: str) -> NoReturn:
    # Python ignores these signals, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(_FOLDER / program, [program, *sys.argv[1:]])


def run_bench() -> NoReturn:
    """The `nn-bench` command."""
    _run("nn-bench")


def run_launcher() -> NoReturn:
    """The `linnet-run` command."""
    _run("linnet-run")
