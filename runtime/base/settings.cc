// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/settings.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace linnet {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const size_t end = std::min(text.find(','), text.size());
    if (const auto item = trimmed(text.substr(0, end)); !item.empty()) items.emplace_back(item);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

Result<int> parse_threads(std::string_view text) {
  int threads = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), threads);
  LINNET_CHECK(
      problem == std::errc() && end == text.end() && threads >= 1 && threads <= kMaxThreads, "'",
      text, "' is not a thread count from 1 to ", kMaxThreads);
  return threads;
}

Result<double> parse_seconds(std::string_view text) {
  double seconds = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), seconds);
  LINNET_CHECK(problem == std::errc() && end == text.end() && seconds > 0, "'", text,
               "' is not a positive number of seconds");
  return seconds;
}

}  // namespace

Status apply_setting(Settings& settings, std::string_view name, std::string_view value) {
  if (name == "devices") {
    settings.devices = split_list(value);
  } else if (name == "threads") {
    LINNET_ASSIGN(settings.threads, parse_threads(trimmed(value)));
  } else if (name == "isa") {
    settings.isa = trimmed(value);
  } else if (name == "report") {
    settings.report = value;
  } else if (name == "cache_dir") {
    settings.cache_dir = value;
  } else if (name == "loop_timeout") {
    LINNET_ASSIGN(settings.loop_timeout, parse_seconds(trimmed(value)));
  } else {
    return invalid("'", name,
                   "' is not one of devices, threads, isa, report, cache_dir, loop_timeout");
  }
  return {};
}

Result<Settings> read_settings() {
  constexpr std::pair<const char*, const char*> kVariables[] = {
      {"LINNET_DEVICES", "devices"},
      {"LINNET_THREADS", "threads"},
      {"LINNET_ISA", "isa"},
      {"LINNET_REPORT", "report"},
      {"LINNET_CACHE_DIR", "cache_dir"},
      {"LINNET_LOOP_TIMEOUT", "loop_timeout"}};
  Settings settings;
  for (const auto& [variable_name, name] : kVariables) {
    if (const std::string_view value = variable(variable_name); !value.empty()) {
      LINNET_TRY(apply_setting(settings, name, value).within(variable_name));
    }
  }
  const std::string_view level = variable("LINNET_LOG");
  LINNET_CHECK(level.empty() || log_level_setting(), "LINNET_LOG: '", level,
               "' is not one of trace, debug, info, warn, error, critical, off");
  return settings;
}

std::optional<LogLevel> log_level_setting() noexcept {
  constexpr std::pair<std::string_view, LogLevel> kLevels[] = {
      {"trace", LogLevel::kTrace},  {"debug", LogLevel::kDebug},
      {"info", LogLevel::kInfo},    {"warning", LogLevel::kWarning},
      {"warn", LogLevel::kWarning}, {"error", LogLevel::kError},
      {"err", LogLevel::kError},    {"critical", LogLevel::kCritical},
      {"off", LogLevel::kOff}};
  const std::string_view value = trimmed(variable("LINNET_LOG"));
  for (const auto& [name, level] : kLevels) {
    if (name.size() == value.size() && strncasecmp(name.data(), value.data(), name.size()) == 0) {
      return level;
    }
  }
  return std::nullopt;
}

}  // namespace linnet
