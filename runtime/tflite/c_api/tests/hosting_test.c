// SPDX-License-Identifier: Apache-2.0

// Other people's delegates, on our library.
#include <stdlib.h>

#include "runtime/tflite/c_api/tests/harness.h"
#include "tensorflow/lite/c/c_api_linnet.h"
#include "tensorflow/lite/delegates/external/external_delegate.h"

static TfLiteDelegate* create(const char* path, const char* key, const char* value) {
  TfLiteExternalDelegateOptions options = TfLiteExternalDelegateOptionsDefault(path);
  if (key != NULL) TfLiteExternalDelegateOptionsInsert(&options, key, value);
  return TfLiteExternalDelegateCreate(&options);
}

static TfLiteDelegate* create_faulty(const char* fault) {
  return create(faulty_delegate_path, "fault", fault);
}

static int plan_size(TfLiteInterpreter* interpreter) {
  TfLiteContext* context = TfLiteLinnetInterpreterGetContext(interpreter, 0);
  TfLiteIntArray* plan = NULL;
  return context->GetExecutionPlan(context, &plan) == kTfLiteOk ? plan->size : -1;
}

// With the fault "wrong" the delegate's MUL gives 1 too much, which shows who computed a result.
static void hosts_a_delegate_for_static_shapes_across_resizes(void) {
  TfLiteDelegate* delegate = create_faulty("wrong");
  TfLiteInterpreter* interpreter = load("sixfold", options_with_delegate(delegate));
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4), FLOATS(7, 13, 19, 25)));
  CHECK(resize(interpreter, INTS(2)) && maps(interpreter, FLOATS(0, 5), FLOATS(1, 31)));
  CHECK(resize(interpreter, INTS(5)) &&
        maps(interpreter, FLOATS(0, 1, 2, 3, 4), FLOATS(1, 7, 13, 19, 25)));
  TfLiteInterpreterDelete(interpreter);

  interpreter = load("sixfold", new_options());
  CHECK(resize(interpreter, INTS(1)) && maps(interpreter, FLOATS(1), FLOATS(6)));
  CHECK_OK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate));
  CHECK(maps(interpreter, FLOATS(1), FLOATS(7)) && error_count == 0);
  TfLiteInterpreterDelete(interpreter);
  TfLiteExternalDelegateDelete(delegate);
}

static void a_hosted_delegate_takes_its_place_among_named_devices(void) {
  static const struct {
    const char* devices;
    float result;
  } kCases[] = {{"linnet-delegate", 7},
                {"linnet-delegate,linnet-cpu", 7},
                {"linnet-cpu,linnet-delegate", 6},
                {"linnet-cpu", 6}};
  TfLiteDelegate* delegate = create_faulty("wrong");
  for (size_t i = 0; i < sizeof kCases / sizeof *kCases; ++i) {
    setenv("LINNET_DEVICES", kCases[i].devices, 1);
    TfLiteInterpreter* interpreter = load("sixfold", options_with_delegate(delegate));
    unsetenv("LINNET_DEVICES");
    CHECK(resize(interpreter, INTS(1)) && maps(interpreter, FLOATS(1), FLOATS(kCases[i].result)));
    TfLiteInterpreterDelete(interpreter);
  }
  TfLiteExternalDelegateDelete(delegate);
}

static void an_opaque_delegate_supplies_a_custom_operator(void) {
  TfLiteDelegate* delegate = create(opaque_delegate_path, "only", "Repeat");
  TfLiteInterpreter* later = load("custom", new_options());
  CHECK(TfLiteInterpreterAllocateTensors(later) == kTfLiteUnresolvedOps);
  CHECK(error_count == 1 && strstr(last_error, "Repeat") != NULL);
  CHECK_OK(TfLiteInterpreterModifyGraphWithDelegate(later, delegate));
  TfLiteInterpreter* both[] = {later, load("custom", options_with_delegate(delegate))};
  for (int i = 0; i < 2; ++i) {
    CHECK(resize(both[i], INTS(2)) && maps(both[i], FLOATS(1, 2), FLOATS(4, 8, 4, 8, 4, 8)));
    CHECK(resize(both[i], INTS(1)) && maps(both[i], FLOATS(3), FLOATS(12, 12, 12)));
    TfLiteInterpreterDelete(both[i]);
  }
  TfLiteExternalDelegateDelete(delegate);
}

