// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/splits.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "generated_tests/harness/model.h"

namespace linnet::conformance {
namespace {

std::string path_of(FILE* file) { return "/proc/self/fd/" + std::to_string(fileno(file)); }

}  // namespace

SplitWatcher::SplitWatcher() : report_(fdopen(memfd_create("report", MFD_CLOEXEC), "r+"), fclose) {
  if (report_ == nullptr) throw Failure("cannot make a file for the report");
  setenv("LINNET_REPORT", path_of(report_.get()).c_str(), /*overwrite=*/0);
  setenv("LINNET_CPU_GMACS", "0.001", /*overwrite=*/1);
}

bool SplitWatcher::saw_split() {
  bool is_split = false;
  std::ifstream lines(path_of(report_.get()));
  for (std::string line; !is_split && std::getline(lines, line);) {
    const auto report = nlohmann::json::parse(line);
    std::set<std::string> devices;
    for (const auto& partition : report.at("partitions"))
      devices.insert(partition.at("device").get<std::string>());
    // A provisional report is only a forecast.
    is_split = devices.size() > 1 && !report.value("provisional", false);
  }
  if (ftruncate(fileno(report_.get()), 0) != 0) throw Failure("cannot empty the report");
  return is_split;
}

}  // namespace linnet::conformance
