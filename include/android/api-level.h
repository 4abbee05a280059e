// SPDX-License-Identifier: Apache-2.0

/* Android's API levels, for programs that test them. Linnet reports the level of Android 14. */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#define __ANDROID_API_FUTURE__ 10000
#define __ANDROID_API_G__ 9
#define __ANDROID_API_I__ 14
#define __ANDROID_API_J__ 16
#define __ANDROID_API_J_MR1__ 17
#define __ANDROID_API_J_MR2__ 18
#define __ANDROID_API_K__ 19
#define __ANDROID_API_L__ 21
#define __ANDROID_API_L_MR1__ 22
#define __ANDROID_API_M__ 23
#define __ANDROID_API_N__ 24
#define __ANDROID_API_N_MR1__ 25
#define __ANDROID_API_O__ 26
#define __ANDROID_API_O_MR1__ 27
#define __ANDROID_API_P__ 28
#define __ANDROID_API_Q__ 29
#define __ANDROID_API_R__ 30
#define __ANDROID_API_S__ 31
#define __ANDROID_API_T__ 33
#define __ANDROID_API_U__ 34

/* __ANDROID__ stays undefined, since it would promise all of Android's C library. */
#ifndef __ANDROID_API__
#define __ANDROID_API__ __ANDROID_API_U__
#endif

/* Availability annotations and checks. In Linnet every function is available. */
#ifndef __INTRODUCED_IN
#define __INTRODUCED_IN(level)
#endif
#define __NNAPI_INTRODUCED_IN(level)
#ifndef __NNAPI_FL5_MIN_ANDROID_API__
#define __NNAPI_FL5_MIN_ANDROID_API__ __ANDROID_API_S__
#endif
#ifndef __clang__
#define __builtin_available(...) 1
#endif

static inline int android_get_device_api_level(void) { return __ANDROID_API_U__; }
static inline int android_get_application_target_sdk_version(void) { return __ANDROID_API__; }
/* NOLINTEND */
