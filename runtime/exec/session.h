#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/plan/program.h"

namespace linnet {

struct Handoff;

struct RunOptions {
  // Checked between steps.
  std::optional<std::chrono::steady_clock::time_point> deadline = {};
  // For each WHILE, in place of Settings::loop_timeout.
  std::optional<std::chrono::nanoseconds> loop_timeout = {};
  std::vector<LayerTime>* profile = nullptr;
  // Called after each partition has run, with its inputs and outputs. It needs
  // CompileOptions::keep_graphs. An error ends the run.
  std::function<Status(const Device&, const Graph& partition, const RunContext&)> inspect = {};
  // Setting it from another thread ends the run as a missed deadline would.
  const std::atomic<bool>* cancelled = nullptr;
  // Device memories among the inputs and outputs, and who wants the jobs' fence.
  const Handoff* handoff = nullptr;
};

class Frame;
class Variables;

// The memory and variables for running a program, one run at a time. Once it has seen a set of
// shapes, running them again allocates nothing.
class Session {
 public:
  explicit Session(std::shared_ptr<const Program> program);
  ~Session();

  // Takes a value for each of the graph's inputs and outputs; any address will do.
  // An input has a static shape and that many elements, or null data if it is omitted.
  // Each output gets its shape. If its buffer is too small or null, `data` and `capacity` are
  // changed to memory that is readable until the next run, and may be a constant or an input.
  // Throws nothing.
  Status run(std::span<const Value> inputs, std::span<Value> outputs,
             const RunOptions& options = {}, int graph = 0);

  // Makes a variable as it was before the first run.
  void reset_variable(int index);

  const Program& program() const { return *program_; }

 private:
  std::shared_ptr<const Program> program_;
  std::unique_ptr<Variables> variables_;
  std::vector<std::unique_ptr<Frame>> frames_;
};

}  // namespace linnet
