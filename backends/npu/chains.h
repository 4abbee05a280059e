#pragma once

#include <span>

#include "backends/npu/layer.h"

// Element-wise 8-bit layers that depend on one tensor alone, such as the LOGISTIC and MUL of a
// SiLU, are one function of a byte. An NPU looks that up in a table, however many layers it took.

namespace linnet::npu {

// A tensor that is such a function, and is needed outside the layers that compute it.
struct Chain {
  TensorId input;
  TensorId output;
  // Ascending, so the last one writes `output`. Chains of one input may share layers.
  std::vector<int> layers;
  // Nothing but this chain needs the input, so the layer that writes it may apply the table.
  bool owns_input;
};

// Whether a layer is by itself a function of one 8-bit tensor. Every chain starts with such layers.
bool starts_chain(const Layer& layer);

// The longest chains, in the order of their last layers. `layers` describes the partition's nodes.
// A layer that is in a chain need not run if all the chains that hold it are looked up.
std::vector<Chain> find_chains(const Graph& partition, std::span<const Layer> layers);

// The output for each input from the lowest stored value up, as the reference device gives it.
Result<std::array<uint8_t, 256>> table_of(const Graph& partition, const Chain& chain);

}  // namespace linnet::npu
