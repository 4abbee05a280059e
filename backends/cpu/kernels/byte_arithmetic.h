// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {

#if defined(__AVX2__) && LINNET_VECTOR_BYTES == 32
constexpr bool kHasLeakyReluOfBytes = true;
#else
constexpr bool kHasLeakyReluOfBytes = false;
#endif

// One row of an 8-bit binary operation, done in a single pass without a block of floats.
struct ByteOperation {
  const Instruction* program;  // A load, the operation and a store.
  const std::byte* a;
  const std::byte* b;
  float scalar;  // The real value of b, if that is a scalar.
  std::byte* y;
  int64_t count;
};
using ByteKernel = void (*)(const ByteOperation& operation);

// Null if the program has no such shortcut.
ByteKernel find_byte_kernel(const Instruction* program, size_t length);

}  // namespace linnet::cpu::LINNET_ISA
