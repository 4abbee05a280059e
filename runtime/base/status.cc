// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/status.h"

#include <atomic>
#include <stdexcept>

namespace linnet {

struct Status::Error {
  Code code;
  std::string message;
  std::atomic<int> references = 1;
};

Status::Status(Code code, std::string message) : error_(new Error{code, std::move(message)}) {}

void Status::retain() const noexcept { ++error_->references; }

void Status::release() noexcept {
  if (--error_->references == 0) delete error_;
}

Code Status::code() const { return ok() ? Code::kOk : error_->code; }

const std::string& Status::message() const {
  static const std::string none;
  return ok() ? none : error_->message;
}

Status Status::within(std::string_view context) const {
  return ok() ? *this : Status(code(), cat(context, ": ", message()));
}

Status Status::out_of_memory() noexcept {
  // The message is short enough not to allocate, and the first reference is never given up.
  static Error no_memory{Code::kOutOfMemory, "out of memory"};
  Status status;
  status.error_ = &no_memory;
  status.retain();
  return status;
}

Status make_error(Code code, std::initializer_list<TextPiece> pieces) {
  return {code, join_pieces(pieces)};
}

Status status_of_current_exception() noexcept {
  try {
    try {
      throw;
    } catch (const std::bad_alloc&) {
    } catch (const std::length_error&) {
    } catch (const std::exception& exception) {
      return {Code::kFailed, exception.what()};
    }
  } catch (const std::bad_alloc&) {
  }
  return Status::out_of_memory();
}

}  // namespace linnet
