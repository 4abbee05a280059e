// SPDX-License-Identifier: Apache-2.0

// What every entry point shares: handles, argument checks, result codes and the log line.
#pragma once

#include <android/NeuralNetworksExtensions.h>

#include <memory>

#include "runtime/base/float_mode.h"
#include "runtime/base/status.h"

namespace linnet::nnapi {

// What a C pointer refers to. Objects share ownership, so handles may be freed in any order.
template <typename T>
struct Handle {
  std::shared_ptr<T> object;
};

// The lowest number for a duplicate of the caller's file descriptor. If standard error is closed, a
// duplicate could otherwise become descriptor 2 and be overwritten by the log.
constexpr int kMinDuplicateFd = 3;

// Logs the failure as one line, and returns its ResultCode.
[[gnu::cold]] int report_failure(const char* function, const Status& status) noexcept;

// Runs the body of a C entry point in the default floating-point mode, and turns its Status or
// exception into a ResultCode.
template <typename Body>
int api_call(const char* function, Body&& body) {
  const DefaultFloatMode mode;
  const Status status = without_exceptions(body);
  return status.ok() ? ANEURALNETWORKS_NO_ERROR : report_failure(function, status);
}

// As api_call, for an entry point that makes an object. The handle is null after any failure.
template <typename CHandle, typename Body>
int api_create(const char* function, CHandle** result, const char* parameter, Body&& body) {
  return api_call(function, [&]() -> Status {
    if (result == nullptr) return error(Code::kNull, parameter, " is NULL");
    *result = nullptr;
    auto handle = std::make_unique<CHandle>();
    LINNET_TRY(body(handle->object));
    *result = handle.release();
    return {};
  });
}

// The failure of a system call, as "what: reason".
Status system_failure(std::string_view what, int error_number, Code code = Code::kFailed);

// Refuses an index that is not below `count`.
Status check_index(const char* what, int64_t index, size_t count);

}  // namespace linnet::nnapi

// If the argument is null, makes the enclosing function fail with UNEXPECTED_NULL.
#define NNAPI_NEED(pointer)                                               \
  do {                                                                    \
    if ((pointer) == nullptr) [[unlikely]]                                \
      return ::linnet::error(::linnet::Code::kNull, #pointer " is NULL"); \
  } while (false)
