#pragma once

#include "backends/cpu/layers/convolution.h"

namespace linnet::cpu {

// A float 3x3 convolution with constant weights, and enough pixels and channels to repay the
// transforms.
bool suits_winograd(const Builder& builder, const Filter& filter, const ConvolutionShape& shape);

// `filter.magnitudes` must be set.
void add_winograd(Builder& builder, TensorId x, const Filter& filter, const ConvolutionShape& shape,
                  const Destination& destination);

}  // namespace linnet::cpu
