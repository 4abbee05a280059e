// SPDX-License-Identifier: Apache-2.0

// Parses a command stream into operations, transfers and waits, each with the register values at
// that point.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "runtime/base/status.h"
#include "tools/nn-sim/ethosu/feature_map.h"

namespace linnet::sim::u65 {

class Registers {
 public:
  // Nothing if the job has not set it. A wide register has its parameter above its payload.
  std::optional<uint64_t> find(Register name) const { return values_[slot(code(name))]; }
  std::optional<uint64_t> find(WideRegister name) const { return values_[slot(code(name))]; }
  void set(uint16_t code, uint64_t value) { values_[slot(code)] = value; }

  template <typename Name>
  static constexpr uint16_t code(Name name) {
    return static_cast<uint16_t>(name);
  }

 private:
  static size_t slot(uint16_t code) { return (code & 0xff) + (code & kHasPayload ? 256 : 0); }

  std::array<std::optional<uint64_t>, 512> values_;
};

// The registers of IFM, IFM2 and OFM are numbered alike.
struct MapRegisters {
  const char* name;
  Register region, precision, zero_point, left_width_m1, left_height_m1, right_height_m1;
  WideRegister base0, column_stride, row_stride, brick_stride;
  Field element_size;

  WideRegister base(int tile) const { return WideRegister(Registers::code(base0) + tile); }
};
extern const MapRegisters kIfm, kIfm2, kOfm;

inline constexpr uint64_t kAddressMask = (uint64_t{1} << 40) - 1;

struct Command {
  size_t offset;  // In bytes.
  Opcode opcode;
  uint16_t parameter;
};

std::string hex(uint64_t value);
// Such as "the convolution at 0x1c8".
std::string to_string(const Command& command);

// Stops at the first error. Unknown commands, and a stream that does not end at its only STOP, are
// errors too.
Status for_each_command(std::span<const uint32_t> words,
                        const std::function<Status(const Command&, const Registers&)>& visit);

}  // namespace linnet::sim::u65
