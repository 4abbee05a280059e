"""The part of the TFLite C API that the package uses. ctypes releases the GIL in every call."""

import ctypes
import functools
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from linnet._paths import tflite_path

AFFINE_QUANTIZATION = 1
READ_ONLY_ALLOCATION = 1
SKIP_ALIGNMENT_CHECK = 1


class Quantization(ctypes.Structure):
    """TfLiteAffineQuantization."""

    _fields_ = (("scale", POINTER(c_int)), ("zero_point", POINTER(c_int)), ("dimension", c_int))


class Tensor(ctypes.Structure):
    """TfLiteTensor, with its nested structures written out."""

    _fields_ = (
        ("type", c_int),
        ("data", c_void_p),
        ("dims", POINTER(c_int)),
        ("scale", c_float),
        ("zero_point", c_int),
        ("allocation_type", c_int),
        ("bytes", c_size_t),
        ("allocation", c_void_p),
        ("name", c_char_p),
        ("delegate", c_void_p),
        ("buffer_handle", c_int),
        ("data_is_stale", c_bool),
        ("is_variable", c_bool),
        ("quantization_type", c_int),
        ("quantization", POINTER(Quantization)),
        ("sparsity", c_void_p),
        ("dims_signature", POINTER(c_int)),
    )


class CustomAllocation(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("bytes", c_size_t))


# On x86-64 and AArch64 alike, a va_list is passed as a pointer.
Reporter = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_void_p)

_SET_ALLOCATION = (c_int, c_void_p, c_char_p, POINTER(CustomAllocation), c_int64)
# Each function's result, and then its parameters.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "ModelCreateWithErrorReporter": (c_void_p, c_char_p, c_size_t, Reporter, c_void_p),
    "ModelCreateFromFileWithErrorReporter": (c_void_p, c_char_p, Reporter, c_void_p),
    "ModelDelete": (None, c_void_p),
    "InterpreterOptionsCreate": (c_void_p,),
    "InterpreterOptionsDelete": (None, c_void_p),
    "InterpreterOptionsSetNumThreads": (None, c_void_p, c_int),
    "InterpreterOptionsAddDelegate": (None, c_void_p, c_void_p),
    "InterpreterOptionsSetErrorReporter": (None, c_void_p, Reporter, c_void_p),
    "InterpreterCreate": (c_void_p, c_void_p, c_void_p),
    "InterpreterDelete": (None, c_void_p),
    "InterpreterGetTensor": (POINTER(Tensor), c_void_p, c_int),
    "InterpreterResizeInputTensor": (c_int, c_void_p, c_int, POINTER(c_int), c_int),
    "InterpreterAllocateTensors": (c_int, c_void_p),
    "InterpreterInvoke": (c_int, c_void_p),
    "InterpreterResetVariableTensors": (c_int, c_void_p),
    "InterpreterGetSignatureRunner": (c_void_p, c_void_p, c_char_p),
    "SignatureRunnerDelete": (None, c_void_p),
    "SignatureRunnerGetInputTensor": (POINTER(Tensor), c_void_p, c_char_p),
    "SignatureRunnerGetOutputTensor": (POINTER(Tensor), c_void_p, c_char_p),
    "SignatureRunnerResizeInputTensor": (c_int, c_void_p, c_char_p, POINTER(c_int), c_int),
    "SignatureRunnerSetCustomAllocationForInputTensor": _SET_ALLOCATION,
    "SignatureRunnerSetCustomAllocationForOutputTensor": _SET_ALLOCATION,
    "SignatureRunnerAllocateTensors": (c_int, c_void_p),
    "SignatureRunnerInvoke": (c_int, c_void_p),
    "TensorCopyFromBuffer": (c_int, POINTER(Tensor), c_char_p, c_size_t),
    "TensorData": (c_void_p, POINTER(Tensor)),
}


@functools.cache
def library() -> ctypes.CDLL:
    """Loaded on first use, so that asking for a path costs nothing."""
    loaded = ctypes.CDLL(tflite_path())
    for name, (result, *parameters) in _FUNCTIONS.items():
        function = getattr(loaded, f"TfLite{name}")
        function.restype, function.argtypes = result, parameters
    return loaded


def expand(form: bytes, arguments: int) -> str:
    """The message that an error reporter was given."""
    libc, text = ctypes.CDLL(None), c_char_p()
    if libc.vasprintf(ctypes.byref(text), form, c_void_p(arguments)) < 0:
        return "out of memory"
    message = text.value or b""
    libc.free(text)
    return message.decode(errors="replace")


def int_array(array: Any) -> list[int]:
    """The values of a TfLiteIntArray."""
    return array[1 : 1 + array[0]] if array else []


def float_array(array: Any) -> list[float]:
    """The values of a TfLiteFloatArray."""
    return ctypes.cast(array, POINTER(c_float))[1 : 1 + array[0]] if array else []
