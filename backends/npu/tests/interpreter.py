# SPDX-License-Identifier: Apache-2.0
"""Runs a model once through the TFLite C API."""

import ctypes as c
import json
import os
import tempfile
from unittest import mock

import numpy as np

POINTER = c.c_void_p


class Host:
    def __init__(self, library, delegate=None):
        self.library = c.CDLL(library)
        self.plugin = delegate and c.CDLL(delegate)

    def call(self, name, *arguments):
        """Calls a function that returns a handle."""
        function = getattr(self.library, f"TfLite{name}")
        function.restype = POINTER
        return POINTER(function(*arguments))

    def check(self, name, *arguments):
        if getattr(self.library, f"TfLite{name}")(*arguments) != 0:
            raise RuntimeError(f"TfLite{name} failed")

    def invoke(self, interpreter, inputs, outputs):
        self.check("InterpreterAllocateTensors", interpreter)
        for index, array in enumerate(inputs):
            tensor = self.call("InterpreterGetInputTensor", interpreter, index)
            self.check("TensorCopyFromBuffer", tensor, array.tobytes(), c.c_size_t(array.nbytes))
        self.check("InterpreterInvoke", interpreter)
        for index, array in enumerate(outputs):
            tensor = self.call("InterpreterGetOutputTensor", interpreter, index)
            address = POINTER(array.ctypes.data)
            self.check("TensorCopyToBuffer", tensor, address, c.c_size_t(array.nbytes))

    def run(self, path, inputs, forms, **settings):
        """The outputs, which have these forms, and the lines of LINNET_REPORT."""
        outputs = [np.empty(form.shape, form.dtype) for form in forms]
        with (
            tempfile.NamedTemporaryFile("r") as report,
            mock.patch.dict(os.environ, LINNET_REPORT=report.name, **settings),
        ):
            model = self.call("ModelCreateFromFile", os.fsencode(path))
            options = self.call("InterpreterOptionsCreate")
            if self.plugin:
                create = self.plugin.tflite_plugin_create_delegate
                create.restype = POINTER
                delegate = POINTER(create(None, None, c.c_size_t(0), None))
                self.call("InterpreterOptionsAddDelegate", options, delegate)
            interpreter = self.call("InterpreterCreate", model, options)
            if not interpreter:
                raise RuntimeError("TfLiteInterpreterCreate failed")
            self.invoke(interpreter, inputs, outputs)
            self.call("InterpreterDelete", interpreter)
            self.call("InterpreterOptionsDelete", options)
            self.call("ModelDelete", model)
            if self.plugin:
                self.plugin.tflite_plugin_destroy_delegate(delegate)
            return outputs, [json.loads(line) for line in report]
