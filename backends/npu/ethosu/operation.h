#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backends/npu/ethosu/registers.h"
#include "runtime/graph/tensor.h"

// What the compiler works on: operations that the NPU does with one command each.

namespace linnet::ethosu {

enum Dimension { kY, kX, kC };
using Extent = std::array<int32_t, 3>;

constexpr int32_t kMaxExtent = 65535;
constexpr int kMaxStride = 3;
// Kernels beyond this are done in parts.
constexpr int kMaxSubkernel = 8;
// The pixels and channels that the multipliers make at once.
constexpr int kMicroblockSide = 2;
constexpr int kMicroblockDepth = 8;
// Of bricks, weights and scales.
constexpr int kAlignment = 16;

// From `begin` up to but not including `end`.
struct Interval {
  int32_t begin = 0;
  int32_t end = 0;

  int32_t size() const { return end - begin; }
  Interval within(int32_t limit) const { return {std::max(begin, 0), std::min(end, limit)}; }
};

// Bytes that feature maps lie in.
struct Storage {
  enum class Kind { kIntermediate, kPort, kConstant };
  Kind kind = Kind::kIntermediate;
  int64_t bytes = 0;
  // A constant's contents: `data`, or else these two bytes over and over.
  const void* data = nullptr;
  uint16_t filler = 0;
  // Set once memory is planned.
  int region = -1;
  int64_t address = 0;
  // Of a rolling buffer: it holds so many rows, and the next one takes the place of the first.
  int32_t rolling_rows = 0;
};

struct FeatureMap {
  int storage = -1;
  int64_t offset = 0;
  Extent size = {1, 1, 1};
  // In bytes. Of bricks, that of kC is from one to the next.
  std::array<int64_t, 3> strides = {1, 1, 1};
  Layout layout = Layout::kNhwc;
  int element_bytes = 1;
  bool is_signed = false;
  int32_t zero_point = 0;

  int64_t offset_along(Dimension dimension, int32_t position) const;
  // Of bricks, kC can be cut only at multiples of 16.
  FeatureMap part(Dimension dimension, int32_t first, int32_t count) const;
  // With the unused channels of the last brick, which a write destroys.
  int32_t stored_depth() const;
  // From the first byte of a row to just past its last.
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

// A layer's constants, read only when they are encoded.
struct Weights {
  // Fills in one output channel's weights as [y][x][input], which start as zeros.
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
  // Each pixel of the IFM counts twice each way. Parts must start at even positions.
  bool upscales = false;

  std::shared_ptr<const Weights> weights = {};
  int32_t first_channel = 0;  // Among the weights' outputs.

  // Where there are no weights.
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
  // The NPU then keeps accumulators for that one row alone.
  bool is_row() const { return ofm.size[kY] == 1 && kernel[kY].taps == 1; }
  bool is_padded() const {
    return kernel[kY].pad_before + kernel[kY].pad_after + kernel[kX].pad_before +
               kernel[kX].pad_after >
           0;
  }
  int64_t taps() const { return int64_t{kernel[kY].taps} * kernel[kX].taps; }
  // The input channels that each output channel reads.
  int32_t inputs() const { return opcode == Opcode::kConvolution ? ifm.size[kC] : 1; }

  // A convolution takes many inputs at one tap, or else 8 inputs at a few taps: kernel first.
  int32_t inputs_at_once() const { return 32 / ifm.element_bytes; }
  int32_t taps_at_once() const { return 4 / ifm.element_bytes; }
  bool goes_kernel_first() const;
  // Each subkernel is padded to a multiple of this many taps.
  int32_t tap_group() const {
    return opcode == Opcode::kDepthwise ? 4 : goes_kernel_first() ? taps_at_once() : 1;
  }
  // What the SHRAM holds of the IFM during one pass over a block of the OFM.
  Extent input_block(const Extent& block) const;
  // The rows or columns that some of the OFM's read. Those outside the IFM are padding.
  Interval padded_input(Dimension dimension, const Interval& outputs) const;

  // The operation that makes just this part of the output. It has exactly the input and the padding
  // that it reads, as the NPU derives the input's size from the rest.
  Operation part(Dimension dimension, int32_t first, int32_t count) const;
};

// A partition, lowered. The first storages are its ports.
struct Lowered {
  std::vector<Storage> storages;
  std::vector<Operation> operations;
};

}  // namespace linnet::ethosu
