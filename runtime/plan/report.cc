// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/report.h"

#include <fcntl.h>
#include <poll.h>

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "runtime/base/buffer.h"
#include "runtime/base/quiet_writes.h"
#include "runtime/base/unique_fd.h"
#include "runtime/ops/op.h"
#include "runtime/plan/ranges.h"

namespace linnet {
namespace {

// nlohmann-json is used only to escape strings. The rest of the JSON is written by hand, since the
// library's objects and arrays leak or abort when an allocation fails.
std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <typename Item, typename Format>
std::string joined(const std::vector<Item>& items, Format format) {
  std::string text;
  for (const Item& item : items) text += cat(text.empty() ? "" : ",", format(item));
  return text;
}

// Rounds to an integer, since a fraction would be printed with the locale's decimal separator.
int64_t whole_ns(const RegionCost& cost) { return std::llround(std::min(cost.ns, 0x1p62)); }

// The members of a placement's JSON object, without the enclosing braces.
std::string members_of(const Placement& placement) {
  const auto partition = [](const Placement::Partition& each) {
    return cat(R"({"device":)", json_string(each.device->info().name), R"(,"macs":)", each.macs,
               R"(,"operations":[)", joined(each.operations, std::identity()),
               R"(],"estimate_ns":)", whole_ns(each.cost), R"(,"bytes_in":)", each.cost.bytes_in,
               R"(,"bytes_out":)", each.cost.bytes_out, "}");
  };
  const auto refusal = [](const Refusal& each) {
    return cat(R"({"device":)", json_string(each.device->info().name), R"(,"operation":)",
               each.operation, R"(,"reason":)", json_string(each.reason), R"(,"type":)",
               json_string(to_string(each.op)), "}");
  };
  return cat(R"("partitions":[)", joined(placement.partitions, partition), R"(],"provisional":)",
             placement.provisional ? "true" : "false", R"(,"refusals":[)",
             joined(placement.refusals, refusal), "]");
}

std::string table_of(const Placement& placement) {
  const auto line = [](const char* device, const std::array<std::string, 4>& figures,
                       const std::string& rest) {
    char columns[128];
    std::snprintf(columns, sizeof columns, "%-20s %14s %12s %10s %10s  ", device,
                  figures[0].c_str(), figures[1].c_str(), figures[2].c_str(), figures[3].c_str());
    return cat(columns, rest, "\n");
  };
  std::string table =
      line("device", {"multiply-adds", "estimate, us", "bytes in", "bytes out"}, "operations");
  for (const auto& [device, operations, macs, cost] : placement.partitions) {
    table += line(
        device->info().name,
        {cat(macs), cat(divide_up(whole_ns(cost), 1000)), cat(cost.bytes_in), cat(cost.bytes_out)},
        ranges_of(operations));
  }
  for (const Refusal& refusal : placement.refusals) {
    table += cat(refusal.device->info().name, " refused operation ", refusal.operation, " (",
                 refusal.op, "): ", printable(refusal.reason), "\n");
  }
  return table;
}

// Appends with a single write() where possible, so that lines from several threads or processes do
// not interleave. Gives up on a pipe that stays full for a second, so as not to block the host.
// Sets errno on failure.
bool append_to(const std::string& path, std::string_view text) {
  constexpr int kTimeoutMs = 1000;
  const UniqueFd file(
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0666));
  while (file.valid() && !text.empty()) {
    const ssize_t count = write(file.get(), text.data(), text.size());
    if (count > 0) {
      text.remove_prefix(count);
    } else if (pollfd room{file.get(), POLLOUT, 0};
               errno != EAGAIN || poll(&room, 1, kTimeoutMs) == 0) {
      return false;
    }
  }
  return file.valid();
}

}  // namespace

std::string to_json(const Report& report) {
  const std::string subgraphs = joined(report.subgraphs, [](const auto& each) {
    return cat("\"", each.first, R"(":{)", members_of(each.second), "}");
  });
  return cat("{", members_of(report.entry),
             subgraphs.empty() ? "" : cat(R"(,"subgraphs":{)", subgraphs, "}"),
             report.recompilations == 0 ? "" : cat(R"(,"recompilations":)", report.recompilations),
             "}");
}

std::string to_table(const Report& report) {
  std::string table = table_of(report.entry);
  for (const auto& [index, placement] : report.subgraphs) {
    table += cat("subgraph ", index, ":\n", table_of(placement));
  }
  if (report.recompilations > 0) table += cat("recompilations: ", report.recompilations, "\n");
  return table;
}

Status write_report(const Report& report, const std::string& destination) {
  const QuietWrites quiet;
  if (destination == "-") {
    std::fputs(to_table(report).c_str(), stderr);
    std::fflush(stderr);
    return {};
  }
  if (append_to(destination, to_json(report) + "\n")) return {};
  return error(Code::kFailed, "LINNET_REPORT: cannot write '", destination,
               "': ", std::generic_category().message(errno));
}

}  // namespace linnet