static void delegates_claim_in_order(void) {
  TfLiteDelegate* sums = create(opaque_delegate_path, NULL, NULL);
  TfLiteDelegate* all = create_faulty("wrong");
  for (int sums_first = 0; sums_first < 2; ++sums_first) {
    TfLiteInterpreterOptions* options = options_with_delegate(sums_first ? sums : all);
    TfLiteInterpreterOptionsAddDelegate(options, sums_first ? all : sums);
    TfLiteInterpreter* interpreter = load("sixfold", options);
    CHECK(resize(interpreter, INTS(2)) && maps(interpreter, FLOATS(1, 2), FLOATS(7, 13)));
    CHECK(plan_size(interpreter) == 1 + sums_first);
    TfLiteInterpreterDelete(interpreter);
  }
  TfLiteExternalDelegateDelete(sums);
  TfLiteExternalDelegateDelete(all);
}

static void variables_outlive_a_new_delegate(void) {
  TfLiteDelegate* delegate = create(opaque_delegate_path, NULL, NULL);
  TfLiteInterpreter* interpreter = load("counter", new_options());
  CHECK(resize(interpreter, INTS(1)) && maps(interpreter, FLOATS(10), FLOATS(12)));
  const int before = plan_size(interpreter);
  CHECK_OK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate));
  CHECK(maps(interpreter, FLOATS(10), FLOATS(13)) && plan_size(interpreter) <= before);
  CHECK_OK(TfLiteLinnetInterpreterSetNumThreads(interpreter, 3));
  CHECK(maps(interpreter, FLOATS(10), FLOATS(14)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteExternalDelegateDelete(delegate);
}

// The kernel would read elements that it has already overwritten.
static void an_output_of_a_kernel_may_replace_its_input(void) {
  TfLiteDelegate* delegate = create(opaque_delegate_path, NULL, NULL);
  TfLiteInterpreter* interpreter = load("custom", options_with_delegate(delegate));
  _Alignas(64) float memory[6] = {1, 2};
  const TfLiteCustomAllocation allocation = {memory, sizeof memory};
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 0, &allocation, 0));
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 3, &allocation, 0));
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(TfLiteInterpreterGetOutputTensor(interpreter, 0)->data.f == memory);
  CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), FLOATS(16, 32, 16, 32, 16, 32)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteExternalDelegateDelete(delegate);
}

static void creating_fails_with_a_delegate_that_does(void) {
  static const char* const kFaults[][2] = {
      {"create", "NULL"}, {"prepare", "no firmware"}, {"kernel", "out of tiles"}};
  for (int i = 0; i < 3; ++i) {
    TfLiteDelegate* delegate = create_faulty(kFaults[i][0]);
    CHECK(load("sixfold", options_with_delegate(delegate)) == NULL);
    TfLiteExternalDelegateDelete(delegate);
    CHECK(error_count == i + 1 && strstr(last_error, kFaults[i][1]) != NULL);
  }
}

static void modifying_the_graph_tells_of_a_delegate_that_fails(void) {
  static const char* const kFaults[][2] = {{"prepare", "no firmware"}, {"kernel", "out of tiles"}};
  for (int i = 0; i < 4; ++i) {
    const bool is_allocated = i >= 2;
    TfLiteInterpreter* interpreter = load("sixfold", new_options());
    if (is_allocated) CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
    TfLiteDelegate* delegate = create_faulty(kFaults[i % 2][0]);
    CHECK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate) == kTfLiteDelegateError);
    CHECK(error_count == i + 1 && strstr(last_error, kFaults[i % 2][1]) != NULL);
    TfLiteExternalDelegateDelete(delegate);
    if (!is_allocated) CHECK(resize(interpreter, INTS(2, 2)));
    CHECK(maps(interpreter, FLOATS(1, 2, 3, 4), FLOATS(6, 12, 18, 24)));
    TfLiteDelegate empty = TfLiteDelegateCreate();
    const int count = error_count;
    CHECK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, &empty) == kTfLiteDelegateError);
    CHECK(strstr(last_error, "Prepare") != NULL);
    error_count = count;
    TfLiteInterpreterDelete(interpreter);
  }
}

static void a_delegate_for_static_shapes_cannot_claim_dynamic_ones(void) {
  TfLiteDelegate* delegate = create_faulty("none");
  TfLiteInterpreter* interpreter = load("nonzero", new_options());
  CHECK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate) == kTfLiteApplicationError);
  TfLiteExternalDelegateDelete(delegate);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  TfLiteInterpreterDelete(interpreter);
}

