// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/settings.h"
#include "runtime/graph/graph.h"

namespace linnet {

class Device;

enum class DeviceKind { kCpu, kAccelerator };

struct DeviceInfo {
  const char* name;
  const char* version;
  DeviceKind kind = DeviceKind::kCpu;
  // What one partition costs beyond its nodes: starting it, and moving its inputs and outputs.
  double launch_ns = 0;
  double transfer_ns_per_byte = 0;
  // The device accepts CompileContext::updates. For other devices the runtime copies.
  bool updates_in_place = false;
  // The device accepts constants that are still in their file (see runtime/graph/constants.h).
  bool reads_files = false;
};

// One entry of a profile: a kernel, or a whole partition on a device that cannot time its layers.
struct LayerTime {
  const Device* device;  // Null for the runtime's own steps.
  std::string kernel;
  // The operations that it computed, as values of Node::origin.
  std::vector<int> operations;
  int64_t macs;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

// The reasons to end a run early.
struct Interruption {
  std::optional<std::chrono::steady_clock::time_point> deadline = {};
  // Another thread may set it.
  const std::atomic<bool>* cancelled = nullptr;

  bool is_possible() const { return deadline || cancelled != nullptr; }
  bool is_cancelled() const {
    return cancelled != nullptr && cancelled->load(std::memory_order_relaxed);
  }
  // Once true, it stays true.
  bool is_due() const {
    return is_cancelled() || (deadline && std::chrono::steady_clock::now() > *deadline);
  }
  Status check() const {
    if (!is_due()) return {};
    return error(Code::kDeadline,
                 is_cancelled() ? "the run was cancelled" : "the execution missed its deadline");
  }
};

// The arguments of Instance::run.
struct RunContext {
  // In the order of the partition's inputs and outputs, with its shapes, and aligned for their
  // types. Only a data-dependent operation changes a shape: that of its output.
  std::span<const Value* const> inputs;
  std::span<Value* const> outputs;
  // Scratch memory of Executable::workspace_bytes, aligned to a cache line. Neither its contents
  // nor its address last from one run to the next.
  std::byte* workspace = nullptr;
  // Where to append times, or null.
  std::vector<LayerTime>* profile = nullptr;
  // To check between layers, or null.
  const Interruption* interruption = nullptr;
};

// What one session needs to run a partition. One thread runs it at a time, and running allocates
// nothing.
class Instance {
 public:
  virtual ~Instance() = default;
  virtual Status run(const RunContext& context) = 0;
};

// An output that has the size and the address of an input, and so replaces it.
struct InPlaceUpdate {
  size_t input;
  size_t output;
  // Both are the same variable, and only this partition reads it during the run. The device may
  // then choose its StateLayout.
  bool is_state = false;
};

// How a partition wants a variable to lie in memory. kArenaSlack readable bytes follow it.
struct StateLayout {
  // The new value starts this many bytes after the old one. A stream's buffer then shifts without
  // a copy.
  size_t advance = 0;
  // int8 values are stored plus 128.
  bool is_biased = false;
};

// A compiled partition: immutable, and shared by all executions.
class Executable {
 public:
  virtual ~Executable() = default;
  // The scratch memory that a run needs from the session's arena.
  virtual size_t workspace_bytes() const { return 0; }
  // The executable outlives the instance.
  virtual Result<std::unique_ptr<Instance>> instantiate() const = 0;
  // Roughly the memory that the executable occupies, for the plan cache's budget. If it is unknown,
  // only a few plans are cached.
  virtual std::optional<size_t> footprint() const { return std::nullopt; }
  // The layout for the variable of CompileContext::updates[update].
  virtual StateLayout state_layout(size_t /*update*/) const { return {}; }
  // Bytes for the compilation cache. A later compilation of the same partition gets them as
  // CompileContext::saved.
  virtual std::vector<std::byte> save() const { return {}; }
};

struct CompileContext {
  // With `threads` resolved to at least 1.
  const Settings& settings;
  bool relaxed = false;
  std::span<const std::byte> saved = {};
  // The model's, or null.
  WeightStore* weights = nullptr;
  std::span<const InPlaceUpdate> updates = {};
};

// What a backend implements. All methods are thread-safe.
class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;
  // Refuses settings that it cannot follow.
  virtual Status check(const Settings& /*settings*/) const { return {}; }
  // Nanoseconds for the node, or the reason for refusing it. Where is_resolved() is false, the
  // answer is a forecast from operation and types, and the device is asked again at execution.
  virtual Result<double> estimate(const Graph& graph, const Node& node) const = 0;
  // Gets only resolved nodes that it has accepted. Every output is written by a node.
  virtual Result<std::unique_ptr<Executable>> compile(Graph partition,
                                                      const CompileContext& context) const = 0;
};

// Defined by backends/devices.cc. They live for ever, and the reference device comes last.
std::span<const Device* const> all_devices();

inline const Device& reference_device() { return *all_devices().back(); }

// Runs one resolved node on the reference device without compiling it. `values` is indexed by
// tensor, and has the node's inputs and outputs. Defined by that backend.
Status run_reference_kernel(const Graph& graph, const Node& node, std::span<Value> values);

// Refuses an unknown name, listing the known ones.
Result<const Device*> find_device(std::string_view name);

// Runs a graph of resolved nodes once on one device, and returns its outputs as constants.
Result<std::vector<Tensor>> evaluate(const Device& device, const Graph& graph,
                                     std::span<const void* const> inputs, const Settings& settings);

}  // namespace linnet
