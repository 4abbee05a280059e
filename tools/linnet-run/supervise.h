// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/base/status.h"

namespace linnet::run {

// As env(1) has them.
constexpr int kExitOwnFailure = 125;
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

// Runs a command, passes on the signals that are sent to this process, and returns its wait status.
Result<int> supervise(char** command);

// Ends this process with the command's exit code, or by the signal that ended the command.
[[noreturn]] void end_like(int wait_status);

}  // namespace linnet::run
