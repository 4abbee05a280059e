#pragma once

#include "backends/npu/backend.h"
#include "backends/npu/rocket/registers.h"

// What the compiler makes of a partition.

namespace linnet::rocket {

// Buffers are numbered: the partition's ports, then the constants, then those of the jobs.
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

// The bytes that a job's last task writes, none of them 0.
inline constexpr int kReceiptBytes = 32;

struct JobPlan {
  Run tasks;
  Run read;  // In Program::listed_buffers, as is the next.
  Run written;
  Location receipt;
};

struct Program {
  std::vector<uint64_t> buffer_bytes;
  std::vector<std::byte> constants;
  std::vector<Command> commands;
  std::vector<Relocation> relocations;
  std::vector<Run> tasks;  // In `commands`.
  std::vector<uint32_t> listed_buffers;
  std::vector<JobPlan> jobs;  // Each after those that it depends on.

  // Calls `visit` on each list, in the order of a binary's sections.
  template <typename Visit>
  void for_each_list(Visit&& visit) {
    visit(buffer_bytes);
    visit(constants);
    visit(commands);
    visit(relocations);
    visit(tasks);
    visit(listed_buffers);
    visit(jobs);
  }
};

// Nanoseconds, or the reason why `compile_program` would refuse the layer.
Result<double> estimate_layer(const npu::Layer& layer);

Result<Program> compile_program(const Graph& partition, std::span<const npu::Layer> layers);

// Whether the lists fit one another and the partition.
bool is_sound(const Program& program, const Graph& partition);

}  // namespace linnet::rocket
