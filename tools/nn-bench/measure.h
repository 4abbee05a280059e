// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <chrono>

#include "tools/nn-bench/results.h"
#include "tools/nn-bench/runner.h"

namespace linnet::bench {

using Clock = std::chrono::steady_clock;

inline double microseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

struct Measurement {
  Timing timing;
  // Of the first run, before any state has changed.
  std::vector<Tensor> outputs;
};

// Starts the runner and times it.
Result<Measurement> measure(Runner& runner, std::span<const Tensor> inputs, const Flags& flags);

}  // namespace linnet::bench
