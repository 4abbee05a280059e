// SPDX-License-Identifier: Apache-2.0

// A small test harness in C, so that our headers and ABI are tested from C.
#pragma once

#include <stdio.h>
#include <string.h>

#include "tensorflow/lite/c/c_api_experimental.h"

// Leaves the test on failure.
#define CHECK(condition)                  \
  do {                                    \
    if (condition) break;                 \
    fail(__FILE__, __LINE__, #condition); \
    return;                               \
  } while (0)
#define CHECK_OK(call) CHECK((call) == kTfLiteOk)

// An array and its length, as two arguments.
#define ARRAY(type, ...) (const type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define FLOATS(...) ARRAY(float, __VA_ARGS__)
#define INTS(...) ARRAY(int, __VA_ARGS__)

// The tests also run on Google's builds, the oldest of which (2.9) lacks some of the API.
typedef enum { kEveryLibrary, kRecentLibraries, kLinnetOnly } Scope;

typedef struct {
  const char* name;
  void (*run)(void);
  Scope scope;
} Test;
#define TEST(function, scope) \
  { #function, function, scope }

// Each list ends with an entry without a name.
extern const Test kInterpreterTests[];
extern const Test kOperatorTests[];
extern const Test kDelegateTests[];
extern const Test kHostingTests[];
extern const Test kInsightTests[];
extern const Test kAllocationTests[];
extern const Test kStateTests[];
extern const Test kStringTests[];
extern const Test kWeightTests[];

// The custom operator of models/custom.json: it writes its input several times in a row.
extern const TfLiteRegistration kRepeat;

void fail(const char* file, int line, const char* condition);

// What the error reporter has received in this test.
extern int error_count;
extern char last_error[1024];
void record_error(void* user_data, const char* format, va_list args);

// Valid until the next call.
const char* model_path(const char* name);
extern const char* delegate_path;
extern const char* faulty_delegate_path;
extern const char* opaque_delegate_path;

// Options whose reporter is record_error.
TfLiteInterpreterOptions* new_options(void);
TfLiteInterpreterOptions* options_with_delegate(TfLiteDelegate* delegate);
// Deletes the model and the options as soon as the interpreter exists, which may be NULL.
TfLiteInterpreter* load(const char* name, TfLiteInterpreterOptions* options);

bool has_shape(const TfLiteTensor* tensor, const int* dims, size_t rank);
bool fill(TfLiteTensor* tensor, const float* values, size_t count);
bool holds(const TfLiteTensor* tensor, const float* values, size_t count);
// Fills the first input, invokes, and compares the first output.
bool maps(TfLiteInterpreter* interpreter, const float* input, size_t input_count,
          const float* output, size_t output_count);
// Resizes the first input and allocates.
bool resize(TfLiteInterpreter* interpreter, const int* dims, size_t rank);
