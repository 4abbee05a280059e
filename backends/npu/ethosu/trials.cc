// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/trials.h"

#include "backends/npu/chains.h"
#include "backends/npu/ethosu/cascade.h"
#include "runtime/ops/op.h"

namespace linnet::ethosu {
namespace {

using npu::LayerKind;
using npu::NpuLayer;
using npu::TrialGraph;

constexpr Window kSame{Padding::kSame};

Graph chain_graph() {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.input({1, 7, 9, 19});
  const TensorId shifted = g.apply(Op::kAdd, {x, g.constant({1}, 0.02F)}, {}, 0.06F);
  return g.finish(g.apply(Op::kMul, {x, shifted}, {}, 0.2F));
}

// Every tensor between the pools lies in the bricks of the padded one.
Graph nested_graph() {
  TrialGraph g(DType::kUInt8);
  const auto pool = [&](TensorId x) { return g.apply(Op::kMaxPool2d, {x}, Pool{kSame, 1, 2}); };
  const TensorId first = pool(g.input({1, 5, 7, 32}));
  const TensorId slice =
      g.apply(Op::kSlice, {first, g.integers({4}, {0, 0, 0, 16}), g.integers({4}, {1, 5, 7, 11})});
  const TensorId joined = g.apply(Op::kConcatenation, {first, pool(slice)}, Axis{3});
  return g.finish(pool(g.apply(Op::kPad, {joined, g.integers({4, 2}, {0, 0, 1, 2, 2, 1, 0, 0})})));
}

int64_t largest_map(const NpuLayer& layer) {
  int64_t largest = 0;
  for (size_t i = 0; i < layer.input_count; ++i) {
    largest = std::max(largest, layer.x(i).shape.elements());
  }
  return std::max(largest, layer.y().shape.elements());
}

}  // namespace

// The input and output have few channels, so that the scheduler has the DMA copy both.
Graph cascade_graph(int64_t sram_bytes) {
  constexpr int32_t kWidth = 63;
  constexpr int32_t kDepth = 32;
  const auto height = static_cast<int32_t>(sram_bytes / kWidth / kDepth + 9);
  TrialGraph g(DType::kInt8);
  const TensorId middle =
      g.filter(Op::kConv2d, g.input({1, height, kWidth, 5}), {kDepth, 1, 1, 5}, Convolution{kSame});
  return g.finish(g.filter(Op::kConv2d, middle, {5, 3, 1, kDepth}, Convolution{kSame}));
}

std::vector<npu::Trial> own_trials(int64_t sram_bytes) {
  return {{"chains of element-wise layers",
           [](const NpuLayer& layer) { return is_binary(layer.kind) && npu::starts_chain(layer); },
           [] { return std::vector{chain_graph()}; }},
          {"layers on parts of tensors",
           [](const NpuLayer& layer) {
             return layer.kind == LayerKind::kConcatenate || layer.kind == LayerKind::kPad ||
                    layer.kind == LayerKind::kSlice;
           },
           [] { return std::vector{nested_graph()}; }},
          {"layers in stripes",
           [=](const NpuLayer& layer) { return may_be_striped(largest_map(layer), sram_bytes); },
           [=] { return std::vector{cascade_graph(sram_bytes)}; }}};
}

}  // namespace linnet::ethosu
