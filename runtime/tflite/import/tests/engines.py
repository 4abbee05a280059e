# SPDX-License-Identifier: Apache-2.0
"""Runs a model in a library with the TFLite C API, and in LiteRT's reference kernels."""

import ctypes as c
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from builder import array_bytes

POINTER = c.c_void_p
REPORTER = c.CFUNCTYPE(None, POINTER, c.c_char_p, POINTER)
DTYPES = {
    1: "float32", 2: "int32", 3: "uint8", 4: "int64", 6: "bool", 7: "int16", 8: "complex64",
    9: "int8", 10: "float16", 11: "float64", 13: "uint64", 16: "uint32", 17: "uint16",
    19: "bfloat16",
}  # fmt: skip
STRING = 5
# The result comes first.
PROTOTYPES = {
    "ModelCreateWithErrorReporter": [POINTER, POINTER, c.c_size_t, REPORTER, POINTER],
    "ModelCreateFromFileWithErrorReporter": [POINTER, c.c_char_p, REPORTER, POINTER],
    "ModelDelete": [None, POINTER],
    "InterpreterOptionsCreate": [POINTER],
    "InterpreterOptionsSetErrorReporter": [None, POINTER, REPORTER, POINTER],
    "InterpreterOptionsDelete": [None, POINTER],
    "InterpreterCreate": [POINTER, POINTER, POINTER],
    "InterpreterDelete": [None, POINTER],
    "InterpreterResizeInputTensor": [c.c_int, POINTER, c.c_int32, POINTER, c.c_int32],
    "InterpreterAllocateTensors": [c.c_int, POINTER],
    "InterpreterInvoke": [c.c_int, POINTER],
    "InterpreterGetInputTensor": [POINTER, POINTER, c.c_int32],
    "InterpreterGetOutputTensor": [POINTER, POINTER, c.c_int32],
    "InterpreterGetOutputTensorCount": [c.c_int32, POINTER],
    "TensorType": [c.c_int, POINTER],
    "TensorNumDims": [c.c_int32, POINTER],
    "TensorDim": [c.c_int32, POINTER, c.c_int32],
    "OpaqueTensorGetString": [c.c_int, POINTER, c.c_int, POINTER, POINTER],
    "TensorCopyFromBuffer": [c.c_int, POINTER, POINTER, c.c_size_t],
    "TensorCopyToBuffer": [c.c_int, POINTER, POINTER, c.c_size_t],
}


class RefusedError(Exception):
    """A call failed; the text is what the library reported."""


class Library:
    def __init__(self, path):
        self.library = c.CDLL(str(path))
        self.messages = []
        self.reporter = REPORTER(self.report)

    def report(self, _, form, arguments):
        text = c.create_string_buffer(4096)
        c.CDLL(None).vsnprintf(text, c.c_size_t(len(text)), form, POINTER(arguments))
        self.messages.append(text.value.decode(errors="replace"))

    def call(self, name, *arguments):
        function = getattr(self.library, f"TfLite{name}")
        function.restype, *function.argtypes = PROTOTYPES[name]
        return function(*arguments)

    def expect(self, success):
        if not success:
            raise RefusedError("\n".join(self.messages))

    def read_string(self, tensor, index):
        address, size = POINTER(), c.c_int()
        self.expect(
            not self.call("OpaqueTensorGetString", tensor, index, c.byref(address), c.byref(size))
        )
        return c.string_at(address, size.value)

    def read(self, tensor):
        shape = [
            self.call("TensorDim", tensor, i) for i in range(self.call("TensorNumDims", tensor))
        ]
        if self.call("TensorType", tensor) == STRING:
            strings = [self.read_string(tensor, i) for i in range(np.prod(shape, dtype=int))]
            return np.array(strings, object).reshape(shape)
        array = np.empty(shape, DTYPES[self.call("TensorType", tensor)])
        self.expect(not self.call("TensorCopyToBuffer", tensor, array.ctypes.data, array.nbytes))
        return array

    def invoke(self, interpreter, inputs, resize):
        for i, array in enumerate(inputs if resize else []):
            shape = (c.c_int * array.ndim)(*array.shape)
            self.expect(
                not self.call("InterpreterResizeInputTensor", interpreter, i, shape, len(shape))
            )
        self.expect(not self.call("InterpreterAllocateTensors", interpreter))
        for i, array in enumerate(inputs):
            tensor = self.call("InterpreterGetInputTensor", interpreter, i)
            data = array_bytes(array)
            self.expect(not self.call("TensorCopyFromBuffer", tensor, data, len(data)))
        self.expect(not self.call("InterpreterInvoke", interpreter))
        count = self.call("InterpreterGetOutputTensorCount", interpreter)
        return [
            self.read(self.call("InterpreterGetOutputTensor", interpreter, i)) for i in range(count)
        ]

    def run(self, content, runs, resize=False):
        """The outputs of each of `runs`, a list of inputs each, in one interpreter.

        `content` is a model's bytes or its Path.
        """
        self.messages.clear()
        if isinstance(content, Path):
            source = ("ModelCreateFromFileWithErrorReporter", bytes(content))
        else:
            data = np.frombuffer(content, "uint8")
            source = ("ModelCreateWithErrorReporter", data.ctypes.data, data.size)
        model = self.call(*source, self.reporter, None)
        self.expect(model)
        options = self.call("InterpreterOptionsCreate")
        self.call("InterpreterOptionsSetErrorReporter", options, self.reporter, None)
        interpreter = self.call("InterpreterCreate", model, options)
        self.call("InterpreterOptionsDelete", options)
        self.call("ModelDelete", model)
        self.expect(interpreter)
        try:
            return [self.invoke(interpreter, inputs, resize) for inputs in runs]
        finally:
            self.call("InterpreterDelete", interpreter)


def run_litert(content, runs, resize=False, resolver="BUILTIN_REF", delegates=None):
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType[resolver],
        experimental_delegates=delegates,
    )
    results = []
    for inputs in runs:
        feeds = list(zip(interpreter.get_input_details(), inputs, strict=True))
        if resize or not results:
            for details, array in feeds if resize else []:
                interpreter.resize_tensor_input(details["index"], array.shape)
            interpreter.allocate_tensors()
        for details, array in feeds:
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        results.append(
            [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]
        )
    return results
