// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "backends/npu/layer.h"

// A *chain* is a group of element-wise 8-bit layers that depend on a single tensor, such as the
// LOGISTIC and MUL of a SiLU. Together they map one byte to another, so an NPU computes them with
// one lookup table (LUT).

namespace linnet::npu {

// There is one for each such result that is needed outside the layers that compute it.
struct Chain {
  TensorId input;
  TensorId output;
  // Node indices in ascending order, so the last one writes `output`. Chains with the same input
  // may share layers.
  std::vector<int> layers;
  // Nothing but this chain needs the input, so the layer that writes it may apply the table.
  bool owns_input;
};

// Whether a layer is by itself a function of one 8-bit tensor. Every chain starts with such layers.
bool starts_chain(const NpuLayer& layer);

// The longest chains, in the order of their last layers. `layers` describes the partition's nodes.
// A layer need not run if every chain that contains it becomes a LUT.
std::vector<Chain> find_chains(const Graph& partition, std::span<const NpuLayer> layers);

// The chain's LUT, computed on the reference device. Entry 0 is for the input type's lowest value.
Result<std::array<uint8_t, 256>> table_of(const Graph& partition, const Chain& chain);

}  // namespace linnet::npu
