// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <set>

#include "backends/tests/support.h"
#include "runtime/ops/attributes.h"
#include "runtime/plan/test_graph.h"

namespace linnet {

// A seeded graph of so many operations, most of which `device` takes. It is evaluated as it grows,
// so that scales fit the values, and no result is constant, saturated or huge.
class RandomModel : public TestGraph, public Dice {
 public:
  RandomModel(uint32_t seed, int operations, const Device& device);

  // Each tensor with its values: those to feed, and those that the reference device computes.
  const std::vector<Tensor>& values() const { return values_; }
  // Whether a node's results involve no rounding.
  bool is_exact(const Node& node) const { return exact_.contains(node.origin); }

  // The rest is for the recipes. If a recipe throws, its nodes are removed again.

  Shape shape(TensorId id) const { return tensors[id].shape; }
  DType type(TensorId id) const { return tensors[id].type; }
  float magnitude(TensorId id) const;
  int channels() { return pick({1, 2, 3, 4, 5, 8, 13, 16, 17, 24, 32, 35, 67}); }
  Activation activation() { return static_cast<Activation>(chance(65) ? 0 : between(1, 3)); }

  // Real numbers from `low` to `high`. An 8-bit form without a scale gets one that fits.
  Tensor noise(Tensor form, float low, float high);
  // A constant, or by the given chance an input.
  TensorId operand(const Tensor& contents, int percent_as_input = 15);
  // Now and then, an earlier result of x's type that `fits`. Otherwise kNoTensor.
  TensorId partner(TensorId x, const std::function<bool(const Shape&)>& fits);
  // An 8-bit type with a scale that about fits x's values.
  Tensor encoding_for(TensorId x, DType type) { return fitted(values_[x], type); }

  // Each appends a node and returns its first output; the others follow it.
  TensorId append(Op op, const std::vector<TensorId>& operands, const std::vector<Tensor>& forms,
                  const Attributes& attributes = {});
  // The result has the first operand's type, and a scale of its own.
  TensorId compute(Op op, const std::vector<TensorId>& operands, const Attributes& attributes = {});
  // The results are elements of the operand `source`.
  TensorId move(Op op, const std::vector<TensorId>& operands, const Attributes& attributes = {},
                int output_count = 1, int source = 0);

 private:
  void start();
  void grow(int operations);
  TensorId choose_source();
  Tensor fitted(const Tensor& contents, DType type);
  void note_constants();

  const Device& device_;
  std::vector<Tensor> values_;
  std::set<int> exact_;
  // The tensors of float32 or 8 bits that later nodes may read.
  std::vector<TensorId> sources_;
  int64_t most_elements_;
  // The chance, in percent, of keeping a node that the device refuses.
  int refusals_kept_ = pick({10, 10, 90});
};

// A way to extend a graph from a tensor, by a node or a few.
struct Recipe {
  int weight;
  void (*extend)(RandomModel& model, TensorId x);
};

std::span<const Recipe> arithmetic_recipes();
std::span<const Recipe> layout_recipes();

// Gives up a recipe that does not suit its tensor.
inline void require(bool condition) {
  if (!condition) throw std::runtime_error("unsuitable");
}

}  // namespace linnet
