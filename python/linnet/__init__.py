"""Run .tflite models with LiteRT's interface, or find Linnet's libraries for another host."""

from linnet._delegate import Delegate, load_delegate
from linnet._paths import delegate_path, nnapi_path, tflite_path
from linnet.interpreter import Interpreter, OpResolverType, SignatureRunner

__all__ = [
    "Delegate",
    "Interpreter",
    "OpResolverType",
    "SignatureRunner",
    "delegate_path",
    "load_delegate",
    "nnapi_path",
    "tflite_path",
]
