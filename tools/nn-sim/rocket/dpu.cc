#include "tools/nn-sim/rocket/dpu.h"

#include <algorithm>
#include <cstring>

namespace linnet::sim::rk3588 {
namespace {

// Stands for what the NPU writes in channels beyond the real ones, which no source tells.
constexpr int8_t kUndefined = 0x5a;

int64_t saturate(int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); }

}  // namespace

Dpu::Dpu(TaskRegisters& task, int group_surfaces) {
  const bool from_memory = !task.is_convolution();
  task.expect(dpu::kPointer, dpu::kPingPong);
  task.expect(rdma::kPointer, dpu::kPingPong);
  task.expect(dpu::kFromMemory, from_memory);
  task.expect(rdma::kFromMemory, from_memory);
  // Left on beside a convolution, this fetch waits for ever.
  task.expect(rdma::kInputOff, !from_memory);
  if (from_memory) input_address_ = task.address(rdma::kInput);
  task.expect(dpu::kOutputMode, dpu::kToMemory);
  task.expect(dpu::kBurstM1, 15);
  task.expect(rdma::kBurstM1, 15);
  task.expect(rdma::kPriorities, rdma::kEqualPriorities);
  read_geometry(task, group_surfaces);
  read_bs(task);
  read_bn(task);
  read_ew(task);
  out_ = {task.get_signed(dpu::kOutOffset), task.get(dpu::kOutScale),
          static_cast<int>(task.get(dpu::kOutShift))};
}

void Dpu::read_geometry(TaskRegisters& task, int group_surfaces) {
  width_ = task.get(dpu::kWidthM1) + 1;
  height_ = task.get(dpu::kHeightM1) + 1;
  channels_ = task.get(dpu::kRealChannelsM1) + 1;
  const int group = group_surfaces * kAtomBytes;
  padded_channels_ = (channels_ + group - 1) / group * group;
  for (const Field& field : {dpu::kDmaWidthM1, rdma::kWidthM1}) task.expect(field, width_ - 1);
  for (const Field& field : {dpu::kDmaHeightM1, rdma::kHeightM1}) task.expect(field, height_ - 1);
  for (const Field& field : {dpu::kChannelsM1, dpu::kDmaChannelsM1, rdma::kChannelsM1}) {
    task.expect(field, padded_channels_ - 1);
  }
  output_address_ = task.address(dpu::kOutput);
  row_atoms_ = width_ + task.get(dpu::kRowGaps[0]);
  task.expect(dpu::kRowGaps[1], row_atoms_ - width_);
  surface_atoms_ = task.get(dpu::kSurfaceStride);
  task.expect(dpu::kGroupStride, surface_atoms_ * group_surfaces);
  for (const Field& field : dpu::kGroupSurfacesM1) task.expect(field, group_surfaces - 1);
}

void Dpu::read_bs(TaskRegisters& task) {
  task.expect(bs::kAddOff, 0);
  task.expect(bs::kAlu, kAluAdd);
  task.expect(bs::kClampOff, 1);
  task.expect(dpu::kOffsetOff, !task.is_convolution());
  bool multiplies = true;
  if (task.is_convolution()) {
    multiplies = task.get(bs::kMultiplyOff) == 0;
    table_format_ = multiplies ? rdma::kAddendsOffsetsFactors : rdma::kAddends;
    table_address_ = task.address(rdma::kChannelTable);
    task.expect(rdma::kChannelData, table_format_);
    task.expect(bs::kAddendFromMemory, 1);
    task.expect(bs::kFactorFromMemory, multiplies);
    task.expect(dpu::kOffsetFromMemory, multiplies);
    if (!multiplies) uniform_.weight_offset = task.get_signed(dpu::kWeightOffset);
  } else {
    uniform_.addend = task.get_signed(bs::kAddend);
    uniform_.factor = task.get_signed(bs::kFactor);
  }
  if (multiplies) {
    positive_shift_ = task.get(bs::kShift);
    negative_shift_ = task.get(bs::kNegativeShift);
  }
}

Dpu::Clamp Dpu::read_clamp(TaskRegisters& task, const ClampFields& fields) {
  if (task.get(fields.off) != 0) return {};
  if (task.get(fields.has_ceiling) == 0) return {0, INT32_MAX};
  return {0, std::min<int64_t>(task.get(fields.ceiling), INT32_MAX)};
}

void Dpu::read_bn(TaskRegisters& task) {
  task.expect(bn::kAddOff, 1);
  task.expect(bn::kMultiplyOff, 1);
  if (task.get(bn::kOff) != 0) {
    task.expect(bn::kClamp.off, 1);
  } else {
    bn_clamp_ = read_clamp(task, bn::kClamp);
  }
}

void Dpu::read_ew(TaskRegisters& task) {
  // Beside a convolution the operand comes through two ports, in a way that is not understood.
  if (task.is_convolution()) task.expect(ew::kOff, 1);
  has_second_ = task.get(ew::kOff) == 0;
  task.expect(ew::kTableOff, 1);
  for (const Field& field : {ew::kAluOff, ew::kConverterOff, rdma::kOperandOff}) {
    task.expect(field, !has_second_);
  }
  if (!has_second_) {
    task.expect(ew::kClamp.off, 1);
    task.expect(ew::kScale, 1);
    return;
  }
  for (const Field& field : {ew::kOperandFromMemory, ew::kOperandBytes, ew::kOperandPerPixel,
                             ew::kOffsetFirst, rdma::kOperandBytes, rdma::kOperandPerPixel}) {
    task.expect(field, 1);
  }
  takes_maximum_ = task.get(ew::kAlu) == kAluMaximum;
  if (!takes_maximum_) task.expect(ew::kAlu, kAluAdd);
  second_address_ = task.address(rdma::kOperand);
  second_surface_atoms_ = task.get(rdma::kOperandSurfaceStride);
  second_converter_ = {task.get_signed(ew::kOffset), task.get(ew::kScale),
                       static_cast<int>(task.get(ew::kShift))};
  ew_clamp_ = read_clamp(task, ew::kClamp);
}

