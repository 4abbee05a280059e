// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/c_api/tests/harness.h"

int error_count;
char last_error[1024];
const char* delegate_path;
const char* faulty_delegate_path;
const char* opaque_delegate_path;

static const char* model_directory;
static bool has_failed;

void fail(const char* file, int line, const char* condition) {
  printf("# %s:%d: expected %s\n# last error: %s\n", file, line, condition, last_error);
  has_failed = true;
}

void record_error(void* user_data, const char* format, va_list args) {
  ++*(int*)user_data;
  vsnprintf(last_error, sizeof last_error, format, args);
}

const char* model_path(const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s.bin", model_directory, name);
  return path;
}

TfLiteInterpreterOptions* new_options(void) {
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetErrorReporter(options, record_error, &error_count);
  return options;
}

TfLiteInterpreterOptions* options_with_delegate(TfLiteDelegate* delegate) {
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsAddDelegate(options, delegate);
  return options;
}

TfLiteInterpreter* load(const char* name, TfLiteInterpreterOptions* options) {
  TfLiteModel* model = TfLiteModelCreateFromFile(model_path(name));
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteModelDelete(model);
  TfLiteInterpreterOptionsDelete(options);
  return interpreter;
}

bool has_shape(const TfLiteTensor* tensor, const int* dims, size_t rank) {
  return TfLiteIntArrayEqualsArray(tensor->dims, (int)rank, dims);
}

bool fill(TfLiteTensor* tensor, const float* values, size_t count) {
  return TfLiteTensorCopyFromBuffer(tensor, values, count * sizeof(float)) == kTfLiteOk;
}

bool holds(const TfLiteTensor* tensor, const float* values, size_t count) {
  if (tensor->bytes != count * sizeof(float)) return false;
  for (size_t i = 0; i < count; ++i) {
    if (tensor->data.f[i] != values[i]) return false;
  }
  return true;
}

bool maps(TfLiteInterpreter* interpreter, const float* input, size_t input_count,
          const float* output, size_t output_count) {
  return fill(TfLiteInterpreterGetInputTensor(interpreter, 0), input, input_count) &&
         TfLiteInterpreterInvoke(interpreter) == kTfLiteOk &&
         holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), output, output_count);
}

bool resize(TfLiteInterpreter* interpreter, const int* dims, size_t rank) {
  return TfLiteInterpreterResizeInputTensor(interpreter, 0, dims, (int)rank) == kTfLiteOk &&
         TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk;
}

static Scope scope_of_library(void) {
  if (strstr(TfLiteVersion(), "linnet") != NULL) return kLinnetOnly;
  return strncmp(TfLiteVersion(), "2.9.", 4) == 0 ? kEveryLibrary : kRecentLibraries;
}

// Prints TAP.
int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: %s MODEL_DIRECTORY LIBLINNET_DELEGATE LIBFAULTY_DELEGATE\n", argv[0]);
    return 2;
  }
  model_directory = argv[1];
  delegate_path = argv[2];
  faulty_delegate_path = argv[3];
  char opaque[4096];
  snprintf(opaque, sizeof opaque, "%s/libopaque_delegate.so", model_directory);
  opaque_delegate_path = opaque;
  setvbuf(stdout, NULL, _IOLBF, 0);
  printf("# TFLite %s\n", TfLiteVersion());
  const Test* const lists[] = {kInterpreterTests, kOperatorTests, kDelegateTests,
                               kHostingTests,     kInsightTests,  kAllocationTests,
                               kStateTests,       kStringTests,   kWeightTests};
  int count = 0, failures = 0;
  for (size_t i = 0; i < sizeof lists / sizeof *lists; ++i) {
    for (const Test* test = lists[i]; test->name != NULL; ++test) {
      const bool applies = test->scope <= scope_of_library();
      has_failed = false;
      error_count = 0;
      last_error[0] = '\0';
      if (applies) test->run();
      failures += has_failed;
      printf("%s %d %s%s\n", has_failed ? "not ok" : "ok", ++count, test->name,
             applies ? "" : " # SKIP this library lacks the feature");
    }
  }
  printf("1..%d\n", count);
  return failures > 0;
}
