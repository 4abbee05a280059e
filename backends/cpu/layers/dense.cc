// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/dense.h"

#include <numeric>

#include "backends/cpu/layers/dynamic_range.h"
#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/layers/matrix.h"
#include "backends/cpu/layers/wide_sums.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/dynamic_range.h"

namespace linnet::cpu {
namespace {

constexpr size_t kBias = 2;
constexpr size_t kBlockScales = 3;

// Multiplies the same rows by several matrices, a block of rows at a time. For quantized weights
// each block is quantized first, and stays in the cache.
class DenseLayer final : public Layer {
 public:
  DenseLayer(const Builder& builder, TensorId x, int64_t depth)
      : kernels_(builder.kernels()), depth_(depth) {
    name = "dense";
    inputs = {x};
    rows = builder.tensor(x).shape.elements() / depth;
    windows = {{rows}};
  }

  // All matrices have the same type of weights.
  void add_matrix(Builder& builder, const Filter& filter, int64_t columns,
                  const FusedOutput& fused) {
    for (const TensorId id : {fused.residual, fused.factor, fused.addend}) {
      reads_own_results_ |= std::ranges::count(outputs, id) > 0;
    }
    const Gemm& gemm = gemms_.emplace_back(builder, filter,
                                           Gemm::Size{.matrices = 1,
                                                      .columns = columns,
                                                      .segments = 1,
                                                      .segment_length = depth_,
                                                      .rows = rows,
                                                      .has_dense_rows = true},
                                           fused);
    gemm.attach(*this, rows);
    block_rows_ = std::min(block_rows_, gemm.block_rows());
    panels_ += divide_up(columns, gemm.panel_columns());
    common_width_ = std::lcm(common_width_, gemm.panel_columns());
  }

  // The scratch holds a block of quantized rows, and a panel of weights.
  void lay_out_scratch(const Filter& filter) {
    quantizer_ = {kernels_, filter, gemms_[0], depth_, std::min(rows, longest_block()), *this};
    const size_t own_bytes = scratch_bytes;
    size_t most_bytes = own_bytes;
    for (Gemm& gemm : gemms_) {
      scratch_bytes = own_bytes;
      gemm.reserve_scratch(*this);
      most_bytes = std::max(most_bytes, scratch_bytes);
    }
    scratch_bytes = most_bytes;
  }

  void run(const Memory& memory, Range range) const override { multiply(memory, range, 0, 1); }

  void run_share(const Memory& memory, int share, int shares) const override {
    // Threads that divide the rows each read all the weights.
    constexpr int64_t kLeastRows = 24;
    if (shares > 1 && rows < kLeastRows * shares &&
        (panels_ >= 2 * int64_t{shares} || rows < shares)) {
      return multiply(memory, {0, rows}, share, shares);
    }
    multiply(memory, share_of(rows, share, shares), 0, 1);
  }

 private:
  // A short last block joins the one before it.
  int64_t longest_block() const { return block_rows_ * 3 / 2; }

  // Multiplies the rows of `range` by one thread's share of the columns.
  void multiply(const Memory& memory, Range range, int share, int shares) const {
    const Range panels = share_of(panels_, share, shares);
    for (int64_t row = range.begin, count = 0; row < range.end; row += count) {
      count = range.end - row <= longest_block() ? range.end - row : block_rows_;
      const GemmRows block =
          quantizer_.prepare(memory, memory.at<float>(inputs[0], row * depth_), count, depth_);
      int64_t first_panel = 0;
      for (const Gemm& gemm : gemms_) {
        Range columns{0, gemm.columns()};
        if (shares > 1) {
          const int64_t width = gemm.panel_columns();
          const auto column_of = [&](int64_t panel) {
            return std::clamp<int64_t>((panel - first_panel) * width, 0, gemm.columns());
          };
          // If an epilogue reads another matrix's results, a thread needs the same columns of each.
          columns = reads_own_results_ ? share_of(gemm.columns(), share, shares, common_width_)
                                       : Range{column_of(panels.begin), column_of(panels.end)};
          first_panel += divide_up(gemm.columns(), width);
        }
        if (columns.size() == 0) continue;
        gemm.multiply(memory, block, 0, columns, quantizer_.place(memory, row, gemm.columns()));
      }
    }
  }

