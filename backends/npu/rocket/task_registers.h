// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>

#include "backends/npu/rocket/program.h"

// A task's register values, and the commands that set them.

namespace linnet::rocket {

class TaskRegisters {
 public:
  explicit TaskRegisters(uint32_t enabled_blocks) : enabled_blocks_(enabled_blocks) {}

  // Takes negative values too. Registers that are never set are written as 0.
  void set(const Field& field, int64_t value);
  void set(const Field& field, Location location);

  // Whether `next` can reuse the weights that this task leaves in the CBUF.
  bool keeps_weights_for(const TaskRegisters& next) const;
  void note_resident_weights() { has_resident_weights_ = true; }

  void load(const Lookup& lookup) { lookup_ = lookup; }

  void append_to(Program& program) const;

 private:
  uint32_t enabled_blocks_;
  std::map<uint16_t, uint32_t> values_;
  std::map<uint16_t, Location> locations_;
  std::optional<Lookup> lookup_;
  bool has_resident_weights_ = false;
};

// Links a task's commands to the next task's, for a driver that starts only the first.
void link_task(std::span<Command> task, uint32_t next_address, uint32_t next_count);

}  // namespace linnet::rocket
