// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/reporter.h"

#include "runtime/base/log.h"

namespace linnet::tflite {
namespace {

void call_back(const Reporter* reporter, const char* format, ...) {
  va_list args;
  va_start(args, format);
  reporter->callback(reporter->user_data, format, args);
  va_end(args);
}

}  // namespace

void Reporter::report(const Status& failure) const noexcept {
  const std::string& message = failure.message();
  if (callback == nullptr) return log(LogLevel::kError, message);
  // Language bindings that cannot expand a va_list show only the format, so the message itself is
  // passed as the format where that is safe.
  if (message.find('%') == std::string::npos) return call_back(this, message.c_str());
  call_back(this, "%s", message.c_str());
}

bool is_missing(const void* argument, const char* function) noexcept {
  if (argument != nullptr) [[likely]]
    return false;
  Reporter().run([&] { return error(Code::kNull, function, " was given NULL"); });
  return true;
}

}  // namespace linnet::tflite
