#pragma once

#include <functional>

#include "backends/cpu/layers/convolution.h"

// Float layers with int8 weights, as runtime/arithmetic/dynamic_range.h defines them.

namespace linnet::cpu {

using AddProduct =
    std::function<void(TensorId x, const Filter& filter, const Destination& destination)>;

// Lowers a convolution or matrix product through `add`. If it is a dynamic-range one, each image
// of x is quantized before that, and the sums are rescaled after it.
void lower_product(Builder& builder, const Node& node, TensorId x, Filter filter,
                   Activation activation, const ConvolutionShape& shape, const AddProduct& add);

// For a depthwise layer, which gains nothing from integers: replaces x and the weights by the
// floats that their quantized forms stand for.
void convert_to_floats(Builder& builder, const Node& node, TensorId& x, Filter& filter);

}  // namespace linnet::cpu
