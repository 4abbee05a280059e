# SPDX-License-Identifier: Apache-2.0
"""Run .tflite models with LiteRT's interface, or find Linnet's libraries for another host."""

from linnet._delegate import Delegate, load_delegate
from linnet._native import version as __version__
from linnet._paths import delegate_path, nnapi_path, tflite_path
from linnet._redirect import install
from linnet.compiled_model import CompiledModel, TensorBuffer
from linnet.interpreter import Interpreter, OpResolverType, SignatureRunner

__all__ = [
    "CompiledModel",
    "Delegate",
    "Interpreter",
    "OpResolverType",
    "SignatureRunner",
    "TensorBuffer",
    "__version__",
    "delegate_path",
    "install",
    "load_delegate",
    "nnapi_path",
    "tflite_path",
]
