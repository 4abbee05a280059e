// The parts of the TFLite C API that Google calls experimental, and that programs rely on.
#ifndef TENSORFLOW_LITE_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_LITE_C_C_API_EXPERIMENTAL_H_

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/common.h"

#ifdef __cplusplus
extern "C" {
#endif

// Returns the state of recurrent operators to zero. Resource variables keep their values.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter);

// Has the program's own code run an operator, for the versions from `min_version` to `max_version`,
// in place of any that Linnet has. The name and the registration are copied; a later one wins.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options,
                                                          TfLiteBuiltinOperator op,
                                                          const TfLiteRegistration* registration,
                                                          int32_t min_version, int32_t max_version);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options,
                                                         const char* name,
                                                         const TfLiteRegistration* registration,
                                                         int32_t min_version, int32_t max_version);

// Accepted and without effect: every interpreter already uses the devices that NNAPI offers.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options,
                                                         bool enable);

// Accepted and without effect: the runtime itself moves work off a device that fails.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetEnableDelegateFallback(
    TfLiteInterpreterOptions* options, bool enable);

// Adds a delegate to an interpreter that exists, and has it prepare the main subgraph. If it fails,
// the result is kTfLiteDelegateError, the interpreter works as before, and the delegate may be
// deleted. Any other failure is kTfLiteError.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(
    const TfLiteInterpreter* interpreter, TfLiteDelegate* delegate);

// The number in the file of an input or output, or -1.
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter,
                                                             int32_t input_index);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter,
                                                              int32_t output_index);

// Makes an input or output live in the program's memory, which must be large enough and, unless
// `flags` has kTfLiteCustomAllocationFlagsSkipAlignCheck, aligned to 64 bytes. AllocateTensors must
// follow.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(
    TfLiteInterpreter* interpreter, int tensor_index, const TfLiteCustomAllocation* allocation,
    int64_t flags);

// The same for a signature. An output may have the memory of an input, which it then updates in
// place. Google offers these two in C++ only.
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerSetCustomAllocationForInputTensor(
    TfLiteSignatureRunner* runner, const char* input_name, const TfLiteCustomAllocation* allocation,
    int64_t flags);
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerSetCustomAllocationForOutputTensor(
    TfLiteSignatureRunner* runner, const char* output_name,
    const TfLiteCustomAllocation* allocation, int64_t flags);

// As TfLiteInterpreterCancel.
TFL_CAPI_EXPORT TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* runner);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // TENSORFLOW_LITE_C_C_API_EXPERIMENTAL_H_
