// SPDX-License-Identifier: Apache-2.0

// An opaque delegate for float ADD of equal shapes, which also owns the custom operator Repeat of
// models/custom.json. It follows resizes. With the option `only:Repeat` it leaves ADD alone.
#include <stdlib.h>
#include <string.h>

#include "tensorflow/lite/c/builtin_op_data.h"
#include "tensorflow/lite/c/c_api_opaque.h"

static TfLiteIntArray* shape_like(const TfLiteOpaqueTensor* input, int times) {
  TfLiteIntArray* shape = TfLiteIntArrayCreate(TfLiteOpaqueTensorNumDims(input));
  for (int i = 0; i < shape->size; ++i) shape->data[i] = TfLiteOpaqueTensorDim(input, i);
  if (shape->size > 0) shape->data[0] *= times;
  return shape;
}

// Repeat's option, or 0 for an ADD.
static int repeats_of(const TfLiteOpaqueNode* node) {
  const void* options = NULL;
  int size = 0;
  TfLiteOpaqueNodeGetCustomInitialData(node, &options, &size);
  return size == 1 ? *(const char*)options : 0;
}

static TfLiteOpaqueNode* node_at(TfLiteOpaqueContext* context, int index, TfLiteOperator** op) {
  TfLiteOpaqueNode* node = NULL;
  TfLiteOperator* ignored = NULL;
  TfLiteOpaqueContextGetNodeAndRegistration(context, index, &node, op != NULL ? op : &ignored);
  return node;
}

static void* create_kernel(TfLiteOpaqueContext* context, const char* buffer, size_t length) {
  (void)context, (void)length;
  return TfLiteIntArrayCopy(((const TfLiteOpaqueDelegateParams*)buffer)->nodes_to_replace);
}

static void free_kernel(TfLiteOpaqueContext* context, void* nodes) {
  (void)context;
  TfLiteIntArrayFree(nodes);
}

static TfLiteStatus prepare_kernel(TfLiteOpaqueContext* context, TfLiteOpaqueNode* kernel) {
  const TfLiteIntArray* nodes = TfLiteOpaqueNodeGetUserData(kernel);
  int results[nodes->size];
  for (int i = 0; i < nodes->size; ++i) {
    const TfLiteOpaqueNode* node = node_at(context, nodes->data[i], NULL);
    const int times = repeats_of(node) != 0 ? repeats_of(node) : 1;
    TF_LITE_ENSURE_STATUS(TfLiteOpaqueContextResizeTensor(
        context, TfLiteOpaqueNodeGetOutput(context, node, 0),
        shape_like(TfLiteOpaqueNodeGetInput(context, node, 0), times)));
    results[i] = TfLiteOpaqueNodeGetOutputTensorIndex(node, 0);
  }
  return TfLiteOpaqueNodeSetTemporaries(kernel, results, nodes->size);
}

static TfLiteStatus invoke_kernel(TfLiteOpaqueContext* context, TfLiteOpaqueNode* kernel) {
  const TfLiteIntArray* nodes = TfLiteOpaqueNodeGetUserData(kernel);
  for (int i = 0; i < nodes->size; ++i) {
    const TfLiteOpaqueNode* node = node_at(context, nodes->data[i], NULL);
    const TfLiteOpaqueTensor* input = TfLiteOpaqueNodeGetInput(context, node, 0);
    const TfLiteOpaqueTensor* output = TfLiteOpaqueNodeGetOutput(context, node, 0);
    const float* a = TfLiteOpaqueTensorData(input);
    const float* b = TfLiteOpaqueTensorData(
        repeats_of(node) != 0 ? input : TfLiteOpaqueNodeGetInput(context, node, 1));
    float* result = TfLiteOpaqueTensorData(output);
    const size_t count = TfLiteOpaqueTensorByteSize(input) / sizeof(float);
    for (size_t k = 0; k < TfLiteOpaqueTensorByteSize(output) / sizeof(float); ++k) {
      result[k] = repeats_of(node) != 0 ? a[k % count] : a[k] + b[k];
    }
  }
  return kTfLiteOk;
}

static bool takes(TfLiteOpaqueContext* context, int index, bool takes_sums) {
  TfLiteOperator* op = NULL;
  const TfLiteOpaqueNode* node = node_at(context, index, &op);
  if (TfLiteOperatorGetBuiltInCode(op) == kTfLiteBuiltinCustom) {
    return strcmp(TfLiteOperatorGetCustomName(op), "Repeat") == 0;
  }
  if (!takes_sums || TfLiteOperatorGetBuiltInCode(op) != kTfLiteBuiltinAdd) return false;
  const TfLiteOpaqueTensor* a = TfLiteOpaqueNodeGetInput(context, node, 0);
  const TfLiteOpaqueTensor* b = TfLiteOpaqueNodeGetInput(context, node, 1);
  const TfLiteAddParams* params = TfLiteOpaqueNodeGetBuiltinData(node);
  return TfLiteOpaqueTensorType(a) == kTfLiteFloat32 && params->activation == kTfLiteActNone &&
         TfLiteOpaqueTensorByteSize(a) == TfLiteOpaqueTensorByteSize(b);
}

static TfLiteStatus claim_nodes(TfLiteOpaqueContext* context, TfLiteOpaqueDelegate* delegate,
                                void* takes_sums) {
  TfLiteIntArray* plan = NULL;
  TF_LITE_ENSURE_STATUS(TfLiteOpaqueContextGetExecutionPlan(context, &plan));
  TfLiteIntArray* claimed = TfLiteIntArrayCopy(plan);
  claimed->size = 0;
  for (int i = 0; i < plan->size; ++i) {
    if (takes(context, plan->data[i], takes_sums != NULL))
      claimed->data[claimed->size++] = plan->data[i];
  }
  TfLiteOperator* kernel = TfLiteOperatorCreate(kTfLiteBuiltinDelegate, "Opaque", 1, NULL);
  TfLiteOperatorSetInit(kernel, create_kernel);
  TfLiteOperatorSetFree(kernel, free_kernel);
  TfLiteOperatorSetPrepare(kernel, prepare_kernel);
  TfLiteOperatorSetInvoke(kernel, invoke_kernel);
  const TfLiteStatus status =
      TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(context, kernel, claimed, delegate);
  TfLiteIntArrayFree(claimed);
  return status;
}

TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                              size_t count, void (*report)(const char*)) {
  (void)keys, (void)values, (void)report;
  static char takes_sums;
  const TfLiteOpaqueDelegateBuilder builder = {.data = count == 0 ? &takes_sums : NULL,
                                               .Prepare = claim_nodes,
                                               .flags = kTfLiteDelegateFlagsAllowDynamicTensors};
  return TfLiteOpaqueDelegateCreate(&builder);
}

void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) {
  TfLiteOpaqueDelegateDelete(delegate);
}
