// SPDX-License-Identifier: Apache-2.0

// For the tests of what each call returns and logs when it is misused.
#pragma once

#include <string>

#include "runtime/nnapi/tests/support.h"

// Expects ANeuralNetworks<call> to return the code. A failure must log one line that holds the
// function's name and `cause`; a success must log nothing, and `cause` only says what is tried.
#define EXPECT_RESULT(code, call, cause)                                          \
  do {                                                                            \
    SCOPED_TRACE(#call);                                                          \
    testing::internal::CaptureStderr();                                           \
    const int result = ANeuralNetworks##call;                                     \
    check_result(result, ANEURALNETWORKS_##code, "ANeuralNetworks" #call, cause); \
  } while (false)

// The same, in a situation where Android's result has been recorded. check_result_codes.py compares
// these with that record, so each function's cases must keep the record's order.
#define AS_ANDROID(code, call, cause) EXPECT_RESULT(code, call, cause)
#define UNLIKE_ANDROID(android_code, code, call, cause) EXPECT_RESULT(code, call, cause)

namespace linnet::nnapi_test {

inline void check_result(int result, int expected, const std::string& call, const char* cause) {
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(result, expected) << log;
  if (expected == ANEURALNETWORKS_NO_ERROR) {
    EXPECT_EQ(log, "");
    return;
  }
  EXPECT_EQ(log.find('\n'), log.size() - 1) << log;
  EXPECT_NE(log.find(call.substr(0, call.find('(')) + ": "), std::string::npos) << log;
  EXPECT_NE(log.find(cause), std::string::npos) << log;
}

}  // namespace linnet::nnapi_test
