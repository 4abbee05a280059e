// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>

#include "backends/cpu/layers/convolution.h"

// The integer kernels accumulate modulo 2^32, which is exact as long as the true sum fits an
// int32_t. A very deep layer, or a bias near the end of its range, can break that.

namespace linnet::cpu {

// Whether `depth` products of 8-bit operands, plus an element of `bias`, can overflow an int32_t. A
// float x stands for any dynamic encoding. `bias` may be null. An integer bias that is not constant
// always counts as overflowing.
bool sums_may_wrap(const Tensor& x, const Tensor& weights, int64_t depth, const Tensor* bias);
// The same for a resolved convolution or GEMM.
bool sums_may_wrap(const Graph& graph, const Node& node);

// Converters give a channel whose weights are nearly zero a bias at the end of the range. If that
// is the only reason for `filter.may_wrap`, this shrinks such biases, and raises their multipliers
// to match. It moves no result by more than a sixteenth of an LSB.
void shrink_huge_biases(Builder& builder, const Node& node, Filter& filter);

// Calls `add` to lower a layer. If `filter.may_wrap`, a further layer then recomputes in 64 bits
// those channels whose own weights and bias can overflow.
void add_with_wide_sums(Builder& builder, TensorId x, const Filter& filter,
                        const ConvolutionShape& shape, const FusedOutput& fused,
                        const std::function<void(const FusedOutput&)>& add);

}  // namespace linnet::cpu
