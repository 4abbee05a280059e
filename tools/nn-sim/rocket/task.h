// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <map>
#include <span>

#include "backends/npu/rocket/registers.h"
#include "backends/npu/rocket/uapi.h"
#include "tools/nn-sim/rocket/memory.h"

namespace linnet::sim::rk3588 {

using namespace linnet::rocket;

// The registers that one task sets. It records which bits the simulator has read, so that a task
// cannot rely on bits whose meaning the simulator does not know.
class TaskRegisters {
 public:
  static Result<TaskRegisters> parse(std::span<const Command> commands);

  bool is_convolution() const { return enabled_ == kEnableConvolution; }
  // The entries that it has loaded into one of the LUT's tables.
  const std::vector<int16_t>& table(int id) const { return tables_[id]; }
  // The next task, with a count of 0 if it names none.
  Task link() const;

  int64_t get(const Field& field);
  int64_t get_signed(const Field& field);
  // Reads an address, which must be aligned to an atom.
  uint32_t address(const Field& field);
  // Requires a value, for a field that is redundant or of which only one value is understood.
  void expect(const Field& field, int64_t value);

  // Names the first expectation that failed, or else bits that are set and were never looked at.
  Status verdict() const;

 private:
  struct Register {
    uint32_t value = 0;
    uint32_t understood = 0;
  };

  void write(const Command& command);
  Status check_complete(std::span<const RegisterRange> ranges) const;

  std::map<uint16_t, Register> registers_;
  uint32_t enabled_ = 0;
  std::array<std::vector<int16_t>, 2> tables_;
  std::optional<int> open_table_;
  std::optional<uint32_t> next_address_;
  uint32_t next_length_ = 0;
  Status problem_;
};

// Divides by a power of two as all the NPU's shifters do: to nearest, with ties to even.
inline int64_t round_shift(int64_t value, int shift) {
  if (shift == 0) return value;
  return (value + (int64_t{1} << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
}

}  // namespace linnet::sim::rk3588