int64_t Dpu::span_bytes(int64_t row_atoms, int64_t surface_atoms) const {
  const int last_surface = (channels_ - 1) / kAtomBytes;
  return (last_surface * surface_atoms + (height_ - 1) * row_atoms + width_) * kAtomBytes;
}

// An atom passes in each cycle.
Work Dpu::work() const {
  const int64_t atoms = int64_t{width_} * height_ * ((channels_ + kAtomBytes - 1) / kAtomBytes);
  const int tensors_read = (table_format_ == 0 ? 1 : 0) + (has_second_ ? 1 : 0);
  const int channel_bytes = table_format_ == 0 ? 0 : table_format_ == rdma::kAddends ? 4 : 8;
  return {.dram_read = tensors_read * atoms * kAtomBytes + channels_ * channel_bytes,
          .dram_written = atoms * kAtomBytes,
          .cycles = atoms};
}

Status Dpu::fetch_channel_table(Memory& memory) {
  per_channel_.assign(channels_, uniform_);
  if (table_format_ == 0) return {};
  const bool is_full = table_format_ == rdma::kAddendsOffsetsFactors;
  const int block_bytes = is_full ? 64 : 32;
  LINNET_ASSIGN(const auto table,
                memory.reach(table_address_, (channels_ + 7) / 8 * block_bytes, false));
  for (int channel = 0; channel < channels_; ++channel) {
    const int8_t* block = &table[channel / 8 * block_bytes];
    const int lane = channel % 8;
    Operands& operands = per_channel_[channel];
    std::memcpy(&operands.addend, block + 4 * lane, 4);
    if (is_full) {
      std::memcpy(&operands.weight_offset, block + 32 + 2 * lane, 2);
      std::memcpy(&operands.factor, block + 48 + 2 * lane, 2);
    }
    LINNET_CHECK(std::abs(operands.weight_offset) <= 128, "the weight offset ",
                 operands.weight_offset, " is no zero point of 8 bits");
  }
  return {};
}

Status Dpu::connect(Memory& memory) {
  LINNET_TRY(fetch_channel_table(memory));
  if (has_second_) {
    LINNET_ASSIGN(const auto second,
                  memory.reach(second_address_, span_bytes(width_, second_surface_atoms_), false));
    second_ = second.data();
  }
  LINNET_CHECK(channels_ <= kAtomBytes || surface_atoms_ >= (height_ - 1) * row_atoms_ + width_,
               "the output's surfaces overlap");
  LINNET_ASSIGN(const auto output,
                memory.reach(output_address_, span_bytes(row_atoms_, surface_atoms_), true));
  output_ = output.data();
  // The rest of the last group may be written too, so nothing else may live there.
  for (int surface = (channels_ - 1) / kAtomBytes; surface < padded_channels_ / kAtomBytes;
       ++surface) {
    for (int y = 0; y < height_; ++y) {
      const auto start =
          static_cast<size_t>(surface * surface_atoms_ + y * row_atoms_) * kAtomBytes;
      if (start >= output.size()) break;
      const size_t bytes = std::min<size_t>(width_ * kAtomBytes, output.size() - start);
      std::fill_n(output_ + start, bytes, kUndefined);
    }
  }
  return {};
}

inline int8_t Dpu::finish(int32_t sum, const Operands& operands, int8_t second) const {
  int64_t value = (int64_t{sum} + operands.addend) * operands.factor;
  value = saturate(round_shift(value, value < 0 ? negative_shift_ : positive_shift_));
  value = std::clamp(value, bn_clamp_.low, bn_clamp_.high);
  if (has_second_) {
    const Converter& to = second_converter_;
    const int64_t other = saturate(round_shift((second + to.offset) * to.scale, to.shift));
    value = takes_maximum_ ? std::max(value, other) : value + other;
    value = std::clamp(value, ew_clamp_.low, ew_clamp_.high);
  }
  value = round_shift(value * out_.scale, out_.shift) + out_.offset;
  return static_cast<int8_t>(std::clamp<int64_t>(value, INT8_MIN, INT8_MAX) ^ flipped_bits_);
}

void Dpu::write(int y, int x, const int32_t* sums) const {
  for (int first = 0; first < channels_; first += kAtomBytes) {
    const int surface = first / kAtomBytes;
    const int lanes = std::min(kAtomBytes, channels_ - first);
    int8_t atom[kAtomBytes] = {};
    if (has_second_) {
      const int64_t index = surface * second_surface_atoms_ + int64_t{y} * width_ + x;
      std::memcpy(atom, second_ + index * kAtomBytes, kAtomBytes);
    }
    for (int lane = 0; lane < lanes; ++lane) {
      atom[lane] = finish(sums[first + lane], per_channel_[first + lane], atom[lane]);
    }
    std::memcpy(output_ + (surface * surface_atoms_ + y * row_atoms_ + x) * kAtomBytes, atom,
                lanes);
  }
}

Status Dpu::run_from_memory(Memory& memory) const {
  const int64_t pixels = int64_t{width_} * height_;
  LINNET_ASSIGN(const auto input, memory.reach(input_address_, span_bytes(width_, pixels), false));
  std::vector<int32_t> values(channels_);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int c = 0; c < channels_; ++c) {
      values[c] = input[(c / kAtomBytes * pixels + pixel) * kAtomBytes + c % kAtomBytes];
    }
    write(pixel / width_, pixel % width_, values.data());
  }
  return {};
}

}  // namespace linnet::sim::rk3588