  const Kernels& kernels_;
  int64_t depth_;
  std::vector<Gemm> gemms_;
  RowQuantizer quantizer_;
  bool reads_own_results_ = false;
  int64_t panels_ = 0;
  // The fewest columns that are whole panels of every matrix.
  int64_t common_width_ = 1;
  int64_t block_rows_ = INT32_MAX;
};

int64_t depth_of(const Graph& graph, const Node& node) {
  return graph.input_of(node, 1).shape.elements() / graph.output_of(node).shape.back();
}

bool has_constant_bias(const Graph& graph, const Node& node) {
  return !node.has_input(kBias) || graph.input_of(node, kBias).is_constant();
}

bool is_sibling(const Graph& graph, const Node& first, const Node& other) {
  return (other.op == Op::kFullyConnected || other.op == Op::kBatchMatmul) &&
         other.inputs[0] == first.inputs[0] && is_dense_layer(graph, other) &&
         has_constant_bias(graph, other) &&
         graph.input_of(other, 1).type == graph.input_of(first, 1).type &&
         other.has_input(kBlockScales) == first.has_input(kBlockScales) &&
         has_asymmetric_inputs(other) == has_asymmetric_inputs(first) &&
         depth_of(graph, other) == depth_of(graph, first);
}

}  // namespace

bool is_dense_layer(const Graph& graph, const Node& node) {
  const Tensor& weights = graph.input_of(node, 1);
  if (node.op == Op::kBatchMatmul && (node.get<BatchMatmul>().transpose_a ||
                                      weights.shape.product(0, weights.shape.rank() - 2) != 1)) {
    return false;
  }
  if (node.has_input(kBlockScales)) return true;
  return graph.input_of(node, 0).type == DType::kFloat32 && weights.is_constant() &&
         !sums_may_wrap(graph, node);
}

void lower_dense(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  auto layer = std::make_unique<DenseLayer>(builder, node.inputs[0], depth_of(graph, node));
  Filter filter{};
  const auto add = [&](const Node& member) {
    const Activation activation =
        member.op == Op::kFullyConnected ? fused_activation(member) : Activation::kNone;
    const FusedOutput fused = fuse_epilogue(builder, member, activation, EpilogueLevel::kLate);
    filter = matrix_filter_of(builder, member);
    layer->add_matrix(builder, filter, graph.output_of(member).shape.back(), fused);
    builder.set_computed(fused.y);
  };
  add(node);
  // Fusing more matrices would only keep their results in memory for longer.
  constexpr size_t kMostMatrices = 4;
  const std::span<const int> readers = builder.topology().readers(node.inputs[0]);
  for (const int reader : readers.first(std::min(readers.size(), 2 * kMostMatrices))) {
    const Node& other = graph.nodes[reader];
    if (layer->outputs.size() == kMostMatrices || builder.is_absorbed(reader) ||
        !is_sibling(graph, node, other)) {
      continue;
    }
    builder.absorb(reader);
    add(other);
  }
  layer->lay_out_scratch(filter);
  builder.add(std::move(layer));
}

std::vector<TensorId> add_dense(Builder& builder, TensorId x, std::span<const Filter> filters,
                                int32_t columns) {
  auto layer = std::make_unique<DenseLayer>(builder, x, builder.tensor(x).shape.back());
  const Shape shape{static_cast<int32_t>(layer->rows), columns};
  for (const Filter& filter : filters) {
    layer->add_matrix(builder, filter, columns, {builder.temporary(DType::kFloat32, shape)});
  }
  layer->lay_out_scratch(filters[0]);
  std::vector<TensorId> results = layer->outputs;
  builder.add(std::move(layer));
  return results;
}

}  // namespace linnet::cpu
