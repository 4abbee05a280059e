#pragma once

#include <functional>

#include "backends/cpu/layers/convolution.h"
#include "runtime/arithmetic/dynamic_range.h"

// Float layers with int8 weights, as runtime/arithmetic/dynamic_range.h defines them.

namespace linnet::cpu {

// The encoding for `count` values, and those values in stored form.
DynamicEncoding find_encoding(const Kernels& kernels, const float* x, int64_t count,
                              bool is_asymmetric);
void quantize_with(const Kernels& kernels, const DynamicEncoding& encoding, const float* x,
                   int64_t count, uint8_t* bytes);

using AddProduct =
    std::function<void(TensorId x, const Filter& filter, const Destination& destination)>;

// Lowers a convolution or matrix product through `add`. If it is a dynamic-range one, each image
// of x is quantized before that.
void lower_product(Builder& builder, const Node& node, TensorId x, Filter filter,
                   Activation activation, const ConvolutionShape& shape, const AddProduct& add);

// For a depthwise layer, which gains nothing from integers: replaces x and the weights by the
// floats that their quantized forms stand for.
void convert_to_floats(Builder& builder, const Node& node, TensorId& x, Filter& filter);

}  // namespace linnet::cpu