static void a_kernel_that_fails_is_replaced_only_on_request(void) {
  TfLiteDelegate* delegate = create_faulty("invoke");
  for (int falls_back = 0; falls_back < 2; ++falls_back) {
    TfLiteInterpreterOptions* options = options_with_delegate(delegate);
    TfLiteInterpreterOptionsSetEnableDelegateFallback(options, falls_back);
    TfLiteInterpreter* interpreter = load("sixfold", options);
    CHECK(fill(TfLiteInterpreterGetInputTensor(interpreter, 0), FLOATS(1, 2, 3, 4)));
    CHECK(TfLiteInterpreterInvoke(interpreter) ==
          (falls_back ? kTfLiteDelegateError : kTfLiteError));
    CHECK(strstr(last_error, "the bus hangs") != NULL);
    CHECK(!falls_back ||
          holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), FLOATS(6, 12, 18, 24)));
    CHECK(TfLiteInterpreterInvoke(interpreter) == (falls_back ? kTfLiteOk : kTfLiteError));
    TfLiteInterpreterDelete(interpreter);
  }
  TfLiteExternalDelegateDelete(delegate);
}

// A delegate whose kernel leaves the sum on its device. Each element there equals the handle.
static int freed_handles;

static TfLiteStatus leave_on_device(TfLiteContext* context, TfLiteNode* node) {
  context->tensors[node->outputs->data[0]].data_is_stale = true;
  return kTfLiteOk;
}

static TfLiteStatus claim_one(TfLiteContext* context, TfLiteDelegate* delegate) {
  TfLiteIntArray* nodes = TfLiteIntArrayCreate(1);
  nodes->data[0] = *(int*)delegate->data_;
  const TfLiteStatus status = context->ReplaceNodeSubsetsWithDelegateKernels(
      context, (TfLiteRegistration){.invoke = leave_on_device}, nodes, delegate);
  TfLiteIntArrayFree(nodes);
  return status;
}

static TfLiteStatus copy_from_device(TfLiteContext* context, TfLiteDelegate* delegate,
                                     TfLiteBufferHandle handle, TfLiteTensor* tensor) {
  (void)context, (void)delegate;
  for (size_t i = 0; i < tensor->bytes / sizeof(float); ++i) tensor->data.f[i] = (float)handle;
  return kTfLiteOk;
}

static void free_on_device(TfLiteContext* context, TfLiteDelegate* delegate,
                           TfLiteBufferHandle* handle) {
  (void)context, (void)delegate, (void)handle;
  ++freed_handles;
}

static void results_come_back_from_buffer_handles_when_needed(void) {
  for (int node = 0; node < 2; ++node) {
    TfLiteDelegate delegate = {.data_ = &node,
                               .Prepare = claim_one,
                               .CopyFromBufferHandle = copy_from_device,
                               .FreeBufferHandle = free_on_device};
    TfLiteInterpreter* interpreter = load("sixfold", options_with_delegate(&delegate));
    TfLiteTensor* result = TfLiteInterpreterGetTensor(interpreter, 2 + node);
    CHECK_OK(TfLiteInterpreterSetBufferHandle(interpreter, result, 5, &delegate));
    TfLiteSetAllowBufferHandleOutput(interpreter, true);
    CHECK_OK(TfLiteInterpreterInvoke(interpreter));
    CHECK(result->data_is_stale == (node == 1));
    CHECK_OK(TfLiteInterpreterEnsureTensorDataIsReadable(interpreter, 3));
    const float y = node == 0 ? 15 : 5;
    CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), FLOATS(y, y, y, y)));
    TfLiteInterpreterDelete(interpreter);
    CHECK(freed_handles == node + 1);
  }
}

const Test kHostingTests[] = {
    TEST(hosts_a_delegate_for_static_shapes_across_resizes, kLinnetOnly),
    TEST(a_hosted_delegate_takes_its_place_among_named_devices, kLinnetOnly),
    TEST(an_opaque_delegate_supplies_a_custom_operator, kLinnetOnly),
    TEST(delegates_claim_in_order, kLinnetOnly),
    TEST(variables_outlive_a_new_delegate, kLinnetOnly),
    TEST(an_output_of_a_kernel_may_replace_its_input, kLinnetOnly),
    TEST(creating_fails_with_a_delegate_that_does, kLinnetOnly),
    TEST(modifying_the_graph_tells_of_a_delegate_that_fails, kLinnetOnly),
    TEST(a_delegate_for_static_shapes_cannot_claim_dynamic_ones, kLinnetOnly),
    TEST(a_kernel_that_fails_is_replaced_only_on_request, kLinnetOnly),
    TEST(results_come_back_from_buffer_handles_when_needed, kLinnetOnly),
    {0},
};
