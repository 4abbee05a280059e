#pragma once

#include <cstddef>
#include <cstdint>

namespace linnet::cpu {

// A chain of element-wise operations is a small program for a machine with one accumulator. The
// accumulator is a block of vector registers, so the chain reads and writes memory only at its
// ends.
enum class Opcode : uint8_t {
  // With an operand:
  kLoad,
  kAdd,
  kSubtract,
  kSubtractFrom,
  kMultiply,
  kDivide,
  kDivideInto,
  kMinimum,
  kMaximum,
  kSquaredDifference,
  kFloorDivide,
  kFloorModulo,
  kPower,
  kPrelu,
  // Without:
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
  kRequantize,  // Rounds to what the encoding can hold.
  kRound,
  kRsqrt,
  kSign,
  kSin,
  kSqrt,
  kSquare,
  kTanh,
  // The operand is written:
  kStore,
  kStoreBytes,
};

struct Instruction {
  Opcode opcode;
  uint8_t operand = 0;
  bool reads_bytes = false;
  // The encoding of bytes. Bounds are in its stored units, or real for kClamp.
  float scale = 1;
  int32_t zero_point = 0;
  float min = 0;
  float max = 255;
};

struct Operand {
  std::byte* data;
  // Per element: 4 or 1 for a tensor. 0 for one block of floats that is used again and again: a
  // temporary, or a constant.
  ptrdiff_t step;
};

constexpr size_t kElementwiseBlockBytes = 512;

struct ElementwiseKernels {
  void (*run)(const Instruction* program, size_t length, const Operand* operands, int64_t count);
};

}  // namespace linnet::cpu
