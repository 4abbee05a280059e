// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/rocket/task.h"

namespace linnet::sim::rk3588 {

Result<TaskRegisters> TaskRegisters::parse(std::span<const Command> commands) {
  TaskRegisters task;
  bool is_armed = false;
  for (const Command& command : commands) {
    const uint16_t address = command.address;
    if (command.target == 0 && address == 0 && command.value == 0) continue;
    LINNET_CHECK(task.enabled_ == 0, "a command follows the one that enables the blocks");
    if (command.target == kArmTarget) {
      is_armed = true;
    } else if (command.target == kEnableTarget && address == kEnableAddress) {
      LINNET_CHECK(is_armed, "the blocks are enabled without the command that must come first");
      task.enabled_ = command.value;
    } else {
      LINNET_CHECK(address < 0x8000 && command.target == target_of(address), "register ",
                   hex(address), " is not in block ", hex(command.target));
      task.write(command);
    }
  }
  LINNET_CHECK((task.enabled_ & kEnableDpu) != 0,
               "the task does not enable the DPU, whose interrupt alone ends a task");
  LINNET_CHECK(task.is_convolution() || task.enabled_ == kEnableElementwise,
               "unknown combination of blocks ", hex(task.enabled_));
  LINNET_TRY(task.check_complete(kPointerRegisters));
  LINNET_TRY(task.check_complete(kDpuRegisters));
  if (task.is_convolution()) LINNET_TRY(task.check_complete(kConvolutionRegisters));
  return task;
}

void TaskRegisters::write(const Command& command) {
  const uint32_t value = command.value;
  if (command.address == kNextTaskAddress) {
    next_address_ = value;
  } else if (command.address == kNextTaskLength) {
    next_length_ = value;
  } else if (command.address == lut::kWrites.address && (value & lut::kWrites.mask()) != 0) {
    registers_[command.address].value = value;
    expect(lut::kWrites, 1);
    expect(lut::kFirstEntry, 0);
    open_table_ = get(lut::kTable);
    tables_[*open_table_].clear();
  } else if (command.address == lut::kEntry.address && open_table_) {
    registers_[command.address] = {};
    tables_[*open_table_].push_back(static_cast<int16_t>(value));
  } else {
    if (command.address == lut::kWrites.address) open_table_.reset();
    registers_[command.address].value = value;
  }
}

Task TaskRegisters::link() const {
  if (!next_address_ || next_length_ == 0) return {};
  return {*next_address_, 2 * ((next_length_ & 0xffff) + 1)};
}

Status TaskRegisters::check_complete(std::span<const RegisterRange> ranges) const {
  for (const RegisterRange& range : ranges) {
    for (uint16_t address = range.first; address <= range.last; address += 4) {
      LINNET_CHECK(registers_.contains(address), "register ", hex(address),
                   " is not set, and would hold what some earlier task left");
    }
  }
  return {};
}

int64_t TaskRegisters::get(const Field& field) {
  Register& each = registers_[field.address];
  each.understood |= field.mask();
  return (each.value & field.mask()) >> field.low;
}

int64_t TaskRegisters::get_signed(const Field& field) {
  const int64_t value = get(field);
  return value > field.max() / 2 ? value - field.max() - 1 : value;
}

uint32_t TaskRegisters::address(const Field& field) {
  const auto value = static_cast<uint32_t>(get(field));
  if (value % kAtomBytes != 0 && problem_.ok()) {
    problem_ = invalid(field.name, " is ", hex(value), ", which is not a multiple of 16");
  }
  return value;
}

void TaskRegisters::expect(const Field& field, int64_t value) {
  if (get(field) != value && problem_.ok()) {
    problem_ = invalid(field.name, " in register ", hex(field.address), " is ", get(field),
                       " where it must be ", value);
  }
}

Status TaskRegisters::verdict() const {
  LINNET_TRY(problem_);
  for (const auto& [address, each] : registers_) {
    const uint32_t unknown = each.value & ~each.understood;
    LINNET_CHECK(unknown == 0, "register ", hex(address), " has bits ", hex(unknown),
                 " set, whose meaning here is unknown");
  }
  return {};
}

}  // namespace linnet::sim::rk3588
