// SPDX-License-Identifier: Apache-2.0

// Linnet's own additions to the C API, on which its C++ headers and Python package are built.
#ifndef TENSORFLOW_LITE_C_C_API_LINNET_H_
#define TENSORFLOW_LITE_C_C_API_LINNET_H_

#include "tensorflow/lite/c/c_api_experimental.h"

#ifdef __cplusplus
extern "C" {
#endif

// Lets FetchTensor give any tensor's value from the last run, even if the inputs have changed
// since. Each run then saves a copy of its inputs. A model with state or with the program's own
// operators cannot repeat a run, so it keeps all its tensors instead, and is slower.
TFL_CAPI_EXPORT void TfLiteLinnetInterpreterOptionsSetPreserveAllTensors(
    TfLiteInterpreterOptions* options, bool preserve);

// A tensor with its value from the last run, or NULL. The first request for an intermediate tensor
// compiles the model so that it keeps that one, and repeats the run: with the inputs as they are
// now, unless all tensors are preserved.
TFL_CAPI_EXPORT TfLiteTensor* TfLiteLinnetInterpreterFetchTensor(TfLiteInterpreter* interpreter,
                                                                 int subgraph_index,
                                                                 int tensor_index);

// As TfLiteInterpreterOptionsSetNumThreads, from the next run on.
TFL_CAPI_EXPORT TfLiteStatus TfLiteLinnetInterpreterSetNumThreads(TfLiteInterpreter* interpreter,
                                                                  int32_t num_threads);

// Resizes an input or variable by its tensor index. Other tensors' shapes are inferred from those.
TFL_CAPI_EXPORT TfLiteStatus TfLiteLinnetInterpreterResizeTensor(TfLiteInterpreter* interpreter,
                                                                 int tensor_index, const int* dims,
                                                                 int32_t rank);

// A context shows all of a subgraph's tensors and nodes, and lasts as long as the interpreter.
TFL_CAPI_EXPORT int32_t
TfLiteLinnetInterpreterGetSubgraphCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT TfLiteContext* TfLiteLinnetInterpreterGetContext(TfLiteInterpreter* interpreter,
                                                                 int subgraph_index);

// The index of a signature's subgraph, and of a tensor in it. A tensor of another subgraph gives
// -1.
TFL_CAPI_EXPORT int32_t
TfLiteLinnetSignatureRunnerGetSubgraphIndex(const TfLiteSignatureRunner* runner);
TFL_CAPI_EXPORT int32_t TfLiteLinnetSignatureRunnerGetTensorIndex(
    const TfLiteSignatureRunner* runner, const TfLiteTensor* tensor);

// A name such as "CONV_2D", or "" for an unknown code.
TFL_CAPI_EXPORT const char* TfLiteLinnetBuiltinOperatorName(int32_t code);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // TENSORFLOW_LITE_C_C_API_LINNET_H_
