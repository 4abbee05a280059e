// SPDX-License-Identifier: Apache-2.0

// Loops, variables and caches that are updated in place.

#include "runtime/tflite/c_api/tests/harness.h"

static void outputs_behind_control_flow_are_ready_after_a_resize(void) {
  TfLiteInterpreter* interpreter = load("loop", new_options());
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(1, 2), FLOATS(8, 16)));
  CHECK(resize(interpreter, INTS(5)));
  const TfLiteTensor* doubled = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  const TfLiteTensor* negated = TfLiteInterpreterGetOutputTensor(interpreter, 1);
  CHECK(has_shape(doubled, INTS(5)) && has_shape(negated, INTS(5)));
  const void* const addresses[] = {doubled->data.data, negated->data.data};
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4, 5), FLOATS(8, 16, 24, 32, 40)));
  CHECK(holds(negated, FLOATS(-8, -16, -24, -32, -40)));
  CHECK(doubled->data.data == addresses[0] && negated->data.data == addresses[1]);
  TfLiteInterpreterDelete(interpreter);
}

static void a_loop_may_write_over_its_input(void) {
  _Alignas(64) float x[2] = {1, 2};
  const TfLiteCustomAllocation memory = {x, sizeof x};
  TfLiteInterpreter* interpreter = load("loop", new_options());
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 0, &memory, 0));
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 3, &memory, 0));
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  for (int run = 0; run < 2; ++run) CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(x[0] == 64 && x[1] == 128);
  CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 1), FLOATS(-64, -128)));
  TfLiteInterpreterDelete(interpreter);
}

static void a_stream_shifts_and_updates_its_cache_in_place(void) {
  _Alignas(64) float cache[4] = {0};
  const TfLiteCustomAllocation memory = {cache, sizeof cache};
  TfLiteInterpreter* interpreter = load("stream", new_options());
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 2, &memory, 0));
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(interpreter, 10, &memory, 0));
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  int32_t* position = TfLiteInterpreterGetInputTensor(interpreter, 1)->data.i32;
  for (int step = 1; step <= 100; ++step) {
    *position = step % 4;
    CHECK(maps(interpreter, FLOATS(step), FLOATS(step > 3 ? step - 3 : 0)));
    CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 2), FLOATS(step > 4 ? step - 4 : 0)));
  }
  CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 1), FLOATS(100, 97, 98, 99)));
  CHECK(cache[0] == 100);
  *position = 4;
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && strstr(last_error, "outside"));
  TfLiteInterpreterDelete(interpreter);
}

const Test kStateTests[] = {
    TEST(outputs_behind_control_flow_are_ready_after_a_resize, kLinnetOnly),
    TEST(a_loop_may_write_over_its_input, kLinnetOnly),
    TEST(a_stream_shifts_and_updates_its_cache_in_place, kLinnetOnly),
    {0},
};
