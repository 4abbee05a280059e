// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/c_api/tests/harness.h"
#include "tensorflow/lite/c/builtin_op_data.h"
#include "tensorflow/lite/c/c_api_opaque.h"

typedef struct {
  int times;
  int scratch_index;
} Repeat;

static int live_nodes;

static TfLiteIntArray* single(int value) {
  TfLiteIntArray* array = TfLiteIntArrayCreate(1);
  array->data[0] = value;
  return array;
}

static void repeat(const float* input, int count, int times, float* output) {
  for (int i = 0; i < count * times; ++i) output[i] = input[i % count];
}

static TfLiteTensor* first_of(TfLiteContext* context, const TfLiteIntArray* indices) {
  return &context->tensors[indices->data[0]];
}

static void* repeat_init(TfLiteContext* context, const char* options, size_t length) {
  Repeat* self = malloc(sizeof *self);
  self->times = length == 1 ? options[0] : 0;
  context->AddTensors(context, 1, &self->scratch_index);
  ++live_nodes;
  return self;
}

static void repeat_free(TfLiteContext* context, void* self) {
  (void)context;
  free(self);
  --live_nodes;
}

static TfLiteStatus repeat_prepare(TfLiteContext* context, TfLiteNode* node) {
  const Repeat* self = node->user_data;
  const TfLiteIntArray* dims = first_of(context, node->inputs)->dims;
  TF_LITE_ENSURE_MSG(context, dims->size == 1, "Repeat takes a vector, not rank %d", dims->size);
  const int count = dims->data[0] * self->times;
  TfLiteIntArrayFree(node->temporaries);
  node->temporaries = single(self->scratch_index);
  TfLiteTensor* scratch = first_of(context, node->temporaries);
  scratch->type = kTfLiteFloat32;
  scratch->allocation_type = kTfLiteArenaRw;
  TF_LITE_ENSURE_OK(context, context->ResizeTensor(context, scratch, single(count)));
  TfLiteTensor* output = first_of(context, node->outputs);
  if (output->allocation_type == kTfLiteDynamic) return kTfLiteOk;
  return context->ResizeTensor(context, output, single(count));
}

static TfLiteStatus repeat_invoke(TfLiteContext* context, TfLiteNode* node) {
  const Repeat* self = node->user_data;
  const TfLiteTensor* input = first_of(context, node->inputs);
  TF_LITE_ENSURE_MSG(context, input->data.f[0] >= 0, "Repeat dislikes %g", input->data.f[0]);
  const TfLiteTensor* scratch = first_of(context, node->temporaries);
  repeat(input->data.f, input->dims->data[0], self->times, scratch->data.f);
  TfLiteTensor* output = first_of(context, node->outputs);
  if (output->allocation_type == kTfLiteDynamic) {
    TF_LITE_ENSURE_STATUS(
        context->ResizeTensor(context, output, TfLiteIntArrayCopy(scratch->dims)));
  }
  return TfLiteTensorCopyFromBuffer(output, scratch->data.f, scratch->bytes);
}

const TfLiteRegistration kRepeat = {
    .init = repeat_init, .free = repeat_free, .prepare = repeat_prepare, .invoke = repeat_invoke};

static TfLiteInterpreterOptions* options_with(const TfLiteRegistration* registration) {
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsAddCustomOp(options, "Repeat", registration, 1, 1);
  return options;
}

static void check_repeat(TfLiteInterpreter* interpreter, bool sized_early) {
  CHECK(interpreter != NULL);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  const TfLiteTensor* y = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  CHECK(!sized_early || has_shape(y, INTS(6)));
  CHECK(maps(interpreter, FLOATS(1, 2), FLOATS(4, 8, 4, 8, 4, 8)));
  CHECK(resize(interpreter, INTS(1)));
  CHECK(!sized_early || has_shape(y, INTS(3)));
  CHECK(maps(interpreter, FLOATS(5), FLOATS(20, 20, 20)));
  CHECK(resize(interpreter, INTS(2)));
  CHECK(maps(interpreter, FLOATS(2, 1), FLOATS(8, 4, 8, 4, 8, 4)));
  CHECK(live_nodes == 1);
  TfLiteInterpreterDelete(interpreter);
  CHECK(live_nodes == 0 && error_count == 0);
}

static void runs_a_custom_operator(void) {
  check_repeat(load("custom", options_with(&kRepeat)), true);
}

static TfLiteStatus make_output_dynamic(TfLiteContext* context, TfLiteNode* node) {
  TfLiteTensor* output = first_of(context, node->outputs);
  if (output->allocation_type != kTfLiteDynamic) TfLiteTensorDataFree(output);
  output->allocation_type = kTfLiteDynamic;
  return kTfLiteOk;
}

static TfLiteStatus prepare_dynamic(TfLiteContext* context, TfLiteNode* node) {
  make_output_dynamic(context, node);
  return repeat_prepare(context, node);
}

