// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <string>

#include "backends/npu/rocket/registers.h"
#include "runtime/base/status.h"

namespace linnet::sim::rk3588 {

// One job's line of JSON for the file in NN_SIM_TRACE: a list of tasks, each a list of commands.
class Trace {
 public:
  // Reads the variable, so make it on the thread that submits the job.
  Trace();

  void add_task(std::span<const rocket::Command> commands);
  Status write() const;

 private:
  std::string path_;
  std::string tasks_;
};

}  // namespace linnet::sim::rk3588
