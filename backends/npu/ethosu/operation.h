#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "backends/npu/ethosu/registers.h"
#include "runtime/graph/tensor.h"

// What the compiler works on: operations that the NPU does with one command each.

namespace linnet::ethosu {

enum Dimension { kY, kX, kC };
using Extent = std::array<int32_t, 3>;

constexpr int32_t kMaxExtent = 65535;
constexpr int kMaxStride = 3;

// Bytes that feature maps lie in.
struct Storage {
  enum class Kind { kIntermediate, kPort, kConstant };
  Kind kind = Kind::kIntermediate;
  int64_t bytes = 0;
  // A constant's contents: `data`, or else `filler` over and over.
  const void* data = nullptr;
  uint8_t filler = 0;
  // Set once memory is planned.
  int region = -1;
  int64_t address = 0;
};

struct FeatureMap {
  int storage = -1;
  int64_t offset = 0;
  Extent size = {1, 1, 1};
  // That of kC is from one brick to the next.
  std::array<int64_t, 3> strides = {1, 1, 1};
  Layout layout = Layout::kNhwc;
  bool is_signed = false;
  int32_t zero_point = 0;

  // Of bricks, kC can be cut only at multiples of 16.
  FeatureMap part(Dimension dimension, int32_t first, int32_t count) const;
  // From its first byte to just past its last.
  int64_t reach() const;
  int64_t elements() const { return int64_t{size[kY]} * size[kX] * size[kC]; }
  bool operator==(const FeatureMap& other) const = default;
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
  std::function<int32_t(int32_t output)> bias;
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
  bool is_padded() const {
    return kernel[kY].pad_before + kernel[kY].pad_after + kernel[kX].pad_before +
               kernel[kX].pad_after >
           0;
  }
  int64_t taps() const { return int64_t{kernel[kY].taps} * kernel[kX].taps; }
  // The input channels that each output channel reads.
  int32_t inputs() const { return opcode == Opcode::kConvolution ? ifm.size[kC] : 1; }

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
