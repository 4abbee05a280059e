// SPDX-License-Identifier: Apache-2.0

#include <stddef.h>

#include "runtime/tflite/c_api/tests/harness.h"

#if defined(__LP64__)
_Static_assert(sizeof(TfLiteTensor) == 112 && sizeof(TfLiteNode) == 80, "Google's layout");
_Static_assert(sizeof(TfLiteContext) == 200 && sizeof(TfLiteRegistration) == 88, "Google's layout");
_Static_assert(sizeof(TfLiteDelegate) == 56, "Google's layout");
#endif

static size_t read_model(const char* name, char* bytes, size_t capacity) {
  FILE* file = fopen(model_path(name), "rb");
  if (file == NULL) return 0;
  const size_t size = fread(bytes, 1, capacity, file);
  fclose(file);
  return size;
}

static void runs_after_model_and_options_are_deleted(void) {
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreter* interpreter = load("sixfold", options);
  CHECK(interpreter != NULL);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4), FLOATS(6, 12, 18, 24)));
  CHECK(maps(interpreter, FLOATS(0, -1, 0.5f, 9), FLOATS(0, -6, 3, 54)));
  CHECK(error_count == 0);
  TfLiteInterpreterDelete(interpreter);
}

static void tensors_have_googles_layout(void) {
  TfLiteInterpreter* interpreter = load("sixfold", NULL);
  CHECK(TfLiteInterpreterGetInputTensorCount(interpreter) == 1);
  CHECK(TfLiteInterpreterGetOutputTensorCount(interpreter) == 1);
  CHECK(TfLiteInterpreterGetInputTensorIndex(interpreter, 0) == 1);
  CHECK(TfLiteInterpreterGetOutputTensorIndex(interpreter, 0) == 3);
  TfLiteTensor* x = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const TfLiteTensor* y = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  CHECK(x->type == kTfLiteFloat32 && TfLiteTensorType(x) == kTfLiteFloat32);
  CHECK(has_shape(x, INTS(1, 4)) && TfLiteTensorNumDims(x) == 2 && TfLiteTensorDim(x, 1) == 4);
  CHECK(x->bytes == 16 && TfLiteTensorByteSize(x) == 16 && TfLiteTensorData(x) == NULL);
  CHECK(strcmp(x->name, "x") == 0 && strcmp(TfLiteTensorName(y), "y") == 0);
  CHECK(x->allocation_type == kTfLiteArenaRw && !x->is_variable && x->sparsity == NULL);
  CHECK(x->quantization.type == kTfLiteNoQuantization && x->params.scale == 0);

  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  const float* const address = y->data.f;
  CHECK(x->data.data == TfLiteTensorData(x) && (uintptr_t)x->data.data % 64 == 0);
  for (int i = 0; i < 4; ++i) x->data.f[i] = (float)i;
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));  // Changes nothing.
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(y->data.f == address && holds(y, FLOATS(0, 6, 12, 18)));

  float copy[4];
  CHECK(TfLiteTensorCopyToBuffer(y, copy, sizeof copy - 1) == kTfLiteError);
  CHECK(TfLiteTensorCopyFromBuffer(x, copy, sizeof copy - 1) == kTfLiteError);
  CHECK_OK(TfLiteTensorCopyToBuffer(y, copy, sizeof copy));
  CHECK(copy[3] == 18);
  TfLiteInterpreterDelete(interpreter);
}

static void gives_quantization_parameters(void) {
  TfLiteInterpreter* interpreter = load("requantize", new_options());
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  TfLiteTensor* halves = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const TfLiteTensor* quarters = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  CHECK(strcmp(TfLiteTypeGetName(halves->type), "INT8") == 0);
  CHECK(strcmp(TfLiteTypeGetName(quarters->type), "UINT8") == 0);
  const TfLiteQuantizationParams params = TfLiteTensorQuantizationParams(halves);
  CHECK(params.scale == 0.5f && params.zero_point == -1);
  CHECK(quarters->quantization.type == kTfLiteAffineQuantization);
  const TfLiteAffineQuantization* affine = quarters->quantization.params;
  CHECK(affine->scale->size == 1 && affine->scale->data[0] == 0.25f);
  CHECK(TfLiteIntArrayEqualsArray(affine->zero_point, 1, (int[]){100}));

  CHECK_OK(TfLiteTensorCopyFromBuffer(halves, ARRAY(int8_t, -1, 9, -11)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(memcmp(quarters->data.uint8, ARRAY(uint8_t, 100, 120, 80)) == 0);
  TfLiteInterpreterDelete(interpreter);
}

static void resizes_inputs_that_are_declared_static(void) {
  TfLiteInterpreter* interpreter = load("sixfold", new_options());
  const TfLiteTensor* y = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  CHECK(resize(interpreter, INTS(3, 1, 2)));
  CHECK(has_shape(y, INTS(3, 1, 2)) && y->bytes == 24);
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4, 5, 6), FLOATS(6, 12, 18, 24, 30, 36)));
  CHECK(resize(interpreter, INTS(2)));
  CHECK(has_shape(y, INTS(2)) && maps(interpreter, FLOATS(7, 8), FLOATS(42, 48)));
  // The shape that it already has needs no new allocation.
  CHECK_OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, INTS(2)));
  CHECK(maps(interpreter, FLOATS(1, 0), FLOATS(6, 0)) && error_count == 0);
  TfLiteInterpreterDelete(interpreter);
}

