// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/options.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <span>

namespace linnet::sim {
namespace {

constexpr uint32_t kLargestSram = 16 << 20;

// In the order of their enumerations.
constexpr std::string_view kFaultNames[] = {"deny",  "allocate", "refuse", "hang",
                                            "wrong", "vanish",   "reject", "other-chip"};
constexpr std::string_view kOperationNames[] = {"any",   "convolution", "depthwise",
                                                "pool",  "elementwise", "table",
                                                "fused", "chained",     "multicore"};

template <typename Enum>
Result<Enum> parse_name(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), text);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string choices;
  for (const std::string_view name : names) choices += cat(choices.empty() ? "" : ", ", name);
  return invalid("\"", printable(text), "\" is none of ", choices);
}

Result<uint64_t> parse_count(std::string_view text) {
  uint64_t count = 0;
  const char* end = text.data() + text.size();
  LINNET_CHECK(std::from_chars(text.data(), end, count).ptr == end && count > 0, "\"",
               printable(text), "\" is not a number from 1 up");
  return count;
}

// Cuts off what follows the separator, and returns it.
std::optional<std::string_view> cut_suffix(std::string_view& text, char separator) {
  const size_t position = text.find(separator);
  if (position == std::string_view::npos) return std::nullopt;
  const std::string_view suffix = text.substr(position + 1);
  text = text.substr(0, position);
  return suffix;
}

Result<Fault> parse_fault(std::string_view text) {
  Fault fault{};
  auto range = cut_suffix(text, '@');
  const auto operation = cut_suffix(text, '=');
  LINNET_ASSIGN(fault.kind, parse_name<FaultKind>(text, kFaultNames));
  if (operation) {
    LINNET_CHECK(fault.kind == FaultKind::kWrong || fault.kind == FaultKind::kReject,
                 "only \"wrong\" or \"reject\" takes an operation");
    LINNET_ASSIGN(fault.operation, parse_name<Operation>(*operation, kOperationNames));
  }
  if (!range) return fault;
  LINNET_CHECK(fault.kind != FaultKind::kOtherChip, "it takes no count");
  const auto last = cut_suffix(*range, '-');
  LINNET_ASSIGN(fault.first, parse_count(*range));
  if (!last) {
    fault.last = fault.first;
  } else if (!last->empty()) {
    LINNET_ASSIGN(fault.last, parse_count(*last));
    LINNET_CHECK(fault.first <= fault.last, "the range ends before it starts");
  }
  return fault;
}

}  // namespace

Result<std::vector<Fault>> parse_faults(std::string_view list) {
  std::vector<Fault> faults;
  while (!list.empty()) {
    const auto rest = cut_suffix(list, ',');
    const Result<Fault> fault = parse_fault(list);
    if (!fault.ok()) return fault.status().within(cat("fault \"", printable(list), "\""));
    faults.push_back(*fault);
    list = rest.value_or("");
  }
  return faults;
}

Result<LinuxVersion> parse_linux_version(std::string_view text) {
  LinuxVersion version{};
  std::optional<std::string_view> rest = text;
  for (int& number : version) {
    std::string_view digits = rest.value_or("0");
    rest = cut_suffix(digits, '.');
    const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), number);
    if (problem != std::errc() || end != digits.end()) number = -1;
  }
  LINNET_CHECK(!rest && std::ranges::min(version) >= 0, "\"", printable(text),
               "\" is not a version of Linux, such as 7.1.8");
  return version;
}

Result<uint32_t> parse_sram_size(std::string_view text) {
  const int shift = text.ends_with('K') ? 10 : text.ends_with('M') ? 20 : 0;
  const char* end = text.data() + text.size() - (shift != 0 ? 1 : 0);
  uint32_t count = 0;
  const auto [stop, problem] = std::from_chars(text.data(), end, count);
  LINNET_CHECK(problem == std::errc() && stop == end && count <= kLargestSram >> shift, "\"",
               printable(text), "\" is not a size of up to 16M, such as 98304 or 96K");
  return count << shift;
}

std::optional<uint32_t> chosen_sram_size() {
  const char* text = std::getenv(kSramVariable);
  const Result<uint32_t> size = parse_sram_size(text != nullptr ? text : "");
  return size.ok() ? std::optional(*size) : std::nullopt;
}

}  // namespace linnet::sim
