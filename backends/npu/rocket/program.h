#pragma once

#include "backends/npu/backend.h"
#include "backends/npu/rocket/features.h"
#include "backends/npu/rocket/steps.h"

// What the compiler makes of a partition.

namespace linnet::rocket {

// Buffers are numbered: the partition's ports, then those of OwnBuffer.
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

// A part of one of the program's lists.
struct Run {
  uint32_t first = 0;
  uint32_t count = 0;
};

// A program's buffers after its ports. One of no bytes is not needed.
enum OwnBuffer : uint32_t { kConstants, kArena, kReceipts, kOwnBuffers };

// Where a driver hides failures, each job ends by writing this many bytes, none of them 0.
inline constexpr int kReceiptBytes = 32;
inline constexpr int kReceiptPitch = 64;

// A fifth of what `rocket` allows, since the estimates are rough.
inline constexpr uint32_t kLongestJobUs = 100'000;

// Jobs run one after the other. A job's tasks are in up to three shares, which may run side by
// side.
struct JobPlan {
  Run tasks;
  std::array<uint32_t, kCores> shares;  // How many of the tasks each has.
  uint32_t estimated_us;
};

struct Program {
  std::vector<uint64_t> buffer_bytes;
  std::vector<std::byte> constants;
  std::vector<Command> commands;
  std::vector<Relocation> relocations;
  std::vector<Run> tasks;  // In `commands`.
  std::vector<JobPlan> jobs;
  // What the commands rely on, to be checked wherever the program is loaded.
  std::vector<Feature> features;
  std::vector<Lookup> lookups;

  size_t port_count() const { return buffer_bytes.size() - kOwnBuffers; }
  size_t index_of(OwnBuffer buffer) const { return port_count() + buffer; }
  bool has_receipts() const { return buffer_bytes[index_of(kReceipts)] != 0; }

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

// What the driver and the device ask of a program.
struct Target {
  bool needs_receipts;
  FeatureTest allows;
};

Result<Program> compile_program(const Graph& partition, std::span<const npu::Layer> layers,
                                const Target& target);
Result<Program> compile_steps(const Dataflow& flow, const Target& target);

// Whether the lists fit one another and the partition.
bool is_sound(const Program& program, const Graph& partition);

}  // namespace linnet::rocket
