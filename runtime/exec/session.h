// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/exec/run_state.h"
#include "runtime/plan/program.h"

namespace linnet {

class Frame;

// The memory and variables for running a program, one run at a time. Once it has seen a set of
// shapes, running them again allocates nothing.
class Session {
 public:
  // Uses the variables in `shared`, and creates those that are missing or null there.
  explicit Session(std::shared_ptr<const Program> program, Variables shared = {});
  // Takes over the variables and the CALL_ONCE state of a session whose program was translated from
  // the same source model.
  Session(std::shared_ptr<const Program> program, const Session& earlier);
  Session(Session&& other) noexcept;
  ~Session();

  // Takes a value for each of the graph's inputs and outputs; any address will do.
  // An input has a static shape and that many elements, or null data if it is omitted.
  // Each output gets its shape. If its buffer is too small or null, `data` and `capacity` are
  // changed to memory that is readable until the next run, and may be a constant or an input.
  // Outputs may overlap inputs. One that has an input's address and size is updated in place.
  // Throws nothing.
  Status run(std::span<const Value> inputs, std::span<Value> outputs,
             const RunOptions& options = {}, int graph = 0);

  // Makes a variable as it was before the first run.
  void reset_variable(int index) { memory_->variables[index]->reset(); }

  const Program& program() const { return *program_; }

 private:
  std::shared_ptr<const Program> program_;
  std::unique_ptr<SessionMemory> memory_;
  std::vector<std::unique_ptr<Frame>> frames_;  // Per graph.
};

}  // namespace linnet
