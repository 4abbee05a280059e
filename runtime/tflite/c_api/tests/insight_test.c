// SPDX-License-Identifier: Apache-2.0

// What a program can see of a run: intermediate tensors, state and telemetry.
#include "runtime/tflite/c_api/tests/harness.h"
#include "tensorflow/lite/c/c_api_linnet.h"

enum { kDoubled = 2, kState = 3 };  // In "sixfold" and "running_sum".

static void an_intermediate_tensor_follows_resizes(void) {
  TfLiteInterpreter* interpreter = load("sixfold", new_options());
  const TfLiteTensor* doubled = TfLiteInterpreterGetTensor(interpreter, kDoubled);
  CHECK(resize(interpreter, INTS(5, 3)) && has_shape(doubled, INTS(5, 3)) && doubled->bytes == 60);
  CHECK(resize(interpreter, INTS(2)) && has_shape(doubled, INTS(2)) && doubled->data.f == NULL);
  TfLiteInterpreterDelete(interpreter);
}

static void a_preserved_tensor_is_that_of_the_last_run(void) {
  TfLiteInterpreterOptions* options = new_options();
  TfLiteLinnetInterpreterOptionsSetPreserveAllTensors(options, true);
  TfLiteInterpreter* interpreter = load("sixfold", options);
  CHECK(resize(interpreter, INTS(2)) && maps(interpreter, FLOATS(1, 2), FLOATS(6, 12)));
  CHECK(fill(TfLiteInterpreterGetInputTensor(interpreter, 0), FLOATS(7, 8)));
  const TfLiteTensor* doubled = TfLiteLinnetInterpreterFetchTensor(interpreter, 0, kDoubled);
  CHECK(holds(doubled, FLOATS(2, 4)));
  CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), FLOATS(6, 12)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(holds(doubled, FLOATS(14, 16)));
  CHECK(resize(interpreter, INTS(1)) && maps(interpreter, FLOATS(3), FLOATS(18)));
  CHECK(holds(doubled, FLOATS(6)));
  TfLiteInterpreterDelete(interpreter);
}

static void fetching_never_runs_a_model_with_state_twice(void) {
  for (int preserves = 0; preserves < 2; ++preserves) {
    TfLiteInterpreterOptions* options = new_options();
    TfLiteLinnetInterpreterOptionsSetPreserveAllTensors(options, preserves);
    TfLiteInterpreter* interpreter = load("counter", options);
    CHECK(resize(interpreter, INTS(1)) && maps(interpreter, FLOATS(10), FLOATS(12)));
    const TfLiteContext* context = TfLiteLinnetInterpreterGetContext(interpreter, 0);
    int fetched = 0;
    for (int index = 0; index < (int)context->tensors_size; ++index) {
      const bool was_hidden = context->tensors[index].data.data == NULL;
      const TfLiteTensor* tensor = TfLiteLinnetInterpreterFetchTensor(interpreter, 0, index);
      CHECK(!was_hidden || tensor == NULL);
      fetched += tensor != NULL && tensor->allocation_type != kTfLiteMmapRo;
    }
    CHECK((fetched > 2) == preserves && maps(interpreter, FLOATS(10), FLOATS(13)));
    TfLiteInterpreterDelete(interpreter);
  }
}

static void recurrent_state_can_be_read_and_set(void) {
  TfLiteInterpreter* interpreter = load("running_sum", new_options());
  CHECK(TfLiteInterpreterGetVariableTensorCount(interpreter) == 1);
  TfLiteTensor* state = TfLiteInterpreterGetVariableTensor(interpreter, 0);
  CHECK(state == TfLiteInterpreterGetTensor(interpreter, kState));
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(2), FLOATS(2)) && holds(state, FLOATS(2)));
  CHECK(fill(state, FLOATS(10)) && maps(interpreter, FLOATS(1), FLOATS(11)));
  CHECK_OK(TfLiteLinnetInterpreterResizeTensor(interpreter, kState, INTS(2, 1)));
  CHECK(resize(interpreter, INTS(2, 1)) && maps(interpreter, FLOATS(1, 2), FLOATS(1, 2)));
  CHECK(maps(interpreter, FLOATS(1, 2), FLOATS(2, 4)));
  TfLiteInterpreterDelete(interpreter);
}

static int events, kernels;
static uint64_t last_status;

static void count_event(TfLiteTelemetryProfilerStruct* profiler, const char* name,
                        uint64_t status) {
  (void)profiler;
  events += strcmp(name, "Invoke") == 0;
  last_status = status;
}

static void count_kernel(TfLiteTelemetryProfilerStruct* profiler, const char* name,
                         uint64_t microseconds, int64_t op, int64_t subgraph) {
  (void)profiler, (void)name, (void)microseconds;
  kernels += op == 0 && subgraph == 0;
}

static void a_profiler_hears_of_each_run(void) {
  TfLiteTelemetryProfilerStruct profiler = {.ReportTelemetryEvent = count_event,
                                            .ReportOpInvokeEvent = count_kernel};
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsSetTelemetryProfiler(options, &profiler);
  TfLiteInterpreter* interpreter = load("sixfold", options);
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError &&
        (uint32_t)last_status == kTfLiteError);
  CHECK(resize(interpreter, INTS(1)) && maps(interpreter, FLOATS(1), FLOATS(6)));
  CHECK(events == 2 && kernels == 1 && (uint32_t)last_status == kTfLiteOk);
  TfLiteInterpreterDelete(interpreter);
}

const Test kInsightTests[] = {
    TEST(an_intermediate_tensor_follows_resizes, kLinnetOnly),
    TEST(a_preserved_tensor_is_that_of_the_last_run, kLinnetOnly),
    TEST(fetching_never_runs_a_model_with_state_twice, kLinnetOnly),
    TEST(recurrent_state_can_be_read_and_set, kLinnetOnly),
    TEST(a_profiler_hears_of_each_run, kLinnetOnly),
    {0},
};
