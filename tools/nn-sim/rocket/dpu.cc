// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/rocket/dpu.h"

#include <algorithm>
#include <cstring>

namespace linnet::sim::rk3588 {
namespace {

// Garbage for the channels beyond the real ones. No source says what the NPU writes there.
constexpr int8_t kUndefined = 0x5a;
// What a faulty lookup gives: far above any right result.
constexpr int8_t kSpike = INT8_MAX;

int64_t saturate(int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); }

}  // namespace

Dpu::Dpu(TaskRegisters& task, int group_surfaces)
    : follows_convolution_(task.is_convolution()), group_surfaces_(group_surfaces) {
  const bool from_memory = !follows_convolution_;
  task.expect(dpu::kPointer, dpu::kPingPong);
  task.expect(rdma::kPointer, dpu::kPingPong);
  task.expect(dpu::kFromMemory, from_memory);
  task.expect(rdma::kFromMemory, from_memory);
  task.expect(dpu::kOutputMode, dpu::kToMemory);
  task.expect(dpu::kBurstM1, 15);
  task.expect(rdma::kBurstM1, 15);
  task.expect(rdma::kPriorities, rdma::kEqualPriorities);
  read_geometry(task);
  read_bs(task);
  read_bn(task);
  read_ew(task);
  // If left on in a convolution's task with nothing to fetch, this port hangs.
  task.expect(rdma::kInputOff, !from_memory && second_regions_.size() < 2);
  out_ = {task.get_signed(dpu::kOutOffset), task.get(dpu::kOutScale),
          static_cast<int>(task.get(dpu::kOutShift))};
}

void Dpu::read_geometry(TaskRegisters& task) {
  width_ = task.get(dpu::kWidthM1) + 1;
  height_ = task.get(dpu::kHeightM1) + 1;
  channels_ = task.get(dpu::kRealChannelsM1) + 1;
  const int group = group_surfaces_ * kAtomBytes;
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
  task.expect(dpu::kGroupStride, surface_atoms_ * group_surfaces_);
  for (const Field& field : dpu::kGroupSurfacesM1) task.expect(field, group_surfaces_ - 1);
  if (follows_convolution_) return;
  // No source tells how the gaps after rows add up over several surfaces.
  const int64_t row_atoms = width_ + (surfaces() == 1 ? task.get(rdma::kRowGaps[0]) : 0);
  input_ = {task.address(rdma::kInput),
            surfaces(),
            int64_t{width_} * height_,
            height_,
            row_atoms,
            width_};
}

void Dpu::read_bs(TaskRegisters& task) {
  task.expect(dpu::kOffsetOff, !task.is_convolution());
  if (!task.is_convolution() && task.get(bs::kOff) != 0) {
    for (const Field& field : {bs::kAddOff, bs::kMultiplyOff, bs::kClamp.off})
      task.expect(field, 1);
    return;
  }
  task.expect(bs::kAddOff, 0);
  task.expect(bs::kAlu, kAluAdd);
  bs_clamp_ = read_clamp(task, bs::kClamp);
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
    bs_shifts_.positive = task.get(bs::kShift);
    bs_shifts_.negative = task.get(bs::kNegativeShift);
  }
}

Dpu::Clamp Dpu::read_clamp(TaskRegisters& task, const ClampFields& fields) {
  if (task.get(fields.off) != 0) return {};
  if (task.get(fields.has_ceiling) == 0) return {0, INT32_MAX};
  return {0, std::min<int64_t>(task.get(fields.ceiling), INT32_MAX)};
}

void Dpu::read_bn(TaskRegisters& task) {
  if (task.get(bn::kOff) != 0) {
    for (const Field& field : {bn::kAddOff, bn::kMultiplyOff, bn::kClamp.off})
      task.expect(field, 1);
    return;
  }
  if (task.get(bn::kMultiplyOff) == 0) {
    bn_factor_ = task.get_signed(bn::kFactor);
    bn_shifts_.positive = task.get(bn::kShift);
    bn_shifts_.negative = task.get(bn::kNegativeShift);
  }
  if (task.get(bn::kAddOff) == 0) {
    task.expect(bn::kAlu, kAluAdd);
    bn_addend_ = task.get_signed(bn::kAddend);
  }
  bn_clamp_ = read_clamp(task, bn::kClamp);
}

