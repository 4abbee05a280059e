// SPDX-License-Identifier: Apache-2.0

// The system package asks for its shared library, which a host may bundle in another version.
#undef SPDLOG_COMPILED_LIB
#undef SPDLOG_SHARED_LIB

#include "runtime/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "runtime/base/quiet_writes.h"
#include "runtime/base/settings.h"

namespace linnet {

static_assert(static_cast<int>(LogLevel::kWarning) == spdlog::level::warn &&
              static_cast<int>(LogLevel::kOff) == spdlog::level::off);

bool log_enabled(LogLevel level) noexcept {
  return level >= log_level_setting().value_or(LogLevel::kWarning);
}

void log(LogLevel level, std::string_view message) noexcept {
  if (!log_enabled(level)) return;
  const QuietWrites quiet;
  try {
    // A logger per line shares nothing with the host's spdlog, and has no state to outlive or fork.
    spdlog::logger logger("linnet", std::make_shared<spdlog::sinks::stderr_sink_st>());
    logger.set_pattern("%n: %l: %v");
    logger.set_level(spdlog::level::trace);
    logger.log(static_cast<spdlog::level::level_enum>(level), printable(message));
  } catch (const std::exception&) {
    // Out of memory. The caller still gets its error code.
  }
}

}  // namespace linnet
