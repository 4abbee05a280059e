// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

namespace linnet::cpu {

// A chain of element-wise operations is a small program for a machine with one accumulator. The
// accumulator is a block in the first-level cache, over which each instruction is one tight loop.
enum class Opcode : uint8_t {
  // With an operand:
  kLoad,
  kAdd,
  kSubtract,
  kSubtractFrom,  // operand - accumulator
  kMultiply,
  kDivide,
  kDivideInto,  // operand / accumulator
  kMinimum,
  kMaximum,
  kSquaredDifference,
  kFloorDivide,
  kFloorModulo,
  kPower,
  kAtan2,
  kPrelu,
  // Without an operand:
  kAbs,
  kCeil,
  kClamp,
  kCos,
  kCube,
  kElu,  // `scale` is alpha.
  kExp,
  kFloor,
  kGelu,
  kGeluByTanh,
  kHardSwish,
  kLog,
  kLogistic,
  kRequantize,  // Rounds to what the format and encoding can hold.
  kRound,
  kRsqrt,
  kSign,
  kSilu,
  kSin,
  kSqrt,
  kSquare,
  kTanh,
  // The operand is written:
  kStore,
};

// How an operand's elements are stored. The integers are quantized.
enum class Format : uint8_t { kFloat32, kFloat16, kBytes, kInt16 };

struct Instruction {
  Opcode opcode;
  uint8_t operand = 0;
  Format format = Format::kFloat32;
  // Bytes are XORed with this mask as they are read or written.
  uint8_t flip = 0;
  // The operand is one element, which is broadcast.
  bool is_scalar = false;
  // The quantization of integer formats. `min` and `max` are in stored units, or real for kClamp.
  float scale = 1;
  int32_t zero_point = 0;
  float min = 0;
  float max = 255;
};

struct Operand {
  std::byte* data;
  // Bytes per element. 0 for a scalar, and for a temporary, which is one block of floats.
  ptrdiff_t stride;
  // Bytes from one row to the next.
  ptrdiff_t row_stride;
};

constexpr size_t kElementwiseBlockBytes = 4096;

struct ElementwiseKernels {
  // Does `rows` rows of `count` elements, and touches nothing beyond them.
  void (*run)(const Instruction* program, size_t length, const Operand* operands, int64_t count,
              int64_t rows);
  // One instruction on float32, as if between a load of x and a store of the result.
  void (*apply)(const Instruction& instruction, const float* x, const float* y, float* result,
                int64_t count);
  // Whether a program of just an 8-bit leaky ReLU is faster than a lookup table.
  bool has_leaky_relu_of_bytes;
};

}  // namespace linnet::cpu
