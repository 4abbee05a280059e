// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string_view>

namespace linnet {

enum class LogLevel { kTrace, kDebug, kInfo, kWarning, kError, kCritical, kOff };

// Whether LINNET_LOG lets the level through. Without the variable, warnings and errors pass.
bool log_enabled(LogLevel level) noexcept;

// Writes one line to standard error, with control characters escaped.
void log(LogLevel level, std::string_view message) noexcept;

}  // namespace linnet
