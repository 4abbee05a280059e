// SPDX-License-Identifier: Apache-2.0

// The parts of the TFLite C API that Google calls experimental, and that programs rely on.
#ifndef TENSORFLOW_LITE_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_LITE_C_C_API_EXPERIMENTAL_H_

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/common.h"
#include "tensorflow/lite/profiling/telemetry/c/profiler.h"

#ifdef __cplusplus
extern "C" {
#endif

// Returns the state of recurrent operators to zero. Resource variables keep their values.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter);

// The tensors that hold that state. The program may read and write them between runs.
TFL_CAPI_EXPORT int32_t
TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter);
TFL_CAPI_EXPORT TfLiteTensor* TfLiteInterpreterGetVariableTensor(
    const TfLiteInterpreter* interpreter, int32_t variable_index);

// Registers the program's own kernel for an operator, for the versions from `min_version` to
// `max_version`, in place of any that Linnet has. The name and the registration are copied. A later
// registration overrides an earlier one.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options,
                                                          TfLiteBuiltinOperator op,
                                                          const TfLiteRegistration* registration,
                                                          int32_t min_version, int32_t max_version);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options,
                                                         const char* name,
                                                         const TfLiteRegistration* registration,
                                                         int32_t min_version, int32_t max_version);

// As TfLiteInterpreterCreate, but with none of Linnet's own operators.
TFL_CAPI_EXPORT TfLiteInterpreter* TfLiteInterpreterCreateWithSelectedOps(
    const TfLiteModel* model, const TfLiteInterpreterOptions* options);

// Each makes its callbacks the only source of operators. They return NULL for one that they lack.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolver(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration* (*find_builtin)(void* user_data, TfLiteBuiltinOperator op,
                                              int version),
    const TfLiteRegistration* (*find_custom)(void* user_data, const char* name, int version),
    void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverV1(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V1* (*find_builtin)(void* user_data, TfLiteBuiltinOperator op,
                                                 int version),
    const TfLiteRegistration_V1* (*find_custom)(void* user_data, const char* name, int version),
    void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverV2(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V2* (*find_builtin)(void* user_data, TfLiteBuiltinOperator op,
                                                 int version),
    const TfLiteRegistration_V2* (*find_custom)(void* user_data, const char* name, int version),
    void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverV3(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V3* (*find_builtin)(void* user_data, TfLiteBuiltinOperator op,
                                                 int version),
    const TfLiteRegistration_V3* (*find_custom)(void* user_data, const char* name, int version),
    void* user_data);
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverExternal(
    TfLiteInterpreterOptions* options,
    const TfLiteOperator* (*find_builtin)(void* user_data, int op, int version),
    const TfLiteOperator* (*find_custom)(void* user_data, const char* name, int version),
    void* user_data);
// The second pair is asked for what the first lacks.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetOpResolverExternalWithFallback(
    TfLiteInterpreterOptions* options,
    const TfLiteOperator* (*find_builtin_operator)(void* user_data, int op, int version),
    const TfLiteOperator* (*find_custom_operator)(void* user_data, const char* name, int version),
    const TfLiteRegistration* (*find_builtin)(void* user_data, TfLiteBuiltinOperator op,
                                              int version),
    const TfLiteRegistration* (*find_custom)(void* user_data, const char* name, int version),
    void* user_data);

// Accepted and without effect: every interpreter already uses the devices that NNAPI offers.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options,
                                                         bool enable);

// If a delegate's kernel then fails in Invoke, all delegates are removed and the model is run
// again. That Invoke has valid outputs, and returns kTfLiteDelegateError.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetEnableDelegateFallback(
    TfLiteInterpreterOptions* options, bool enable);

// The profiler stays the caller's, and must outlive the interpreters that use it.
TFL_CAPI_EXPORT void TfLiteInterpreterOptionsSetTelemetryProfiler(
    TfLiteInterpreterOptions* options, TfLiteTelemetryProfilerStruct* profiler);

// Applies a delegate to each subgraph, after any earlier delegates. Returns kTfLiteDelegateError if
// the delegate fails, and kTfLiteApplicationError if it needs static shapes but claims a dynamic
// tensor. After either, the interpreter works as before, and the delegate may be deleted.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(
    const TfLiteInterpreter* interpreter, TfLiteDelegate* delegate);

// Ties a tensor to a buffer on a delegate's device, and frees the handle that it had. While the
// tensor's `data_is_stale`, its value is in that buffer.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetBufferHandle(TfLiteInterpreter* interpreter,
                                                              TfLiteTensor* tensor,
                                                              TfLiteBufferHandle handle,
                                                              TfLiteOpaqueDelegate* delegate);
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterGetBufferHandle(TfLiteInterpreter* interpreter,
                                                              int tensor_index,
                                                              TfLiteBufferHandle* handle,
                                                              TfLiteOpaqueDelegate** delegate);
// Lets Invoke leave outputs in such buffers. EnsureTensorDataIsReadable then fetches one.
TFL_CAPI_EXPORT void TfLiteSetAllowBufferHandleOutput(const TfLiteInterpreter* interpreter,
                                                      bool allow);
TFL_CAPI_EXPORT TfLiteStatus
TfLiteInterpreterEnsureTensorDataIsReadable(TfLiteInterpreter* interpreter, int tensor_index);

// The tensor index of an input or output, or -1.
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter,
                                                             int32_t input_index);
TFL_CAPI_EXPORT int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter,
                                                              int32_t output_index);

// Makes any tensor but a constant live in the program's memory, which must be large enough and,
// unless `flags` has kTfLiteCustomAllocationFlagsSkipAlignCheck, aligned to 64 bytes.
// AllocateTensors must follow.
TFL_CAPI_EXPORT TfLiteStatus TfLiteInterpreterSetCustomAllocationForTensor(
    TfLiteInterpreter* interpreter, int tensor_index, const TfLiteCustomAllocation* allocation,
    int64_t flags);

// The same for a signature. {NULL, 0} takes the memory back. An output may have the memory of an
// input, which it then updates in place. Google offers these two in C++ only.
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
