// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/layers/filter.h"

namespace linnet::cpu {

// Whether a FULLY_CONNECTED or BATCH_MATMUL multiplies float rows by one constant matrix, as the
// layers of transformers do.
bool is_dense_layer(const Graph& graph, const Node& node);

// Lowers such a node, together with later ones that read the same rows.
void lower_dense(Builder& builder, const Node& node);

// Multiplies the float rows of x by matrices of one type and size. Returns the results.
std::vector<TensorId> add_dense(Builder& builder, TensorId x, std::span<const Filter> filters,
                                int32_t columns);

}  // namespace linnet::cpu
