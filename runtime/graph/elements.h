// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/tensor.h"

// Single elements of any type but complex, for code that values generality above speed.

namespace linnet {

// The stored number, ignoring quantization. Floats are truncated and saturated; bool gives 0 or 1,
// and uint64 its bits.
int64_t load_integer(DType type, const void* data, int64_t index);
// Narrow integer types keep the low bits.
void store_integer(DType type, void* data, int64_t index, int64_t value);

// The number that the element stands for, dequantized if need be.
double load_real(const Tensor& tensor, const void* data, int64_t index);
// Quantized types round half away from zero, plain integers truncate; both saturate.
void store_real(const Tensor& tensor, void* data, int64_t index, double value);

// Truncates toward zero and saturates; NaN gives 0 where the range holds it.
int64_t saturate(double value, IntegerRange range);

// Rounds as TFLite's QUANTIZE does, in float32.
int64_t quantize(double value, float scale, int32_t zero_point, DType type);

// All of a constant's elements, through load_integer.
std::vector<int64_t> integer_values(const Tensor& constant);

}  // namespace linnet
