// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/task_registers.h"

namespace linnet::rocket {
namespace {

// The vendor's compiler and Mesa write these registers an extra time, before the pointer registers.
constexpr uint16_t kLeadingRegisters[] = {0x1040, 0x1104, 0x1100, 0x100c};
constexpr size_t kCommandAlignment = 8;

// Sources disagree on which of the two tables a negative value reads before BN's addend, so both
// get the same entries.
void append_tables(const Lookup& lookup, std::vector<Command>& commands) {
  const uint16_t target = target_of(lut::kEntry.address);
  const std::array<int16_t, kLutEntries> entries = entries_of(lookup);
  for (const uint32_t table : {0U, 1U}) {
    commands.push_back(
        {lut::kWrites.address, lut::kWrites.mask() | table << lut::kTable.low, target});
    for (const int16_t entry : entries) {
      commands.push_back({lut::kEntry.address, static_cast<uint32_t>(entry), target});
    }
  }
}

}  // namespace

void TaskRegisters::set(const Field& field, int64_t value) {
  uint32_t& bits = values_[field.address];
  bits = (bits & ~field.mask()) | (static_cast<uint32_t>(value) << field.low & field.mask());
}

void TaskRegisters::set(const Field& field, Location location) {
  values_[field.address] = location.offset;
  locations_[field.address] = location;
}

bool TaskRegisters::keeps_weights_for(const TaskRegisters& next) const {
  const auto agree_on = [&](const Field& field) {
    return ((values_.at(field.address) ^ next.values_.at(field.address)) & field.mask()) == 0;
  };
  return has_resident_weights_ && next.has_resident_weights_ && agree_on(cna::kWeights) &&
         agree_on(cna::kWeightBanks);
}

void TaskRegisters::append_to(Program& program) const {
  if (lookup_ && std::ranges::count(program.lookups, *lookup_) == 0) {
    program.lookups.push_back(*lookup_);
  }
  std::vector<Command>& commands = program.commands;
  const auto first = static_cast<uint32_t>(commands.size());
  const auto write = [&](uint16_t address) {
    if (lookup_ && address == lut::kWrites.address) return append_tables(*lookup_, commands);
    if (lookup_ && address == lut::kEntry.address) return;
    if (const auto found = locations_.find(address); found != locations_.end()) {
      program.relocations.push_back({static_cast<uint32_t>(commands.size()), found->second.buffer});
    }
    const auto found = values_.find(address);
    commands.push_back({address, found != values_.end() ? found->second : 0, target_of(address)});
  };
  const auto write_all = [&](std::span<const RegisterRange> ranges) {
    for (const RegisterRange& range : ranges) {
      for (uint16_t address = range.first; address <= range.last; address += 4) write(address);
    }
  };
  const bool is_convolution = enabled_blocks_ == kEnableConvolution;
  if (is_convolution)
    std::for_each(std::begin(kLeadingRegisters), std::end(kLeadingRegisters), write);
  write_all(kPointerRegisters);
  if (is_convolution) write_all(kConvolutionRegisters);
  write_all(kDpuRegisters);
  commands.push_back({});  // In place of the next task's address.
  write(kNextTaskLength);
  commands.push_back({0, 0, kArmTarget});
  commands.push_back({kEnableAddress, enabled_blocks_, kEnableTarget});
  program.tasks.push_back({first, static_cast<uint32_t>(round_up(commands.size() - first, 2))});
  commands.resize(round_up(commands.size(), kCommandAlignment));
}

void link_task(std::span<Command> task, uint32_t next_address, uint32_t next_count) {
  // An empty command after the trailer makes the count even.
  const size_t end = task.size() - (task.back().target == 0 ? 1 : 0);
  Command* trailer = &task[end - kTrailerCommands];
  trailer[0] = {kNextTaskAddress, next_address, target_of(kNextTaskAddress)};
  trailer[1].value = encoded_length(next_count);
}

}  // namespace linnet::rocket
