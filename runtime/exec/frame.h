// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/exec/frame_values.h"
#include "runtime/plan/program.h"

namespace linnet {

// Runs one instruction of a frame.
class InstructionRunner {
 public:
  // The instruction's place, and what it runs with.
  struct Site {
    const Program& program;
    SessionMemory& memory;
    FrameValues& values;
    int position;

    const Instruction& instruction() const { return values.graph().instructions[position]; }
  };

  virtual ~InstructionRunner() = default;
  virtual Status run(const RunState& state) = 0;

  bool is_done = false;  // Set by a CALL_ONCE that has run, so that the frame drops it.
};

std::unique_ptr<InstructionRunner> make_stage_runner(const InstructionRunner::Site& site);
// For control flow, a variable access, or the host's own operator.
std::unique_ptr<InstructionRunner> make_node_runner(const InstructionRunner::Site& site);

// Runs one graph. Each call site has a frame of its own.
class Frame {
 public:
  Frame(const Program& program, const StagedGraph& graph, SessionMemory& memory);

  // As Session::run.
  Status run(std::span<const Value> inputs, std::span<Value> outputs, const RunState& state) {
    values_.bind(inputs, outputs);
    for (auto runner = runners_.begin(); runner != runners_.end();) {
      LINNET_TRY((*runner)->run(state));
      runner = (*runner)->is_done ? runners_.erase(runner) : runner + 1;
    }
    return values_.deliver_outputs(state.handoff);
  }

 private:
  FrameValues values_;
  std::vector<std::unique_ptr<InstructionRunner>> runners_;
};

}  // namespace linnet
