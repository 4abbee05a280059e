// SPDX-License-Identifier: Apache-2.0

// Runs a workload through the shared libraries' public calls, as a user's program would.
#pragma once

#include "runtime/base/log.h"
#include "runtime/plan/options.h"
#include "tools/nn-bench/nnapi_model.h"
#include "tools/nn-bench/workload.h"

namespace linnet::bench {

class Runner {
 public:
  virtual ~Runner() = default;
  // All that a program does before it can run the model.
  virtual Status start() = 0;
  virtual Status set_inputs(std::span<const Tensor> inputs) = 0;
  virtual Status run() = 0;
  // Copies of the last run's outputs.
  virtual Result<std::vector<Tensor>> outputs() = 0;
};

// The arguments must outlive the runner.
std::unique_ptr<Runner> make_tflite_runner(const Flags& flags, const Workload& workload);
std::unique_ptr<Runner> make_nnapi_runner(const Flags& flags, const NnapiModel& model,
                                          const CompileOptions& options);

// The failure of a call that logs its own cause. It has a message only if the log is off.
inline Status logged_failure(std::string_view call) {
  return {Code::kFailed, log_enabled(LogLevel::kError) ? "" : cat(call, " failed")};
}

}  // namespace linnet::bench
