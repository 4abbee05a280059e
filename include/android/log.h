// SPDX-License-Identifier: Apache-2.0

/* Android's log. On Linux its lines go to standard error, as "W/tag: text". */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "api-level.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum android_LogPriority {
  ANDROID_LOG_UNKNOWN = 0,
  ANDROID_LOG_DEFAULT,
  ANDROID_LOG_VERBOSE,
  ANDROID_LOG_DEBUG,
  ANDROID_LOG_INFO,
  ANDROID_LOG_WARN,
  ANDROID_LOG_ERROR,
  ANDROID_LOG_FATAL,
  ANDROID_LOG_SILENT,
} android_LogPriority;

/** These write one message. They give 1, or -EPERM if its priority is below the minimum. */
int __android_log_write(int prio, const char* tag, const char* text);
int __android_log_print(int prio, const char* tag, const char* fmt, ...)
    __attribute__((format(printf, 3, 4)));
int __android_log_vprint(int prio, const char* tag, const char* fmt, va_list ap)
    __attribute__((format(printf, 3, 0)));

/** Writes the message, or without `fmt` the condition, and aborts the program. */
void __android_log_assert(const char* cond, const char* tag, const char* fmt, ...)
    __attribute__((noreturn, format(printf, 3, 4)));

/** Sets the minimum priority, and gives the previous one. ANDROID_LOG_DEFAULT is no minimum. */
int32_t __android_log_set_minimum_priority(int32_t priority);
int32_t __android_log_get_minimum_priority(void);

/** Whether `prio` reaches the minimum or, where none is set, `default_prio`. */
int __android_log_is_loggable(int prio, const char* tag, int default_prio);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
