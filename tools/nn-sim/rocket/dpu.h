// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <vector>

#include "tools/nn-sim/rocket/lut.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim::rk3588 {

// Simulates the DPU: the BS, BN, EW and OUT stages that turn an accumulator into an output value,
// and the write to memory.
class Dpu {
 public:
  // `group_surfaces` is how many surfaces its source delivers together.
  Dpu(TaskRegisters& task, int group_surfaces);

  int width() const { return width_; }
  int height() const { return height_; }
  int channels() const { return channels_; }
  int padded_channels() const { return padded_channels_; }
  Work work() const;
  // Whether an injected fault applies to the operation of the EW stage.
  bool is_struck_by(const JobFaults& faults) const;
  // Flips a bit of each output.
  void set_faulty(bool faulty) { flipped_bits_ = faulty ? 0x10 : 0; }

  // Fetches the operands and locates the output. Call it before the methods below.
  Status bind_memory(Memory& memory);
  int weight_offset(int channel) const { return per_channel_[channel].weight_offset; }
  // Takes one value for each channel of a pixel.
  void write(int y, int x, const int32_t* sums) const;
  // Does a whole task that has no convolution.
  Status run_from_memory(Memory& memory) const;

 private:
  struct Clamp {
    int64_t low = INT32_MIN;
    int64_t high = INT32_MAX;

    int64_t operator()(int64_t value) const { return std::clamp(value, low, high); }
  };
  struct Operands {
    int32_t addend = 0;
    int16_t weight_offset = 0;
    int16_t factor = 1;
  };
  struct Converter {
    int64_t offset = 0;
    int64_t scale = 1;
    int shift = 0;
  };

  struct Shifts {
    int positive = 0;
    int negative = 0;

    int64_t operator()(int64_t value) const {
      return round_shift(value, value < 0 ? negative : positive);
    }
  };
  enum class Combination { kNone, kSum, kMaximum, kProduct };

  static Clamp read_clamp(TaskRegisters& task, const ClampFields& fields);
  void read_geometry(TaskRegisters& task);
  void read_bs(TaskRegisters& task);
  void read_bn(TaskRegisters& task);
  void read_ew(TaskRegisters& task);
  void read_operand_layout(TaskRegisters& task);
  Status fetch_channel_table(Memory& memory);
  int surfaces() const { return (channels_ + kAtomBytes - 1) / kAtomBytes; }
  int8_t compute_output(int32_t sum, const Operands& operands, int8_t second) const;

  bool follows_convolution_;
  int group_surfaces_;
  int width_ = 0;
  int height_ = 0;
  int channels_ = 0;
  int padded_channels_ = 0;
  Region input_;
  uint32_t output_address_ = 0;
  int64_t row_atoms_ = 0;
  int64_t surface_atoms_ = 0;

  uint32_t table_format_ = 0;
  uint32_t table_address_ = 0;
  Operands uniform_;
  Shifts bs_shifts_;
  Clamp bs_clamp_;
  int64_t bn_factor_ = 1;
  int64_t bn_addend_ = 0;
  Shifts bn_shifts_;
  Clamp bn_clamp_;

  std::optional<Lut> lut_;
  Combination combination_ = Combination::kNone;
  // The second operand's surfaces come from one DMA port, or alternately from two.
  std::vector<Region> second_regions_;
  bool is_second_per_pixel_ = false;
  Converter second_converter_;
  Clamp ew_clamp_;
  Converter out_;
  int8_t flipped_bits_ = 0;

  std::vector<Operands> per_channel_;
  std::vector<const int8_t*> second_;
  int8_t* output_ = nullptr;
};

}  // namespace linnet::sim::rk3588
