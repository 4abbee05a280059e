// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <initializer_list>

#include "backends/cpu/builder.h"
#include "backends/cpu/kernels/map.h"

// Element-wise layers of one exact function each. Tensors are taken as they are, so pass 8-bit
// constants through Builder::stored.

namespace linnet::cpu {

// The values that a function's last input must not have.
struct DomainCheck {
  AnyKernel finds_any = nullptr;
  const char* message = "";
};

// y = kernel(inputs...). There are at most three, which are broadcast to y's shape.
void add_map(Builder& builder, const char* name, MapKernel kernel,
             std::initializer_list<TensorId> inputs, TensorId y, DomainCheck domain = {});

// Casts between any two types that differ, ignoring quantization. Integers keep their low bits.
void add_cast(Builder& builder, TensorId x, TensorId y);
// The same into a temporary, unless x has that type.
TensorId cast_to(Builder& builder, TensorId x, DType type);

// Whether the tensor holds unquantized integers. NNAPI and TFLite both ignore a scale on wide ones.
bool is_plain_integer(const Tensor& tensor);
// Whether the node's first input and first output both do.
bool is_on_plain_integers(const Graph& graph, const Node& node);

}  // namespace linnet::cpu
