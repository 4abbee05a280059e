// Linnet's own additions to the C API, on which its C++ headers and Python package are built.
#ifndef TENSORFLOW_LITE_C_C_API_LINNET_H_
#define TENSORFLOW_LITE_C_C_API_LINNET_H_

#include "tensorflow/lite/c/c_api_experimental.h"

#ifdef __cplusplus
extern "C" {
#endif

// Lets FetchTensor give any tensor's value, whatever has become of the inputs. Each run then copies
// its inputs. A model with state or with the program's own operators cannot be run twice, so it
// keeps all its tensors, and is slower.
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

// Resizes by a tensor's number. An input or variable takes the shape; others get theirs from those.
TFL_CAPI_EXPORT TfLiteStatus TfLiteLinnetInterpreterResizeTensor(TfLiteInterpreter* interpreter,
                                                                 int tensor_index, const int* dims,
                                                                 int32_t rank);

// A context shows all of a subgraph's tensors and nodes, and lasts as long as the interpreter.
TFL_CAPI_EXPORT int32_t
TfLiteLinnetInterpreterGetSubgraphCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT TfLiteContext* TfLiteLinnetInterpreterGetContext(TfLiteInterpreter* interpreter,
                                                                 int subgraph_index);

// Where a signature's tensors are. A tensor of another subgraph gives -1.
TFL_CAPI_EXPORT int32_t
TfLiteLinnetSignatureRunnerGetSubgraphIndex(const TfLiteSignatureRunner* runner);
TFL_CAPI_EXPORT int32_t TfLiteLinnetSignatureRunnerGetTensorIndex(
    const TfLiteSignatureRunner* runner, const TfLiteTensor* tensor);

// As "CONV_2D". It is empty for an unknown code.
TFL_CAPI_EXPORT const char* TfLiteLinnetBuiltinOperatorName(int32_t code);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // TENSORFLOW_LITE_C_C_API_LINNET_H_
