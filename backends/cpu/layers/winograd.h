// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>

#include "backends/cpu/layers/convolution.h"

namespace linnet::cpu {

struct WinogradTransforms;

struct WinogradChoice {
  const Kernels& kernels;
  const WinogradTransforms& transforms;
};

// The transforms that should be fastest for a convolution, unless a plain GEMM is.
std::optional<WinogradChoice> choose_winograd(const Builder& builder, const Filter& filter,
                                              const ConvolutionShape& shape);

// For floats, `filter.magnitudes` must be set.
void add_winograd(Builder& builder, const WinogradChoice& choice, TensorId x, const Filter& filter,
                  const ConvolutionShape& shape, const FusedOutput& fused);

}  // namespace linnet::cpu
