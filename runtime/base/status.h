// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "runtime/base/text.h"

namespace linnet {

enum class Code {
  kOk,
  kInvalid,      // The caller's data or model is wrong.
  kUnsupported,  // Valid, but not something that we or a device can do.
  kBadState,
  kNull,
  kOutOfMemory,
  kFailed,
  kOutputTooSmall,
  kDeadline,
  kLoopTimeout,
  kDeviceUnavailable,
};

// Success, or an error with a sentence that names its cause. Success allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message);
  Status(const Status& other) noexcept : error_(other.error_) {
    if (error_ != nullptr) retain();
  }
  Status(Status&& other) noexcept : error_(std::exchange(other.error_, nullptr)) {}
  Status& operator=(Status other) noexcept {
    std::swap(error_, other.error_);
    return *this;
  }
  ~Status() {
    if (error_ != nullptr) release();
  }

  bool ok() const { return error_ == nullptr; }
  Code code() const;
  const std::string& message() const;
  // The same error, as "context: message".
  Status within(std::string_view context) const;

  // Does not allocate.
  static Status out_of_memory() noexcept;

 private:
  // Reference-counted by hand, since a shared_ptr would inline its destructor at every check.
  struct Error;
  [[gnu::cold]] void retain() const noexcept;
  [[gnu::cold]] void release() noexcept;

  Error* error_ = nullptr;
};

Status make_error(Code code, std::initializer_list<TextPiece> pieces);

template <typename... Pieces>
[[gnu::cold, gnu::noinline]] Status error(Code code, const Pieces&... pieces) {
  return make_error(code, {TextPiece(pieces)...});
}
template <typename... Pieces>
Status invalid(const Pieces&... pieces) {
  return error<std::decay_t<const Pieces>...>(Code::kInvalid, pieces...);
}
template <typename... Pieces>
Status unsupported(const Pieces&... pieces) {
  return error<std::decay_t<const Pieces>...>(Code::kUnsupported, pieces...);
}

// A value, or the error that prevented it.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(Status status) : status_(std::move(status)) {}
  template <typename U = T>
  requires std::convertible_to<U, T> Result(U&& value)
      : value_(std::in_place, std::forward<U>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

Status status_of_current_exception() noexcept;

// Runs a function that returns a Status or Result, turning any exception into an error.
template <typename Function>
auto without_exceptions(Function&& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception&) {
    return status_of_current_exception();
  }
}

}  // namespace linnet

// Returns the error of a Status.
#define LINNET_TRY(...)                                                                   \
  do {                                                                                    \
    if (::linnet::Status linnet_status = (__VA_ARGS__); !linnet_status.ok()) [[unlikely]] \
      return linnet_status;                                                               \
  } while (false)

// Returns invalid(pieces...) unless the condition holds.
#define LINNET_CHECK(condition, ...)         \
  do {                                       \
    if (!(condition)) [[unlikely]]           \
      return ::linnet::invalid(__VA_ARGS__); \
  } while (false)

#define LINNET_PASTE_EXPANDED(a, b) a##b
#define LINNET_PASTE(a, b) LINNET_PASTE_EXPANDED(a, b)

// LINNET_ASSIGN(const int axis, parse(...)) takes the value of a Result or returns its error.
#define LINNET_ASSIGN(target, ...)                              \
  auto LINNET_PASTE(linnet_result, __LINE__) = (__VA_ARGS__);   \
  if (!LINNET_PASTE(linnet_result, __LINE__).ok()) [[unlikely]] \
    return LINNET_PASTE(linnet_result, __LINE__).status();      \
  target = std::move(*LINNET_PASTE(linnet_result, __LINE__))
