// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

#include "runtime/graph/tensor.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {

// Makes `count` results from as many elements of each input, and touches nothing beyond them.
using MapKernel = void (*)(const void* const* inputs, void* output, int64_t count);
// Whether any of the elements has some property.
using AnyKernel = bool (*)(const void* elements, int64_t count);

// Runs of a broadcast operand: each is `length` elements, or one element that many times.
struct BroadcastRuns {
  const std::byte* first;
  ptrdiff_t stride;  // Bytes from run to run.
  int64_t count;
  int64_t length;
  bool repeats;
  int element_bytes;  // 1, 2, 4 or 8.
};

// Exact element-wise functions, found by operation and type. Null means that there is none.
struct MapKernels {
  // For unquantized integers. Results wrap around, DIV truncates, and division by zero gives 0.
  MapKernel (*arithmetic)(Op op, DType type);
  // EQUAL, NOT_EQUAL, LESS and LESS_EQUAL, of any type but float16 and complex.
  MapKernel (*comparison)(Op op, DType type);
  MapKernel (*logic)(Op op);
  MapKernel (*select)(size_t element_bytes);
  // Integers keep their low bits, and floats saturate. float16 and complex go to and from float32.
  MapKernel (*cast)(DType from, DType to);
  // (x - zero_point) * scale, from an integer and two floats.
  MapKernel (*dequantize)(DType type);
  AnyKernel (*any_zero)(DType type);
  AnyKernel (*any_negative)(DType type);
  // Writes the runs one after another, and may overwrite up to a vector after them.
  void (*expand)(const BroadcastRuns& runs, std::byte* target);
};

}  // namespace linnet::cpu
