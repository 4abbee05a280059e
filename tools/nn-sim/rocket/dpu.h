#pragma once

#include <vector>

#include "tools/nn-sim/rocket/task.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim::rk3588 {

// The stages that turn a sum into an output value, and the writing of it.
class Dpu {
 public:
  // `group_surfaces` is how many surfaces its source delivers together.
  Dpu(TaskRegisters& task, int group_surfaces);

  int width() const { return width_; }
  int height() const { return height_; }
  int channels() const { return channels_; }
  int padded_channels() const { return padded_channels_; }
  bool takes_maximum() const { return takes_maximum_; }
  Work work() const;
  // Flips a bit of each output.
  void set_faulty(bool faulty) { flipped_bits_ = faulty ? 0x10 : 0; }

  // Fetches the operands and finds the output. Comes before all that follows.
  Status connect(Memory& memory);
  int weight_offset(int channel) const { return per_channel_[channel].weight_offset; }
  // Takes one value for each channel of a pixel.
  void write(int y, int x, const int32_t* sums) const;
  // Does a whole task that has no convolution.
  Status run_from_memory(Memory& memory) const;

 private:
  struct Clamp {
    int64_t low = INT32_MIN;
    int64_t high = INT32_MAX;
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

  static Clamp read_clamp(TaskRegisters& task, const ClampFields& fields);
  void read_geometry(TaskRegisters& task, int group_surfaces);
  void read_bs(TaskRegisters& task);
  void read_bn(TaskRegisters& task);
  void read_ew(TaskRegisters& task);
  Status fetch_channel_table(Memory& memory);
  // Of a tensor with this task's size.
  int64_t span_bytes(int64_t row_atoms, int64_t surface_atoms) const;
  int8_t finish(int32_t sum, const Operands& operands, int8_t second) const;

  int width_ = 0;
  int height_ = 0;
  int channels_ = 0;
  int padded_channels_ = 0;
  uint32_t input_address_ = 0;
  uint32_t output_address_ = 0;
  int64_t row_atoms_ = 0;
  int64_t surface_atoms_ = 0;

  uint32_t table_format_ = 0;
  uint32_t table_address_ = 0;
  Operands uniform_;
  int positive_shift_ = 0;
  int negative_shift_ = 0;
  Clamp bn_clamp_;

  bool has_second_ = false;
  bool takes_maximum_ = false;
  uint32_t second_address_ = 0;
  int64_t second_surface_atoms_ = 0;
  Converter second_converter_;
  Clamp ew_clamp_;
  Converter out_;
  int8_t flipped_bits_ = 0;

  std::vector<Operands> per_channel_;
  const int8_t* second_ = nullptr;
  int8_t* output_ = nullptr;
};

}  // namespace linnet::sim::rk3588
