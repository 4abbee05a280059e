// SPDX-License-Identifier: Apache-2.0

// Where the C++ classes send the causes of failures.
#ifndef TENSORFLOW_LITE_ERROR_REPORTER_H_
#define TENSORFLOW_LITE_ERROR_REPORTER_H_

#include <cstdarg>
#include <cstdio>

namespace tflite {

class ErrorReporter {
 public:
  virtual ~ErrorReporter() = default;
  virtual int Report(const char* format, va_list args) = 0;

  int Report(const char* format, ...) {
    va_list args;
    va_start(args, format);
    const int length = Report(format, args);
    va_end(args);
    return length;
  }

  // The form that the C API takes, with the reporter as its user data.
  static void ReportFromC(void* self, const char* format, va_list args) {
    static_cast<ErrorReporter*>(self)->Report(format, args);
  }
};

struct StderrReporter : ErrorReporter {
  using ErrorReporter::Report;
  int Report(const char* format, va_list args) override {
    std::fputs("ERROR: ", stderr);
    const int length = std::vfprintf(stderr, format, args);
    std::fputc('\n', stderr);
    return length;
  }
};

inline ErrorReporter* DefaultErrorReporter() {
  static ErrorReporter* const reporter = new StderrReporter;
  return reporter;
}

}  // namespace tflite

#define TF_LITE_REPORT_ERROR(reporter, ...) \
  static_cast<tflite::ErrorReporter*>(reporter)->Report(__VA_ARGS__)

#endif  // TENSORFLOW_LITE_ERROR_REPORTER_H_
