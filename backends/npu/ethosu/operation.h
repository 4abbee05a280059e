// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/npu/ethosu/registers.h"
#include "runtime/graph/tensor.h"

// The compiler's intermediate form: operations that the NPU runs with one command each.

namespace linnet::ethosu {

enum Dimension { kY, kX, kC };
using Extent = std::array<int32_t, 3>;

constexpr int32_t kMaxExtent = 65535;
constexpr int kMaxStride = 3;
// The NPU processes a larger kernel in subkernels of this height and width.
constexpr int kMaxSubkernel = 8;
// A microblock is the outputs that the MAC array computes at once: 2x2 pixels by 8 channels.
constexpr int kMicroblockSide = 2;
constexpr int kMicroblockDepth = 8;
// In bytes, for bricks, weights and scale records.
constexpr int kAlignment = 16;

// From `begin` up to but not including `end`.
struct Interval {
  int32_t begin = 0;
  int32_t end = 0;

  int32_t size() const { return end - begin; }
  Interval within(int32_t limit) const { return {std::max(begin, 0), std::min(end, limit)}; }
};

// An allocation, which holds one or more feature maps.
struct Storage {
  enum class Kind { kIntermediate, kPort, kConstant };
  Kind kind = Kind::kIntermediate;
  int64_t bytes = 0;
  // A constant's contents: `data`, or if that is null, the two bytes of `filler` repeated.
  const void* data = nullptr;
  uint16_t filler = 0;
  // Set once memory is planned.
  int region = -1;
  int64_t address = 0;
  // If not 0, the storage is a rolling (circular) buffer of this many rows.
  int32_t rolling_rows = 0;
};

struct FeatureMap {
  int storage = -1;
  int64_t offset = 0;
  Extent size = {1, 1, 1};
  // In bytes. In the brick layout, the stride of kC is from one brick to the next.
  std::array<int64_t, 3> strides = {1, 1, 1};
  Layout layout = Layout::kNhwc;
  int element_bytes = 1;
  bool is_signed = false;
  int32_t zero_point = 0;

  int64_t offset_along(Dimension dimension, int32_t position) const;
  // In the brick layout, kC can be cut only at multiples of 16.
  FeatureMap part(Dimension dimension, int32_t first, int32_t count) const;
  // The depth including the unused channels of the last brick, which a write overwrites.
  int32_t stored_depth() const;
  // The bytes from the start of a row to the end of its last element.
  int64_t row_reach() const;
  int64_t elements() const { return int64_t{size[kY]} * size[kX] * size[kC]; }
  int64_t bytes() const { return elements() * element_bytes; }
  bool has_same_bytes(const FeatureMap& other) const {
    return storage == other.storage && offset == other.offset && size == other.size &&
           strides == other.strides && layout == other.layout;
  }
};

// multiplier / 2^shift.
struct Scale {
  uint32_t multiplier = 1;
  int shift = 0;
};

// The kernel along kY or kX.
struct KernelAxis {
  int32_t taps = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad_before = 0;
  int32_t pad_after = 0;

  int32_t span() const { return (taps - 1) * dilation + 1; }
};

// Callbacks for a layer's constants, which are read only when they are encoded.
struct Weights {
  // Fills in one output channel's weights as [y][x][input]. The caller has zeroed them.
  std::function<void(int32_t output, int16_t* weights)> read;
  std::function<int64_t(int32_t output)> bias;
  std::function<Scale(int32_t output)> scale;
};

using Table = std::array<uint8_t, kTableBytes>;

struct Operation {
  Opcode opcode = Opcode::kPool;
  PoolMode pool = PoolMode::kAverage;
  ElementwiseMode elementwise = ElementwiseMode::kAdd;
  FeatureMap ifm = {};
  // Broadcast wherever its size is 1.
  FeatureMap ifm2 = {};
  std::optional<int32_t> scalar = {};
  bool swaps_operands = false;
  FeatureMap ofm = {};
  std::array<KernelAxis, 2> kernel = {};
  // Nearest-neighbour upscaling of the IFM by 2. Parts must start at even positions.
  bool upscales = false;

  std::shared_ptr<const Weights> weights = {};
  int32_t first_channel = 0;  // Among the weights' outputs.

  // The output's scale, for operations without weights.
  Scale scale = {};
  OperandScaling operand_scaling = OperandScaling::kBoth16Bits;
  Scale scale_a = {};
  Scale scale_b = {};
  IntegerRange range = {};
  std::shared_ptr<const Table> table = {};

  bool reads_ifm2() const { return opcode == Opcode::kElementwise && !scalar; }
  bool reads(int storage) const {
    return ifm.storage == storage || (reads_ifm2() && ifm2.storage == storage);
  }
  template <typename Visit>
  void for_each_map(Visit&& visit) const {
    visit(ifm);
    if (reads_ifm2()) visit(ifm2);
    visit(ofm);
  }
  bool has_weights() const {
    return opcode == Opcode::kConvolution || opcode == Opcode::kDepthwise;
  }
  // Accumulators of 40 bits, not 32.
  bool has_wide_sums() const { return has_weights() && ifm.element_bytes == 2; }
  bool is_sum() const {
    return opcode == Opcode::kElementwise &&
           (elementwise == ElementwiseMode::kAdd || elementwise == ElementwiseMode::kSubtract);
  }
  // For such an operation, the NPU keeps accumulators for one row only.
  bool is_row() const { return ofm.size[kY] == 1 && kernel[kY].taps == 1; }
  bool is_padded() const {
    return kernel[kY].pad_before + kernel[kY].pad_after + kernel[kX].pad_before +
               kernel[kX].pad_after >
           0;
  }
  int64_t taps() const { return int64_t{kernel[kY].taps} * kernel[kX].taps; }
  // The input channels that each output channel reads.
  int32_t inputs() const { return opcode == Opcode::kConvolution ? ifm.size[kC] : 1; }

  // A convolution goes either depth first, with many input channels of one tap at once, or kernel
  // first, with 8 input channels of a few taps.
  int32_t inputs_at_once() const { return 32 / ifm.element_bytes; }
  int32_t taps_at_once() const { return 4 / ifm.element_bytes; }
  bool goes_kernel_first() const;
  // Each subkernel is padded to a multiple of this many taps.
  int32_t tap_group() const {
    return opcode == Opcode::kDepthwise ? 4 : goes_kernel_first() ? taps_at_once() : 1;
  }
  // The size of the IFM block that the SHRAM holds during one pass over an OFM block.
  Extent input_block(const Extent& block) const;
  // The IFM rows or columns that a range of outputs reads. Those outside the IFM are padding.
  Interval padded_input(Dimension dimension, const Interval& outputs) const;

  // The operation that computes only this part of the output. It gets exactly the input and padding
  // that it reads, since the NPU derives the IFM's size from the OFM, kernel and padding.
  Operation part(Dimension dimension, int32_t first, int32_t count) const;
};

// A partition, lowered. The first storages are its ports.
struct Lowered {
  std::vector<Storage> storages;
  std::vector<Operation> operations;
};

}  // namespace linnet::ethosu
