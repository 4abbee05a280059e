// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/backend.h"
#include "backends/npu/rocket/features.h"
#include "backends/npu/rocket/steps.h"

// The compiler's output for a partition: register commands, constants and relocations.

namespace linnet::rocket {

// An offset in a buffer. Buffers are numbered: first the partition's ports, then those of
// OwnBuffer.
struct Location {
  uint32_t buffer = 0;
  uint32_t offset = 0;

  Location operator+(int64_t bytes) const {
    return {buffer, static_cast<uint32_t>(offset + bytes)};
  }
  bool operator==(const Location&) const = default;
};

// A command whose value is an offset into a buffer.
struct Relocation {
  uint32_t command;
  uint32_t buffer;
};

// A range of one of the program's lists.
struct IndexRange {
  uint32_t first = 0;
  uint32_t count = 0;
};

// A program's buffers after its ports. One of size 0 is not allocated.
enum OwnBuffer : uint32_t { kConstants, kArena, kMarkers, kOwnBuffers };

// Where a driver hides failures, each job ends by writing a completion marker: this many nonzero
// bytes.
inline constexpr int kMarkerBytes = 32;
inline constexpr int kMarkerPitch = 64;

// A fifth of what `rocket` allows, since the estimates are rough.
inline constexpr uint32_t kLongestJobUs = 100'000;

// Jobs run one after the other. A job's tasks are divided into up to three shares, one for each
// core, which may run in parallel.
struct JobPlan {
  IndexRange tasks;
  std::array<uint32_t, kCores> shares;  // The number of tasks in each.
  uint32_t estimated_us;
};

struct Program {
  std::vector<uint64_t> buffer_bytes;
  std::vector<std::byte> constants;
  std::vector<Command> commands;
  std::vector<Relocation> relocations;
  std::vector<IndexRange> tasks;  // In `commands`.
  std::vector<JobPlan> jobs;
  // The features and LUTs that the commands use. They are checked on the NPU whenever the program
  // is loaded.
  std::vector<Feature> features;
  std::vector<Lookup> lookups;

  size_t port_count() const { return buffer_bytes.size() - kOwnBuffers; }
  size_t index_of(OwnBuffer buffer) const { return port_count() + buffer; }
  bool has_markers() const { return buffer_bytes[index_of(kMarkers)] != 0; }

  // Calls `visit` on each list, in the order of a binary's sections.
  template <typename Visit>
  void for_each_list(Visit&& visit) {
    visit(buffer_bytes);
    visit(constants);
    visit(commands);
    visit(relocations);
    visit(tasks);
    visit(jobs);
    visit(features);
    visit(lookups);
  }
};

// What the driver requires of a program, and which features the device allows.
struct Target {
  bool needs_markers;
  FeatureTest allows;
};

Result<Program> compile_program(const Graph& partition, std::span<const npu::NpuLayer> layers,
                                const Target& target);
Result<Program> compile_steps(const Dataflow& flow, const Target& target);

// Whether the lists fit one another and the partition.
bool is_valid(const Program& program, const Graph& partition);

}  // namespace linnet::rocket
