// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <random>
#include <string>

#include "backends/npu/layer.h"

// A *trial* is a set of known-answer jobs: small graphs that run on the NPU and on the reference
// device, whose results must agree.

namespace linnet::npu {

struct Trial {
  // Completes "the NPU computes ... wrongly".
  std::string name;
  // Whether a layer depends on what the trial tests.
  std::function<bool(const NpuLayer&)> covers;
  // Graphs that the backend refuses are skipped. It must take at least one.
  std::function<std::vector<Graph>()> graphs;
};

// One for each kind of layer and type of feature map, and more for per-channel scales and dilation.
std::vector<Trial> common_trials();

// Builds a graph of layers with seeded constants. Outputs get scales at which few values saturate.
// Scales are given as for 8 bits. A node that its shape rule refuses is a bug, and throws.
class TrialGraph {
 public:
  explicit TrialGraph(DType type, uint32_t seed = 1) : type_(type), seed_(seed), random_(seed) {}

  TensorId input(const Shape& shape, float scale = 0.05F);
  TensorId constant(const Shape& shape, float scale = 0.05F);
  TensorId integers(const Shape& shape, const std::vector<int32_t>& values);

  // With an output scale of 0, the output is quantized like the first input.
  TensorId apply(Op op, std::vector<TensorId> inputs, const Attributes& attributes = {},
                 float output_scale = 0);
  // A convolution, depthwise or fully connected layer with weights of this shape, and a bias. An
  // int16 layer's bias has 64 bits for odd seeds, and 32 for even ones.
  TensorId filter(Op op, TensorId x, const Shape& weights, const Attributes& attributes = {},
                  bool per_channel = false);

  // QUANTIZE, to about the same range.
  TensorId convert(TensorId x, DType type);

  Graph& graph() { return graph_; }
  Graph finish(TensorId output);

 private:
  Quantization quantization(float scale);

  DType type_;
  uint32_t seed_;
  std::mt19937 random_;
  Graph graph_;
};

// A constant with the type and shape of `form`, filled with seeded bytes.
Tensor with_random_bytes(Tensor form, std::mt19937& random);

}  // namespace linnet::npu