void Dpu::read_ew(TaskRegisters& task) {
  const bool is_on = task.get(ew::kOff) == 0;
  const bool has_second = is_on && task.get(ew::kTableOff) != 0;
  if (is_on && !has_second) lut_.emplace(task);
  task.expect(ew::kTableOff, !lut_);
  for (const Field& field : {ew::kAluOff, ew::kConverterOff, rdma::kOperandOff}) {
    task.expect(field, !has_second);
  }
  if (!has_second) {
    task.expect(ew::kClamp.off, 1);
    task.expect(ew::kScale, 1);
    return;
  }
  for (const Field& field :
       {ew::kOperandFromMemory, ew::kOperandBytes, ew::kOffsetFirst, rdma::kOperandBytes}) {
    task.expect(field, 1);
  }
  // On boards, a product without a convolution comes out as zeros.
  if (!follows_convolution_) task.expect(ew::kMultiplies, 0);
  if (task.get(ew::kMultiplies) != 0) {
    combination_ = Combination::kProduct;
  } else {
    combination_ = task.get(ew::kAlu) == kAluMaximum ? Combination::kMaximum : Combination::kSum;
    if (combination_ == Combination::kSum) task.expect(ew::kAlu, kAluAdd);
  }
  read_operand_layout(task);
  second_converter_ = {task.get_signed(ew::kOffset), task.get_signed(ew::kScale),
                       static_cast<int>(task.get(ew::kShift))};
  ew_clamp_ = read_clamp(task, ew::kClamp);
}

void Dpu::read_operand_layout(TaskRegisters& task) {
  is_second_per_pixel_ = task.get(ew::kOperandPerPixel) != 0;
  task.expect(ew::kOperandPerPixel, is_second_per_pixel_);
  task.expect(rdma::kOperandPerPixel, is_second_per_pixel_);
  const uint32_t address = task.address(rdma::kOperand);
  const int64_t stride = task.get(rdma::kOperandSurfaceStride);
  if (!is_second_per_pixel_) {
    task.expect(rdma::kOperandSurfaceStride, 1);
    second_regions_ = {{address, surfaces(), 1}};
  } else if (!follows_convolution_) {
    const int64_t row_atoms = width_ + (surfaces() == 1 ? task.get(rdma::kRowGaps[1]) : 0);
    second_regions_ = {{address, surfaces(), stride, height_, row_atoms, width_}};
  } else {
    // Two ports serve a group of two surfaces. How they would serve four is not known.
    task.expect(rdma::kMode, 0);
    task.expect(rdma::kSharedPorts, rdma::kBothFetchOperand);
    for (const Field& gap : rdma::kSurfaceGaps) {
      task.expect(gap, 2 * stride - int64_t{width_} * height_);
    }
    const int pairs = (surfaces() + 1) / 2;
    second_regions_ = {{task.address(rdma::kInput), pairs, 2 * stride, height_, width_, width_},
                       {address, pairs, 2 * stride, height_, width_, width_}};
  }
}

bool Dpu::is_struck_by(const JobFaults& faults) const {
  if (!lut_ && combination_ == Combination::kNone) return false;
  const bool is_fused = follows_convolution_ && combination_ != Combination::kProduct;
  return (is_fused && faults.wrong(Operation::kFused)) ||
         faults.wrong(lut_                                    ? Operation::kTable
                      : combination_ == Combination::kMaximum ? Operation::kPool
                                                              : Operation::kElementwise);
}

// The DPU processes one atom per cycle.
Work Dpu::work() const {
  const int64_t atoms = int64_t{width_} * height_ * surfaces();
  int64_t atoms_read = follows_convolution_ ? 0 : atoms;
  for (const Region& second : second_regions_) {
    atoms_read += int64_t{second.surfaces} * second.rows * second.width;
  }
  const int channel_bytes = table_format_ == 0 ? 0 : table_format_ == rdma::kAddends ? 4 : 8;
  return {.dram_read = atoms_read * kAtomBytes + channels_ * channel_bytes,
          .dram_written = atoms * kAtomBytes,
          .cycles = atoms};
}