static void accepts_shapes_that_overflow_until_resized(void) {
  TfLiteInterpreter* interpreter = load("overflowing", new_options());
  CHECK(interpreter != NULL);
  CHECK_OK(TfLiteInterpreterResizeInputTensor(interpreter, 1, INTS(1, 2)));
  CHECK(resize(interpreter, INTS(2, 1)));
  CHECK(fill(TfLiteInterpreterGetInputTensor(interpreter, 1), FLOATS(1, 2)));
  CHECK(maps(interpreter, FLOATS(10, 20), FLOATS(11, 12, 21, 22)));
  TfLiteInterpreterDelete(interpreter);
}

static void recovers_from_shapes_that_do_not_fit(void) {
  TfLiteInterpreter* interpreter = load("overflowing", new_options());
  CHECK_OK(TfLiteInterpreterResizeInputTensor(interpreter, 1, INTS(2)));
  CHECK(!resize(interpreter, INTS(3)) && error_count > 0);
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
  CHECK(resize(interpreter, INTS(2)));
  CHECK(fill(TfLiteInterpreterGetInputTensor(interpreter, 1), FLOATS(1, 2)));
  CHECK(maps(interpreter, FLOATS(10, 20), FLOATS(11, 22)));
  TfLiteInterpreterDelete(interpreter);
}

static void sizes_outputs_by_their_data(void) {
  TfLiteInterpreter* interpreter = load("nonzero", new_options());
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  TfLiteTensor* mask = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const TfLiteTensor* doubled = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  CHECK_OK(TfLiteTensorCopyFromBuffer(mask, ARRAY(bool, 0, 1, 1, 1)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(has_shape(doubled, INTS(3, 1)) && holds(doubled, FLOATS(2, 4, 6)));
  CHECK_OK(TfLiteTensorCopyFromBuffer(mask, ARRAY(bool, 0, 0, 0, 0)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(has_shape(doubled, INTS(0, 1)) && doubled->bytes == 0);
  CHECK_OK(TfLiteTensorCopyFromBuffer(mask, ARRAY(bool, 0, 0, 1, 0)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(has_shape(doubled, INTS(1, 1)) && holds(doubled, FLOATS(4)));
  TfLiteInterpreterDelete(interpreter);
}

static void keeps_and_resets_variables(void) {
  TfLiteInterpreter* interpreter = load("running_sum", new_options());
  TfLiteInterpreter* other = load("running_sum", new_options());
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK_OK(TfLiteInterpreterAllocateTensors(other));
  CHECK(maps(interpreter, FLOATS(2), FLOATS(2)) && maps(interpreter, FLOATS(3), FLOATS(5)));
  CHECK(maps(other, FLOATS(1), FLOATS(1)));
  CHECK_OK(TfLiteInterpreterResetVariableTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(4), FLOATS(4)) && maps(other, FLOATS(1), FLOATS(2)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteInterpreterDelete(other);
}

static void reports_an_early_invoke_once(void) {
  TfLiteInterpreter* interpreter = load("sixfold", new_options());
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
  CHECK(error_count == 1 && strcmp(last_error, "Invoke called on model that is not ready.") == 0);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK_OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, INTS(2, 4)));
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && error_count == 2);
  TfLiteInterpreterDelete(interpreter);
}

static void gives_no_model_for_garbage_or_a_missing_file(void) {
  static const char kGarbage[] = "These bytes are no FlatBuffer, let alone a model.";
  static _Alignas(16) char bytes[4096];
  CHECK(TfLiteModelCreate(kGarbage, sizeof kGarbage) == NULL);
  CHECK(TfLiteModelCreate(bytes, read_model("sixfold", bytes, sizeof bytes) / 2) == NULL);
  CHECK(TfLiteModelCreateFromFile(model_path("missing")) == NULL);
  CHECK(TfLiteInterpreterCreate(NULL, NULL) == NULL);
}

static void tells_the_reporter_why_there_is_no_model(void) {
  CHECK(!TfLiteModelCreateFromFileWithErrorReporter(model_path("missing"), record_error,
                                                    &error_count));
  CHECK(error_count > 0);
  error_count = 0;
  CHECK(
      !TfLiteModelCreateWithErrorReporter("garbage, not a model", 20, record_error, &error_count));
  CHECK(error_count > 0);
}

static void never_takes_a_path_for_a_format(void) {
  CHECK(!TfLiteModelCreateFromFileWithErrorReporter("100%s%n", record_error, &error_count));
  CHECK(error_count == 1 && strstr(last_error, "100%s%n") != NULL);
}

static void check_model_at(size_t offset) {
  static _Alignas(16) char bytes[4096];
  const size_t size = read_model("sixfold", bytes + offset, sizeof bytes - offset);
  TfLiteModel* model = TfLiteModelCreate(bytes + offset, size);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, NULL);
  TfLiteModelDelete(model);
  CHECK(interpreter != NULL);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4), FLOATS(6, 12, 18, 24)));
  TfLiteInterpreterDelete(interpreter);
}

