// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

#include "runtime/graph/tensor.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {

// One pass along an axis, in order.
struct Scan {
  int64_t length;
  int64_t stride;          // In elements; negative to run backwards.
  bool exclusive = false;  // For running sums.
};

constexpr int kWidestScan = 512;

// `x` points at the element that comes first, and `y` at its result.
using ScanKernel = void (*)(Scan scan, const void* x, void* y, int64_t count);

struct ScanKernelPair {
  // Scans the innermost axis, for `count` consecutive lines.
  ScanKernel lines = nullptr;
  // Scans an outer axis, for `count` adjacent columns: at most kWidestScan.
  ScanKernel columns = nullptr;
};

// Each element is the one before plus the step.
using RangeKernel = void (*)(const void* start, const void* step, void* y, int64_t count);

// totals[i] is combined with x[i].
using AccumulateKernel = void (*)(void* totals, const void* x, int64_t count);

// These kernels ignore quantization. Integers wrap around, and floats accumulate as float64.
struct ScanKernels {
  // Of integers, float32 and float64.
  ScanKernelPair (*running_sum)(DType type);
  // Any reduction of integers or booleans, and the product of float32 or float64. ARG_MAX and
  // ARG_MIN give int32.
  ScanKernelPair (*reduction)(Op op, DType type);
  RangeKernel (*range)(DType type);
  // REDUCE_SUM, _PROD, _MAX or _MIN, in the type itself. The last two ignore NaNs.
  AccumulateKernel (*accumulation)(Op op, DType type);
};

}  // namespace linnet::cpu
