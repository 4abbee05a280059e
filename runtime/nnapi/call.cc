// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/call.h"

#include <cerrno>
#include <system_error>

#include "runtime/base/log.h"

namespace linnet::nnapi {
namespace {

ResultCode result_code(Code code) {
  switch (code) {
    case Code::kOk:
      return ANEURALNETWORKS_NO_ERROR;
    case Code::kInvalid:
    case Code::kUnsupported:
      return ANEURALNETWORKS_BAD_DATA;
    case Code::kBadState:
      return ANEURALNETWORKS_BAD_STATE;
    case Code::kNull:
      return ANEURALNETWORKS_UNEXPECTED_NULL;
    case Code::kOutOfMemory:
      return ANEURALNETWORKS_OUT_OF_MEMORY;
    case Code::kOutputTooSmall:
      return ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
    case Code::kDeadline:
      return ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT;
    case Code::kLoopTimeout:
      return ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT;
    case Code::kDeviceUnavailable:
      return ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    case Code::kFailed:
      break;
  }
  return ANEURALNETWORKS_OP_FAILED;
}

}  // namespace

int report_failure(const char* function, const Status& status) noexcept {
  try {
    log(LogLevel::kError, cat(function, ": ", status.message()));
  } catch (const std::exception&) {
    // Out of memory. The caller still gets the code.
  }
  return result_code(status.code());
}

Status system_failure(std::string_view what, int error_number, Code code) {
  return error(error_number == ENOMEM ? Code::kOutOfMemory : code, what, ": ",
               std::generic_category().message(error_number));
}

Status check_index(const char* what, int64_t index, size_t count) {
  LINNET_CHECK(index >= 0 && static_cast<uint64_t>(index) < count, what, " ", index,
               " is out of range: there are ", count);
  return {};
}

}  // namespace linnet::nnapi