static void reads_a_model_from_memory(void) { check_model_at(0); }
static void reads_a_model_from_unaligned_memory(void) { check_model_at(1); }

static void runs_signatures_that_share_a_variable(void) {
  TfLiteInterpreter* interpreter = load("signatures", new_options());
  CHECK(TfLiteInterpreterGetSignatureCount(interpreter) == 2);
  CHECK(strcmp(TfLiteInterpreterGetSignatureKey(interpreter, 1), "offset") == 0);
  CHECK(TfLiteInterpreterGetSignatureKey(interpreter, 2) == NULL);
  CHECK(TfLiteInterpreterGetSignatureRunner(interpreter, "absent") == NULL);
  TfLiteSignatureRunner* store = TfLiteInterpreterGetSignatureRunner(interpreter, "store");
  TfLiteSignatureRunner* offset = TfLiteInterpreterGetSignatureRunner(interpreter, "offset");
  CHECK(TfLiteSignatureRunnerGetInputCount(offset) == 1);
  CHECK(TfLiteSignatureRunnerGetOutputCount(offset) == 1);
  CHECK(strcmp(TfLiteSignatureRunnerGetInputName(offset, 0), "values") == 0);
  CHECK(strcmp(TfLiteSignatureRunnerGetOutputName(offset, 0), "sums") == 0);
  CHECK(TfLiteSignatureRunnerGetInputName(offset, 1) == NULL);
  CHECK(TfLiteSignatureRunnerGetInputTensor(offset, "value") == NULL);
  CHECK(TfLiteSignatureRunnerInvoke(store) == kTfLiteError);

  CHECK_OK(TfLiteSignatureRunnerAllocateTensors(store));
  CHECK(fill(TfLiteSignatureRunnerGetInputTensor(store, "value"), FLOATS(10)));
  CHECK_OK(TfLiteSignatureRunnerInvoke(store));
  CHECK(holds(TfLiteSignatureRunnerGetOutputTensor(store, "doubled"), FLOATS(20)));

  CHECK_OK(TfLiteSignatureRunnerResizeInputTensor(offset, "values", INTS(3)));
  CHECK_OK(TfLiteSignatureRunnerAllocateTensors(offset));
  TfLiteTensor* values = TfLiteSignatureRunnerGetInputTensor(offset, "values");
  CHECK(TfLiteIntArrayEqualsArray(values->dims_signature, 1, (int[]){-1}));
  CHECK(fill(values, FLOATS(1, 2, 3)));
  CHECK_OK(TfLiteSignatureRunnerInvoke(offset));
  CHECK(holds(TfLiteSignatureRunnerGetOutputTensor(offset, "sums"), FLOATS(11, 12, 13)));

  // The interpreter itself runs the first subgraph, and a reset spares resource variables.
  CHECK(maps(interpreter, FLOATS(100), FLOATS(200)));
  CHECK_OK(TfLiteInterpreterResetVariableTensors(interpreter));
  CHECK(fill(values, FLOATS(1, 2, 3)));
  CHECK_OK(TfLiteSignatureRunnerInvoke(offset));
  CHECK(holds(TfLiteSignatureRunnerGetOutputTensor(offset, "sums"), FLOATS(101, 102, 103)));
  TfLiteSignatureRunnerDelete(store);
  TfLiteSignatureRunnerDelete(offset);
  TfLiteInterpreterDelete(interpreter);
}

