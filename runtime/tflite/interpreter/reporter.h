// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdarg>

#include "runtime/base/float_mode.h"
#include "runtime/base/status.h"
#include "tensorflow/lite/c/c_api_types.h"

namespace linnet::tflite {

// Where failures are reported: the program's callback, or the log if it has set none.
struct Reporter {
  void (*callback)(void* user_data, const char* format, va_list args) = nullptr;
  void* user_data = nullptr;

  void report(const Status& failure) const noexcept;

  // The body of a C function. Runs something that returns a Status, and reports a failure once.
  template <typename Function>
  TfLiteStatus run(Function&& function) const {
    const DefaultFloatMode mode;
    const Status status = without_exceptions(function);
    if (status.ok()) [[likely]]
      return kTfLiteOk;
    report(status);
    return kTfLiteError;
  }

  // The same for something that returns a Result of a pointer. A failure gives null.
  template <typename T, typename Function>
  T* find(Function&& function) const {
    const DefaultFloatMode mode;
    const Result<T*> result = without_exceptions([&]() -> Result<T*> { return function(); });
    if (result.ok()) return *result;
    report(result.status());
    return nullptr;
  }
};

// Logs a null argument of the calling C function and returns true. There is no handle through which
// to reach the program's reporter.
bool is_missing(const void* argument, const char* function = __builtin_FUNCTION()) noexcept;

}  // namespace linnet::tflite
