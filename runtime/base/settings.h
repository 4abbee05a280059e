// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/log.h"
#include "runtime/base/status.h"

namespace linnet {

constexpr int kMaxThreads = 256;

// The LINNET_* variables. Empty, or 0 threads, means "not set".
struct Settings {
  std::vector<std::string> devices;
  int threads = 0;
  std::string isa;
  std::string report;
  std::string cache_dir;
  // In seconds, for each WHILE whose caller sets no limit.
  double loop_timeout = 600;
};

// Reads the environment afresh, so that a host may change it between compilations.
Result<Settings> read_settings();

// Sets one setting by its name in lower case without the prefix, such as "threads".
Status apply_setting(Settings& settings, std::string_view name, std::string_view value);

// LINNET_LOG, unless it is unset or mistyped.
std::optional<LogLevel> log_level_setting() noexcept;

}  // namespace linnet