static void runs_an_operator_that_sizes_its_output_late(void) {
  TfLiteRegistration registration = kRepeat;
  registration.prepare = prepare_dynamic;
  check_repeat(load("custom", options_with(&registration)), false);
}

static int blind_calls;
static TfLiteStatus count_call(TfLiteContext* context, TfLiteNode* node) {
  (void)context;
  (void)node;
  ++blind_calls;
  return kTfLiteOk;
}

static void calls_no_operator_whose_output_has_no_memory(void) {
  static const TfLiteRegistration kUnsized = {.prepare = make_output_dynamic, .invoke = count_call};
  TfLiteInterpreter* interpreter = load("oversized", options_with(&kUnsized));
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(fill(TfLiteInterpreterGetInputTensor(interpreter, 0), FLOATS(1, 2)));
  for (int run = 0; run < 2; ++run) {
    CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
    CHECK(blind_calls == 0 && strstr(last_error, "'repeated' needs more than"));
  }
  TfLiteInterpreterDelete(interpreter);
}

static int repeat_errors;
static void record_repeat_errors(void* user_data, const char* format, va_list args) {
  record_error(user_data, format, args);
  repeat_errors += strstr(last_error, "rank 2") || strstr(last_error, "dislikes -2");
}

static void passes_on_an_operators_errors(void) {
  TfLiteInterpreterOptions* options = options_with(&kRepeat);
  TfLiteInterpreterOptionsSetErrorReporter(options, record_repeat_errors, &error_count);
  TfLiteInterpreter* interpreter = load("custom", options);
  CHECK(!resize(interpreter, INTS(1, 1)) && repeat_errors == 1);
  CHECK(resize(interpreter, INTS(1)));
  CHECK(!maps(interpreter, FLOATS(-1), FLOATS(-4, -4, -4)) && repeat_errors == 2);
  CHECK(maps(interpreter, FLOATS(1), FLOATS(4, 4, 4)));
  TfLiteInterpreterDelete(interpreter);
}

static void names_an_operator_that_nobody_has(void) {
  TfLiteInterpreterOptions* options = new_options();
  // The file has version 1.
  TfLiteInterpreterOptionsAddCustomOp(options, "Repeat", &kRepeat, 2, 3);
  TfLiteInterpreter* interpreter = load("custom", options);
  CHECK(interpreter == NULL || TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk);
  CHECK(strstr(last_error, "Repeat") != NULL);
  TfLiteInterpreterDelete(interpreter);
}

static void shows_no_operator_a_tensor_under_a_stale_type(void) {
  CHECK(load("stale", options_with(&kRepeat)) == NULL && live_nodes == 0);
  CHECK(strstr(last_error, "is uint8, but is declared as float32") != NULL);
}

static const TfLiteRegistration* find_builtin(void* calls, TfLiteBuiltinOperator op, int version) {
  static const TfLiteRegistration kLinnets = {0};
  ++*(int*)calls;
  return op == kTfLiteBuiltinAdd && version == 1 ? &kLinnets : NULL;
}

static const TfLiteRegistration* find_custom(void* calls, const char* name, int version) {
  ++*(int*)calls;
  return strcmp(name, "Repeat") == 0 && version == 1 ? &kRepeat : NULL;
}

static void a_resolver_is_the_only_source_of_operators(void) {
  int calls = 0;
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsSetOpResolver(options, find_builtin, find_custom, &calls);
  check_repeat(load("custom", TfLiteInterpreterOptionsCopy(options)), true);
  CHECK(calls == 3 && load("sixfold", options) == NULL && strstr(last_error, "MUL") != NULL);
}

// Stands in for MUL, and subtracts instead.
static TfLiteStatus subtract(TfLiteContext* context, TfLiteNode* node) {
  const TfLiteMulParams* params = node->builtin_data;
  TF_LITE_ENSURE_EQ(context, params->activation, kTfLiteActNone);
  const TfLiteTensor* constant = &context->tensors[node->inputs->data[1]];
  TF_LITE_ENSURE_EQ(context, constant->allocation_type, kTfLiteMmapRo);
  const float* input = first_of(context, node->inputs)->data.f;
  float* output = first_of(context, node->outputs)->data.f;
  for (int i = 0; i < 4; ++i) output[i] = input[i] - constant->data.f[0];
  return kTfLiteOk;
}

static void lets_the_caller_replace_a_builtin(void) {
  const TfLiteRegistration registration = {.invoke = subtract};
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsAddBuiltinOp(options, kTfLiteBuiltinMul, &registration, 1, 1);
  TfLiteInterpreter* interpreter = load("sixfold", options);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4), FLOATS(-1, 1, 3, 5)));
  TfLiteInterpreterDelete(interpreter);
}

static void* opaque_init(TfLiteOpaqueContext* context, const char* options, size_t length) {
  (void)context, (void)length;
  ++live_nodes;
  return (void*)options;
}

static void opaque_free(TfLiteOpaqueContext* context, void* data) {
  (void)context, (void)data;
  --live_nodes;
}