Status Dpu::fetch_channel_table(Memory& memory) {
  per_channel_.assign(channels_, uniform_);
  if (table_format_ == 0) return {};
  const bool is_full = table_format_ == rdma::kAddendsOffsetsFactors;
  const int block_bytes = is_full ? 64 : 32;
  LINNET_ASSIGN(const auto table,
                memory.access(table_address_, (channels_ + 7) / 8 * block_bytes, false));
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

Status Dpu::bind_memory(Memory& memory) {
  if (lut_) LINNET_TRY(lut_->check());
  LINNET_TRY(fetch_channel_table(memory));
  for (const Region& region : second_regions_) {
    LINNET_ASSIGN(const auto second, memory.access(region, false));
    second_.push_back(second.data());
  }
  LINNET_CHECK(channels_ <= kAtomBytes || surface_atoms_ >= (height_ - 1) * row_atoms_ + width_,
               "the output's surfaces overlap");
  Region region{output_address_, surfaces(), surface_atoms_, height_, row_atoms_, width_};
  LINNET_ASSIGN(const auto output, memory.access(region, true));
  region.surfaces = padded_channels_ / kAtomBytes;
  memory.note(region, true);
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

inline int8_t Dpu::compute_output(int32_t sum, const Operands& operands, int8_t second) const {
  int64_t value = (int64_t{sum} + operands.addend) * operands.factor;
  value = bs_clamp_(bs_shifts_(value));
  const bool is_zero = value == 0;
  value = bn_clamp_(bn_shifts_(value * bn_factor_ + bn_addend_));
  if (lut_) {
    const std::optional<int64_t> found = lut_->look_up(value);
    // If OUT's offset is negative, a value of 0 gives garbage, wherever BN maps it in the table.
    if (!found || (is_zero && out_.offset < 0)) return kSpike;
    value = saturate(*found);
  } else if (combination_ != Combination::kNone) {
    const Converter& to = second_converter_;
    const int64_t other = saturate(round_shift((second + to.offset) * to.scale, to.shift));
    value = ew_clamp_(combination_ == Combination::kSum       ? value + other
                      : combination_ == Combination::kProduct ? value * other
                                                              : std::max(value, other));
  }
  value = round_shift(value * out_.scale, out_.shift) + out_.offset;
  return static_cast<int8_t>(std::clamp<int64_t>(value, INT8_MIN, INT8_MAX) ^ flipped_bits_);
}

void Dpu::write(int y, int x, const int32_t* sums) const {
  for (int first = 0; first < channels_; first += kAtomBytes) {
    const int surface = first / kAtomBytes;
    const int lanes = std::min(kAtomBytes, channels_ - first);
    int8_t atom[kAtomBytes] = {};
    if (const auto ports = static_cast<int>(second_.size()); ports > 0) {
      const Region& region = second_regions_[surface % ports];
      const int64_t index = surface / ports * region.surface_atoms +
                            (is_second_per_pixel_ ? y * region.row_atoms + x : 0);
      std::memcpy(atom, second_[surface % ports] + index * kAtomBytes, kAtomBytes);
    }
    for (int lane = 0; lane < lanes; ++lane) {
      atom[lane] = compute_output(sums[first + lane], per_channel_[first + lane], atom[lane]);
    }
    std::memcpy(output_ + (surface * surface_atoms_ + y * row_atoms_ + x) * kAtomBytes, atom,
                lanes);
  }
}

Status Dpu::run_from_memory(Memory& memory) const {
  LINNET_ASSIGN(const auto input, memory.access(input_, false));
  std::vector<int32_t> values(padded_channels_);
  for (int y = 0; y < height_; ++y) {
    for (int x = 0; x < width_; ++x) {
      for (int surface = 0; surface < surfaces(); ++surface) {
        const int64_t atom = surface * input_.surface_atoms + y * input_.row_atoms + x;
        std::copy_n(&input[atom * kAtomBytes], kAtomBytes, &values[surface * kAtomBytes]);
      }
      write(y, x, values.data());
    }
  }
  return {};
}

}  // namespace linnet::sim::rk3588
