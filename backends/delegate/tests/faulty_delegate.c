// SPDX-License-Identifier: Apache-2.0

// A delegate for float ADD and MUL of equal shapes or by one value, with a fault of the test's
// choice: the option `fault` is one of none, create, prepare, kernel, invoke and wrong.
#include <stdlib.h>
#include <string.h>

#include "tensorflow/lite/builtin_ops.h"
#include "tensorflow/lite/c/builtin_op_data.h"
#include "tensorflow/lite/c/common.h"

// Like many real delegates, it keeps its state behind TFLite's structure.
typedef struct {
  TfLiteDelegate base;
  char fault[16];
} Delegate;

static bool has_fault(const TfLiteDelegate* delegate, const char* fault) {
  return strcmp(((const Delegate*)delegate)->fault, fault) == 0;
}

static TfLiteIntArray* copy_of(const TfLiteIntArray* array) {
  const size_t bytes = sizeof *array + sizeof(int) * (size_t)array->size;
  return memcpy(malloc(bytes), array, bytes);
}

static size_t count_of(const TfLiteTensor* tensor) { return tensor->bytes / sizeof(float); }

static bool takes(const TfLiteContext* context, const TfLiteNode* node, int code) {
  if (code != kTfLiteBuiltinAdd && code != kTfLiteBuiltinMul) return false;
  const TfLiteTensor* result = &context->tensors[node->outputs->data[0]];
  for (int i = 0; i < 2; ++i) {
    const size_t count = count_of(&context->tensors[node->inputs->data[i]]);
    if (count != 1 && count != count_of(result)) return false;
  }
  return result->type == kTfLiteFloat32 &&
         ((const TfLiteMulParams*)node->builtin_data)->activation == kTfLiteActNone;
}

static void* create_kernel(TfLiteContext* context, const char* buffer, size_t length) {
  (void)context, (void)length;
  return copy_of(((const TfLiteDelegateParams*)buffer)->nodes_to_replace);
}

static void free_kernel(TfLiteContext* context, void* nodes) {
  (void)context;
  free(nodes);
}

// The host gives memory to the tensors between the nodes only if they are declared as temporaries.
static TfLiteStatus prepare_kernel(TfLiteContext* context, TfLiteNode* kernel) {
  TF_LITE_ENSURE_MSG(context, !has_fault(kernel->delegate, "kernel"), "out of tiles");
  free(kernel->temporaries);
  kernel->temporaries = copy_of(kernel->user_data);
  for (int i = 0; i < kernel->temporaries->size; ++i) {
    int* index = &kernel->temporaries->data[i];
    TfLiteNode* node = NULL;
    TfLiteRegistration* registration = NULL;
    TF_LITE_ENSURE_STATUS(context->GetNodeAndRegistration(context, *index, &node, &registration));
    *index = node->outputs->data[0];
  }
  return kTfLiteOk;
}

static TfLiteStatus invoke_kernel(TfLiteContext* context, TfLiteNode* kernel) {
  TF_LITE_ENSURE_MSG(context, !has_fault(kernel->delegate, "invoke"), "the bus hangs");
  const float excess = has_fault(kernel->delegate, "wrong") ? 1 : 0;
  const TfLiteIntArray* nodes = kernel->user_data;
  for (int i = 0; i < nodes->size; ++i) {
    TfLiteNode* node = NULL;
    TfLiteRegistration* registration = NULL;
    TF_LITE_ENSURE_STATUS(
        context->GetNodeAndRegistration(context, nodes->data[i], &node, &registration));
    const TfLiteTensor* left = &context->tensors[node->inputs->data[0]];
    const TfLiteTensor* right = &context->tensors[node->inputs->data[1]];
    const TfLiteTensor* result = &context->tensors[node->outputs->data[0]];
    for (size_t k = 0; k < count_of(result); ++k) {
      const float a = left->data.f[k % count_of(left)], b = right->data.f[k % count_of(right)];
      result->data.f[k] = registration->builtin_code == kTfLiteBuiltinAdd ? a + b : a * b + excess;
    }
  }
  return kTfLiteOk;
}

static TfLiteStatus claim_nodes(TfLiteContext* context, TfLiteDelegate* delegate) {
  TF_LITE_ENSURE_MSG(context, !has_fault(delegate, "prepare"), "no firmware");
  TfLiteIntArray* plan = NULL;
  TF_LITE_ENSURE_STATUS(context->GetExecutionPlan(context, &plan));
  TfLiteIntArray* claimed = copy_of(plan);
  claimed->size = 0;
  for (int i = 0; i < plan->size; ++i) {
    TfLiteNode* node = NULL;
    TfLiteRegistration* op = NULL;
    if (context->GetNodeAndRegistration(context, plan->data[i], &node, &op) == kTfLiteOk &&
        takes(context, node, op->builtin_code)) {
      claimed->data[claimed->size++] = plan->data[i];
    }
  }
  const TfLiteRegistration kernel = {.init = create_kernel,
                                     .free = free_kernel,
                                     .prepare = prepare_kernel,
                                     .invoke = invoke_kernel,
                                     .builtin_code = kTfLiteBuiltinDelegate,
                                     .custom_name = "Faulty"};
  const TfLiteStatus status =
      context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, claimed, delegate);
  free(claimed);
  return status;
}

TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                              size_t count, void (*report)(const char*)) {
  const char* fault = count == 1 && strcmp(keys[0], "fault") == 0 ? values[0] : "none";
  Delegate* delegate = calloc(1, sizeof *delegate);
  if (strcmp(fault, "create") == 0 || strlen(fault) >= sizeof delegate->fault) {
    free(delegate);
    if (report != NULL) report("no such board");
    return NULL;
  }
  delegate->base.Prepare = claim_nodes;
  memcpy(delegate->fault, fault, strlen(fault));
  return &delegate->base;
}

void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) { free(delegate); }