static TfLiteStatus opaque_prepare(TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
  const char* times = TfLiteOpaqueNodeGetUserData(node);
  const int count = TfLiteOpaqueTensorDim(TfLiteOpaqueNodeGetInput(context, node, 0), 0);
  return TfLiteOpaqueContextResizeTensor(context, TfLiteOpaqueNodeGetOutput(context, node, 0),
                                         single(count * *times));
}

static TfLiteStatus opaque_invoke(TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
  const void* times;
  int size;
  TF_LITE_ENSURE_STATUS(TfLiteOpaqueNodeGetCustomInitialData(node, &times, &size));
  const TfLiteOpaqueTensor* input = TfLiteOpaqueNodeGetInput(context, node, 0);
  repeat(TfLiteOpaqueTensorData(input), TfLiteOpaqueTensorDim(input, 0), *(const char*)times,
         TfLiteOpaqueTensorData(TfLiteOpaqueNodeGetOutput(context, node, 0)));
  return kTfLiteOk;
}

static TfLiteOperator* new_opaque_repeat(void* user_data) {
  TfLiteOperator* op = TfLiteOperatorCreate(kTfLiteBuiltinCustom, "Repeat", 1, user_data);
  TfLiteOperatorSetInit(op, opaque_init);
  TfLiteOperatorSetFree(op, opaque_free);
  TfLiteOperatorSetPrepare(op, opaque_prepare);
  TfLiteOperatorSetInvoke(op, opaque_invoke);
  return op;
}

static void check_opaque_repeat(TfLiteOperator* op) {
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsAddOperator(options, op);
  check_repeat(load("custom", options), true);
  TfLiteOperatorDelete(op);
}

static void runs_an_opaque_operator(void) {
  TfLiteOperator* op = new_opaque_repeat(NULL);
  CHECK(TfLiteOperatorGetBuiltInCode(op) == kTfLiteBuiltinCustom);
  CHECK(strcmp(TfLiteOperatorGetCustomName(op), "Repeat") == 0);
  CHECK(TfLiteOperatorGetVersion(op) == 1);
  check_opaque_repeat(op);
}

static TfLiteStatus counting_invoke(void* calls, TfLiteOpaqueContext* context,
                                    TfLiteOpaqueNode* node) {
  ++*(int*)calls;
  return opaque_invoke(context, node);
}

static void gives_an_opaque_operator_its_user_data(void) {
  int calls = 0;
  TfLiteOperator* op = new_opaque_repeat(&calls);
  CHECK(TfLiteOperatorGetUserData(op) == &calls);
  CHECK_OK(TfLiteOperatorSetInvokeWithData(op, counting_invoke));
  check_opaque_repeat(op);
  CHECK(calls == 3);
}

static TfLiteInterpreter* to_cancel;
static TfLiteStatus invoke_and_cancel(TfLiteContext* context, TfLiteNode* node) {
  if (to_cancel != NULL) TF_LITE_ENSURE_STATUS(TfLiteInterpreterCancel(to_cancel));
  return repeat_invoke(context, node);
}

static void cancels_only_the_invoke_in_progress(void) {
  TfLiteRegistration registration = kRepeat;
  registration.invoke = invoke_and_cancel;
  TfLiteInterpreter* interpreter = load("sixfold", new_options());
  CHECK(TfLiteInterpreterCancel(interpreter) == kTfLiteError);
  TfLiteInterpreterDelete(interpreter);

  TfLiteInterpreterOptions* options = options_with(&registration);
  CHECK_OK(TfLiteInterpreterOptionsEnableCancellation(options, true));
  to_cancel = interpreter = load("custom", options);
  CHECK(resize(interpreter, INTS(1)));
  CHECK(fill(TfLiteInterpreterGetInputTensor(interpreter, 0), FLOATS(1)));
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteCancelled);
  to_cancel = NULL;
  CHECK_OK(TfLiteInterpreterCancel(interpreter));
  CHECK(maps(interpreter, FLOATS(1), FLOATS(4, 4, 4)));
  TfLiteInterpreterDelete(interpreter);
}

const Test kOperatorTests[] = {
    TEST(runs_a_custom_operator, kEveryLibrary),
    TEST(runs_an_operator_that_sizes_its_output_late, kEveryLibrary),
    TEST(passes_on_an_operators_errors, kEveryLibrary),
    TEST(names_an_operator_that_nobody_has, kEveryLibrary),
    TEST(lets_the_caller_replace_a_builtin, kEveryLibrary),
    TEST(runs_an_opaque_operator, kRecentLibraries),
    TEST(cancels_only_the_invoke_in_progress, kRecentLibraries),
    TEST(gives_an_opaque_operator_its_user_data, kLinnetOnly),
    TEST(shows_no_operator_a_tensor_under_a_stale_type, kLinnetOnly),
    TEST(calls_no_operator_whose_output_has_no_memory, kLinnetOnly),
    TEST(a_resolver_is_the_only_source_of_operators, kLinnetOnly),
    {0},
};