static void finds_tensors_by_their_number(void) {
  TfLiteInterpreter* interpreter = load("sixfold", new_options());
  CHECK(TfLiteSchemaVersion() == 3 && TfLiteExtensionApisVersion()[0] == '2');
  CHECK(TfLiteInterpreterInputTensorIndices(interpreter)[0] == 1);
  CHECK(TfLiteInterpreterOutputTensorIndices(interpreter)[0] == 3);
  CHECK(TfLiteInterpreterGetTensor(interpreter, 1) ==
        TfLiteInterpreterGetInputTensor(interpreter, 0));
  CHECK(strcmp(TfLiteInterpreterGetTensor(interpreter, 2)->name, "doubled") == 0);
  const TfLiteTensor* three = TfLiteInterpreterGetTensor(interpreter, 0);
  CHECK(three->allocation_type == kTfLiteMmapRo && holds(three, FLOATS(3)));
  CHECK(TfLiteInterpreterGetTensor(interpreter, 99) == NULL);
  TfLiteInterpreterDelete(interpreter);
}

static void copies_options(void) {
  TfLiteInterpreterOptions* original = new_options();
  TfLiteInterpreterOptions* copy = TfLiteInterpreterOptionsCopy(original);
  TfLiteInterpreterOptionsDelete(original);
  TfLiteInterpreter* interpreter = load("sixfold", copy);
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && error_count == 1);
  TfLiteInterpreterDelete(interpreter);
}

static void works_in_the_callers_memory(void) {
  _Alignas(64) float x[4] = {1, 2, 3, 4};
  _Alignas(64) float y[4];
  TfLiteInterpreter* interpreter = load("sixfold", new_options());
  const TfLiteCustomAllocation unaligned = {x + 1, 16}, input = {x, 16}, output = {y, 16};
  CHECK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 1, &unaligned, 0) != kTfLiteOk);
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 1, &input, 0));
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 3, &output, 0));
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(y[0] == 6 && y[3] == 24);
  CHECK(!resize(interpreter, INTS(5)));
  TfLiteInterpreterDelete(interpreter);
}

static void refuses_bad_arguments(void) {
  TfLiteInterpreter* interpreter = load("sixfold", new_options());
  TfLiteTensor* x = TfLiteInterpreterGetInputTensor(interpreter, 0);
  CHECK(TfLiteInterpreterGetInputTensor(interpreter, 1) == NULL);
  CHECK(TfLiteInterpreterGetOutputTensor(interpreter, -1) == NULL);
  CHECK(TfLiteTensorDim(x, 2) == -1 && !fill(x, FLOATS(1, 2, 3, 4)));
  error_count = 0;
  CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 1, INTS(4)) == kTfLiteError);
  CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, NULL, 1) == kTfLiteError);
  CHECK(!resize(interpreter, INTS(-1, 4)) && !resize(interpreter, INTS(1 << 30, 1 << 30, 1 << 30)));
  CHECK(!resize(interpreter, (const int[64]){0}, 64));
  CHECK(error_count == 5 && has_shape(x, INTS(1, 4)));
  CHECK(TfLiteInterpreterInvoke(NULL) == kTfLiteError && TfLiteModelCreateFromFile(NULL) == NULL);
  CHECK(TfLiteTensorData(NULL) == NULL && TfLiteSignatureRunnerInvoke(NULL) == kTfLiteError);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4), FLOATS(6, 12, 18, 24)));
  TfLiteInterpreterDelete(interpreter);
}

const Test kInterpreterTests[] = {
    TEST(runs_after_model_and_options_are_deleted, kEveryLibrary),
    TEST(tensors_have_googles_layout, kEveryLibrary),
    TEST(gives_quantization_parameters, kEveryLibrary),
    TEST(resizes_inputs_that_are_declared_static, kEveryLibrary),
    TEST(accepts_shapes_that_overflow_until_resized, kEveryLibrary),
    TEST(recovers_from_shapes_that_do_not_fit, kEveryLibrary),
    TEST(sizes_outputs_by_their_data, kEveryLibrary),
    TEST(keeps_and_resets_variables, kEveryLibrary),
    TEST(reports_an_early_invoke_once, kEveryLibrary),
    TEST(gives_no_model_for_garbage_or_a_missing_file, kEveryLibrary),
    TEST(reads_a_model_from_memory, kEveryLibrary),
    TEST(tells_the_reporter_why_there_is_no_model, kRecentLibraries),
    TEST(runs_signatures_that_share_a_variable, kRecentLibraries),
    TEST(finds_tensors_by_their_number, kRecentLibraries),
    TEST(copies_options, kRecentLibraries),
    TEST(works_in_the_callers_memory, kRecentLibraries),
    TEST(reads_a_model_from_unaligned_memory, kLinnetOnly),
    TEST(never_takes_a_path_for_a_format, kLinnetOnly),
    TEST(refuses_bad_arguments, kLinnetOnly),
    {0},
};
