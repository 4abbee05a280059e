// SPDX-License-Identifier: Apache-2.0

// What a command does, read from the registers that it uses.
#pragma once

#include <optional>

#include "tools/nn-sim/ethosu/command_stream.h"
#include "tools/nn-sim/ethosu/scale.h"

namespace linnet::sim::u65 {

// The NPU works through a larger kernel in parts of this size, dilation included.
inline constexpr int kSubkernelSize = 8;
inline constexpr int kMicroblockDepth = 8;
inline constexpr int64_t kTablesAddress = int64_t{kShramBanks - kShramTableBanks} * kShramBankBytes;

// A kernel along one axis. Positions are those of the upscaled input.
struct Window {
  int span = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;

  int taps() const { return (span - 1) / dilation + 1; }
  int padded_size(int outputs) const { return (outputs - 1) * stride + span; }
  // No register holds the input's size.
  int input_size(int outputs) const { return padded_size(outputs) - pad_before - pad_after; }
};

struct Activation {
  ElementType range;  // The OFM's type, unless the clip range sets a LUT's index type.
  int32_t lowest = 0;
  int32_t highest = 0;
  std::optional<ByteRange> table;
};

struct Operands {
  ElementwiseMode mode = ElementwiseMode::kMultiply;
  bool swapped = false;
  // IFM2 as a scalar, with its zero point subtracted.
  std::optional<int32_t> scalar;
  OperandScaling scaling = OperandScaling::kBoth16Bits;
  Rounding rounding = Rounding::kDouble;
  Scale a_scale, b_scale;
};

// Bank numbers.
struct ShramLayout {
  int ifm2_start = 0;
  int inputs_end = 0;
  int accumulators_start = 0;
};

// A convolution, pool or element-wise operation. The NPU computes its OFM one block at a time.
struct BlockOperation {
  Opcode opcode;
  FeatureMap ifm, ofm;
  std::optional<FeatureMap> ifm2;  // Its extent is 1 along the axes that are broadcast.
  Upscale upscale = Upscale::kNone;
  Window rows, columns;
  bool part_kernel_first = false;
  PoolMode pool_mode = PoolMode::kMax;
  Operands operands;
  std::optional<ByteRange> weights, channel_scales;
  std::optional<Scale> global_scale;
  Rounding rounding = Rounding::kDouble;
  Activation activation;
  Extent block;
  ShramLayout shram;
  int accumulator_bits = 32;
  int block_dependency = 0;

  int upscale_factor() const { return upscale == Upscale::kNone ? 1 : 2; }
  bool sums_channels() const {
    return opcode == Opcode::kConvolution ||
           (opcode == Opcode::kPool && pool_mode == PoolMode::kSumChannels);
  }
  // How many of the IFM's channels one pass over a block reads.
  int input_block_depth() const {
    if (!sums_channels()) return block.depth;
    return part_kernel_first && ifm.type.bytes == 1 ? 16 : 32 / ifm.type.bytes;
  }
};

struct Transfer {
  ByteRange source, destination;
};

// These refuse a register that the job never set, since it holds whatever another job left there,
// and any value that is reserved or whose effect no outside source shows.
Result<BlockOperation> read_operation(const Command& command, const Registers& registers);
Result<Transfer> read_transfer(const Command& command, const Registers& registers);

}  // namespace linnet::sim::u65
