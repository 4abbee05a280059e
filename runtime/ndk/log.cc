// SPDX-License-Identifier: Apache-2.0

#include <android/log.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

std::atomic<int32_t> minimum_priority = ANDROID_LOG_DEFAULT;

}  // namespace

int32_t __android_log_set_minimum_priority(int32_t priority) {
  return minimum_priority.exchange(priority);
}

int32_t __android_log_get_minimum_priority() { return minimum_priority; }

int __android_log_is_loggable(int prio, const char* /*tag*/, int default_prio) {
  const int32_t minimum = minimum_priority;
  return prio >= (minimum != ANDROID_LOG_DEFAULT ? minimum : default_prio) ? 1 : 0;
}

int __android_log_write(int prio, const char* tag, const char* text) {
  if (__android_log_is_loggable(prio, tag, ANDROID_LOG_VERBOSE) == 0) return -EPERM;
  const std::string_view message = text != nullptr ? text : "";
  std::fprintf(stderr, "%c/%s: %s%s", "??VDIWEFS"[std::clamp<int>(prio, 0, ANDROID_LOG_SILENT)],
               tag != nullptr ? tag : program_invocation_short_name, text != nullptr ? text : "",
               message.ends_with('\n') ? "" : "\n");
  return 1;
}

int __android_log_vprint(int prio, const char* tag, const char* fmt, va_list ap) {
  char text[4096];  // Android truncates messages at a shorter length.
  std::vsnprintf(text, sizeof text, fmt, ap);
  return __android_log_write(prio, tag, text);
}

int __android_log_print(int prio, const char* tag, const char* fmt, ...) {
  va_list arguments;
  va_start(arguments, fmt);
  const int result = __android_log_vprint(prio, tag, fmt, arguments);
  va_end(arguments);
  return result;
}

void __android_log_assert(const char* cond, const char* tag, const char* fmt, ...) {
  if (fmt != nullptr) {
    va_list arguments;
    va_start(arguments, fmt);
    __android_log_vprint(ANDROID_LOG_FATAL, tag, fmt, arguments);
    va_end(arguments);
  } else {
    __android_log_print(ANDROID_LOG_FATAL, tag, "Assertion failed: %s",
                        cond != nullptr ? cond : "?");
  }
  std::abort();
}
