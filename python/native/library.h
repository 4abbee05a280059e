// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <dlfcn.h>

#include <stdexcept>

#include "tensorflow/lite/c/c_api_linnet.h"
#include "tensorflow/lite/c/c_api_opaque.h"

// By their names without "TfLite".
// clang-format off
#define LINNET_LIBRARY_FUNCTIONS(X) \
  X(InterpreterAllocateTensors) X(InterpreterCreate) X(InterpreterDelete) \
  X(InterpreterGetInputTensorCount) X(InterpreterGetOutputTensorCount) \
  X(InterpreterGetSignatureCount) X(InterpreterGetSignatureKey) X(InterpreterGetSignatureRunner) \
  X(InterpreterInputTensorIndices) X(InterpreterInvoke) X(InterpreterModifyGraphWithDelegate) \
  X(InterpreterOptionsCreate) X(InterpreterOptionsDelete) X(InterpreterOptionsSetErrorReporter) \
  X(InterpreterOptionsSetNumThreads) X(InterpreterOutputTensorIndices) \
  X(InterpreterResetVariableTensors) X(LinnetBuiltinOperatorName) \
  X(LinnetInterpreterFetchTensor) X(LinnetInterpreterGetContext) \
  X(LinnetInterpreterGetSubgraphCount) X(LinnetInterpreterOptionsSetPreserveAllTensors) \
  X(LinnetInterpreterResizeTensor) X(LinnetSignatureRunnerGetSubgraphIndex) \
  X(LinnetSignatureRunnerGetTensorIndex) X(ModelCreateFromFileWithErrorReporter) \
  X(ModelCreateWithErrorReporter) X(ModelDelete) X(OpaqueContextGetNumNodes) \
  X(SignatureRunnerAllocateTensors) X(SignatureRunnerDelete) X(SignatureRunnerGetInputCount) \
  X(SignatureRunnerGetInputName) X(SignatureRunnerGetInputTensor) \
  X(SignatureRunnerGetOutputCount) X(SignatureRunnerGetOutputName) \
  X(SignatureRunnerGetOutputTensor) X(SignatureRunnerInvoke) X(SignatureRunnerResizeInputTensor) \
  X(SignatureRunnerSetCustomAllocationForInputTensor) \
  X(SignatureRunnerSetCustomAllocationForOutputTensor) X(TensorCopyFromBuffer) X(TensorData)
// clang-format on

namespace linnet::python {

// The functions of our libtensorflowlite_c.so, loaded by path. Linking would resolve the library by
// name, and find Google's if the program had loaded that.
struct Library {
  void open(const char* path) {
    void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) throw std::runtime_error(dlerror());
    const auto find = [&](const char* name) {
      void* function = dlsym(handle, name);
      if (function == nullptr) throw std::runtime_error(dlerror());
      return function;
    };
#define LINNET_FIND(name) name = reinterpret_cast<decltype(name)>(find("TfLite" #name));
    LINNET_LIBRARY_FUNCTIONS(LINNET_FIND)
  }

#define LINNET_DECLARE(name) decltype(&TfLite##name) name = nullptr;
  LINNET_LIBRARY_FUNCTIONS(LINNET_DECLARE)
};

inline Library api;

}  // namespace linnet::python
