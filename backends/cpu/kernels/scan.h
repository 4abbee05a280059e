#pragma once

#include <cstdint>

#include "runtime/graph/tensor.h"

namespace linnet::cpu {

// Running sums along an axis. Strides are in elements.
struct Scan {
  int64_t length;
  int64_t stride;  // Along the axis; negative to run backwards.
  bool exclusive;
};

constexpr int kWidestScan = 512;

// `x` and `y` point at the element that is summed first.
using ScanKernel = void (*)(Scan scan, const void* x, void* y, int64_t count);
// Each element is the one before plus the step.
using RangeKernel = void (*)(const void* start, const void* step, void* y, int64_t count);

// Of unquantized integers, float32 and float64.
struct ScanKernels {
  // Lines follow each other, and have adjacent elements. Floats are summed as float64.
  ScanKernel (*sum_lines)(DType type);
  // The same for at most kWidestScan columns that lie side by side.
  ScanKernel (*sum_columns)(DType type);
  RangeKernel (*range)(DType type);
};

}  // namespace linnet::cpu
