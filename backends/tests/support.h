// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <random>

#include "runtime/graph/graph.h"

// Helpers for the tests that compare a device with the reference.

namespace linnet {

class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}

  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  float between(float low, float high) {
    return std::uniform_real_distribution(low, high)(random_);
  }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

 protected:
  std::mt19937 random_;
};

// Memory that ends at a guard page, so that an overrun faults.
std::shared_ptr<void> guarded(size_t bytes);

// One node's results on the reference device. `known` has each tensor, with its values.
Result<std::vector<Tensor>> reference_results(Node node, const std::vector<Tensor>& known);

// Quantized elements must be within `lsbs` LSBs, floats within `tolerance` * (1 + |expected|), and
// all others equal.
Status compare(const Tensor& expected, const Tensor& actual, int lsbs, double tolerance);

// A line for each node.
std::string listing(const Graph& graph);

class Device;

// The `main` of a program whose arguments are DEVICE SEEDS [FIRST_SEED].
int run_seeds(int argc, char** argv, bool (*passes)(const Device&, uint32_t first, uint32_t count));

}  // namespace linnet
