// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include "runtime/exec/variables.h"

namespace linnet {

struct Handoff;

struct RunOptions : Interruption {
  // For each WHILE, in place of Settings::loop_timeout.
  std::optional<std::chrono::nanoseconds> loop_timeout = {};
  std::vector<LayerTime>* profile = nullptr;
  // Called after each partition has run, with its inputs and outputs. It needs
  // CompileOptions::keep_graphs. An error ends the run.
  std::function<Status(const Device&, const Graph& partition, const RunContext&)> inspect = {};
  // The device memories among the inputs and outputs, and the callback for the jobs' fence.
  const Handoff* handoff = nullptr;
};

// What a session keeps from run to run, for all its graphs.
struct SessionMemory {
  // Plans run one at a time, so one arena serves them all. It grows to fit the largest.
  Buffer arena;
  Variables variables;
  // Per graph: whether a CALL_ONCE has run it.
  std::vector<bool> was_called;
};

struct RunState {
  const RunOptions& options;
  // Null where nothing can interrupt the run.
  const Interruption* interruption;
  // Null in the graphs that control flow calls.
  const Handoff* handoff;

  RunState for_callee() const { return {options, interruption, nullptr}; }
};

}  // namespace linnet
