// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/rocket/trace.h"

#include <bit>
#include <cstdlib>
#include <fstream>

namespace linnet::sim::rk3588 {

Trace::Trace() {
  if (const char* path = std::getenv("NN_SIM_TRACE")) path_ = path;
}

void Trace::add_task(std::span<const rocket::Command> commands) {
  if (path_.empty()) return;
  const char* separator = tasks_.empty() ? "[" : ",[";
  for (const rocket::Command& command : commands) {
    tasks_ += cat(separator, std::bit_cast<uint64_t>(command));
    separator = ",";
  }
  tasks_ += ']';
}

Status Trace::write() const {
  if (path_.empty()) return {};
  std::ofstream file(path_, std::ios::app);
  LINNET_CHECK(file << '[' << tasks_ << ']' << std::endl, "cannot write to ", printable(path_));
  return {};
}

}  // namespace linnet::sim::rk3588
