// SPDX-License-Identifier: Apache-2.0

// A large model's weights: one copy of them, whatever happens to their file.

#include <stdlib.h>
#include <unistd.h>

#include "runtime/tflite/c_api/tests/harness.h"

// As in models/dense.json.
enum { kSide = 2048, kWeightsOffset = 4096, kWeightBytes = kSide * kSide * sizeof(float) };

static const char* dense_path(void) {
  static char name[32];
  snprintf(name, sizeof name, "dense-%d", (int)getpid());
  return model_path(name);
}

// Overwrites the file, as `cp` does, with a model whose weights all have this value.
static void write_dense(float weight) {
  char head[kWeightsOffset] = {0};
  FILE* file = fopen(model_path("dense"), "rb");
  if (fread(head, 1, sizeof head, file) == sizeof head) abort();
  fclose(file);
  file = fopen(dense_path(), "wb");
  fwrite(head, 1, sizeof head, file);
  float row[kSide];
  for (int i = 0; i < kSide; ++i) row[i] = weight;
  for (int i = 0; i < kSide; ++i) fwrite(row, 1, sizeof row, file);
  fclose(file);
}

static TfLiteInterpreter* interpreter_of(const TfLiteModel* model) {
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsSetNumThreads(options, 1);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteInterpreterOptionsDelete(options);
  return interpreter;
}

static const float kRefused = -1;

// Runs a signature so that its last result is one of the weights. `size` is the number of rows to
// multiply, or the row to look up.
static float weight_seen_by(TfLiteInterpreter* interpreter, const char* key, int size) {
  TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(interpreter, key);
  TfLiteTensor* x = TfLiteSignatureRunnerGetInputTensor(runner, "x");
  const TfLiteTensor* y = TfLiteSignatureRunnerGetOutputTensor(runner, "y");
  const bool multiplies = x->type == kTfLiteFloat32;
  if (multiplies) TfLiteSignatureRunnerResizeInputTensor(runner, "x", INTS(size, kSide));
  float weight = kRefused;
  if (TfLiteSignatureRunnerAllocateTensors(runner) == kTfLiteOk) {
    memset(x->data.data, 0, x->bytes);
    if (multiplies) {
      x->data.f[size * kSide - 1] = 1;
    } else {
      x->data.i32[0] = size;
    }
    if (TfLiteSignatureRunnerInvoke(runner) == kTfLiteOk) {
      weight = y->data.f[y->bytes / sizeof(float) - 1];
    }
  }
  TfLiteSignatureRunnerDelete(runner);
  return weight;
}

static bool is_old_or_refused(float weight) {
  return weight == 2 || (weight == kRefused && strstr(last_error, "file has changed") != NULL);
}

static void check_change(void (*change)(void), bool leaves_old_file) {
  // With an accelerator present, all weights would be read at once, and no error would follow.
  setenv("LINNET_DEVICES", "linnet-cpu,nnapi-reference", 1);
  write_dense(2);
  TfLiteModel* model = TfLiteModelCreateFromFile(dense_path());
  TfLiteInterpreter* busy = interpreter_of(model);
  TfLiteInterpreter* idle = interpreter_of(model);
  CHECK(weight_seen_by(busy, "first", 1) == 2 && weight_seen_by(busy, "row", 5) == 2);
  change();
  CHECK(weight_seen_by(busy, "first", 1) == 2);
  CHECK(is_old_or_refused(weight_seen_by(busy, "first", 9)));
  CHECK(is_old_or_refused(weight_seen_by(busy, "second", 2)));
  CHECK(is_old_or_refused(weight_seen_by(busy, "row", 2000)));
  CHECK(weight_seen_by(busy, "row", 5) == 2);
  // Deleting the only interpreter that has run frees the packed weights.
  TfLiteInterpreterDelete(busy);
  CHECK(is_old_or_refused(weight_seen_by(idle, "first", 1)));
  CHECK((error_count == 0) == leaves_old_file);
  TfLiteInterpreterDelete(idle);

  write_dense(4);
  TfLiteModel* reloaded = TfLiteModelCreateFromFile(dense_path());
  TfLiteInterpreter* fresh = interpreter_of(reloaded);
  CHECK(weight_seen_by(fresh, "first", 1) == 4);
  TfLiteInterpreterDelete(fresh);
  TfLiteModelDelete(reloaded);
  TfLiteModelDelete(model);
  unlink(dense_path());
  unsetenv("LINNET_DEVICES");
}

static void overwrite(void) { write_dense(3); }
static void cut(void) { CHECK(truncate(dense_path(), 100) == 0); }
static void replace(void) {
  unlink(dense_path());
  write_dense(3);
}

static void survives_a_file_that_is_overwritten(void) { check_change(overwrite, false); }
static void survives_a_file_that_is_cut(void) { check_change(cut, false); }
static void ignores_a_file_that_is_replaced(void) { check_change(replace, true); }

static long resident_bytes(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%*d %ld", &pages) != 1) abort();
  fclose(file);
  return pages * getpagesize();
}

static void interpreters_signatures_and_shapes_share_their_weights(void) {
  write_dense(2);
  TfLiteModel* model = TfLiteModelCreateFromFile(dense_path());
  unlink(dense_path());
  TfLiteInterpreter* interpreters[6];
  long with_one = 0;
  for (int i = 0; i < 6; ++i) {
    interpreters[i] = interpreter_of(model);
    CHECK(weight_seen_by(interpreters[i], "first", 1) == 2);
    if (i == 0) with_one = resident_bytes();
  }
  CHECK(weight_seen_by(interpreters[0], "second", 7) == 2);
  CHECK(weight_seen_by(interpreters[1], "first", 20) == 2);
  CHECK(resident_bytes() - with_one < kWeightBytes * 3 / 4);
  for (int i = 0; i < 6; ++i) TfLiteInterpreterDelete(interpreters[i]);
  TfLiteModelDelete(model);
}

const Test kWeightTests[] = {
    // Must run first: a second copy of the weights could hide in memory that other tests have
    // freed.
    TEST(interpreters_signatures_and_shapes_share_their_weights, kLinnetOnly),
    TEST(survives_a_file_that_is_overwritten, kLinnetOnly),
    TEST(survives_a_file_that_is_cut, kLinnetOnly),
    TEST(ignores_a_file_that_is_replaced, kLinnetOnly),
    {0},
};
