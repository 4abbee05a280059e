#include "backends/cpu/layers/dense.h"

#include <cmath>

#include "backends/cpu/kernels/block_gemm.h"
#include "backends/cpu/layers/dynamic_range.h"
#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/layers/matrix.h"
#include "backends/cpu/layers/wide_sums.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/dynamic_range.h"
#include "runtime/plan/arena.h"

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
                  const Destination& destination) {
    for (const TensorId id : {destination.residual, destination.factor, destination.addend}) {
      reads_own_results_ |= std::ranges::count(outputs, id) > 0;
    }
    const double earlier_ns = ns;
    const Gemm& gemm =
        gemms_.emplace_back(builder, filter, Gemm::Size{1, columns, 1, depth_, rows}, destination);
    gemm.attach(*this, rows);
    ns += earlier_ns;
    block_rows_ = std::min(block_rows_, gemm.block_rows());
    panels_ += divide_up(columns, gemm.panel_columns());
    quantizes_ = filter.is_dynamic_range;
    is_asymmetric_ = filter.has_asymmetric_inputs;
    block_weight_bits_ = filter.has_blocks() ? filter.weight_bits() : 0;
  }

  // The scratch holds one row of bytes, a block's encodings and rows, and a panel of weights.
  void lay_out_scratch() {
    row_bytes_ = block_weight_bits_ != 0 ? block_row_bytes(depth_, block_weight_bits_)
                                         : depth_ * gemms_[0].row_element_bytes();
    const int64_t most_rows = std::min(rows, longest_block());
    encodings_offset_ = round_up(depth_, kBufferAlignment);
    rows_offset_ =
        round_up(encodings_offset_ + most_rows * sizeof(DynamicEncoding), kBufferAlignment);
    const size_t own_bytes = quantizes_ ? rows_offset_ + most_rows * row_bytes_ + kArenaSlack : 0;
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

  GemmRows quantize(const Memory& memory, const float* x, int64_t count) const {
    auto* encodings = reinterpret_cast<DynamicEncoding*>(memory.scratch() + encodings_offset_);
    auto* bytes = reinterpret_cast<uint8_t*>(memory.scratch());
    std::byte* first = memory.scratch() + rows_offset_;
    // The next row's encoding is a long chain of latencies, which this row's work hides.
    encodings[0] = find_encoding(kernels_, x, depth_, is_asymmetric_);
    for (int64_t i = 0; i < count; ++i, x += depth_) {
      if (i + 1 < count)
        encodings[i + 1] = find_encoding(kernels_, x + depth_, depth_, is_asymmetric_);
      std::byte* row = first + i * row_bytes_;
      const bool is_final = row_bytes_ == depth_;
      quantize_with(kernels_, encodings[i], x, depth_,
                    is_final ? reinterpret_cast<uint8_t*>(row) : bytes);
      if (encodings[i].has_non_finite) encodings[i].scale = NAN;
      if (block_weight_bits_ != 0) {
        kernels_.block_gemm.arrange_row(bytes, depth_, block_weight_bits_, row);
      } else if (!is_final) {
        gemms_[0].widen(memory.scratch(), row, depth_);
      }
    }
    return dense_rows(first, count, row_bytes_);
  }

  // Does one of several shares of the columns.
  void multiply(const Memory& memory, Range range, int share, int shares) const {
    const Range panels = share_of(panels_, share, shares);
    const auto* encodings =
        reinterpret_cast<DynamicEncoding*>(memory.scratch() + encodings_offset_);
    for (int64_t row = range.begin, count = 0; row < range.end; row += count) {
      count = range.end - row <= longest_block() ? range.end - row : block_rows_;
      const float* x = memory.at<float>(inputs[0], row * depth_);
      const GemmRows block =
          quantizes_ ? quantize(memory, x, count) : dense_rows(x, count, row_bytes_);
      int64_t first_panel = 0;
      for (const Gemm& gemm : gemms_) {
        Range columns{0, gemm.columns()};
        if (shares > 1) {
          const int64_t width = gemm.panel_columns();
          const auto column_of = [&](int64_t panel) {
            return std::clamp<int64_t>((panel - first_panel) * width, 0, gemm.columns());
          };
          // A thread must then have the same columns of each matrix.
          columns = reads_own_results_ ? share_of(gemm.columns(), share, shares, width)
                                       : Range{column_of(panels.begin), column_of(panels.end)};
          first_panel += divide_up(gemm.columns(), width);
        }
        if (columns.size() == 0) continue;
        gemm.multiply(memory, block, 0, columns,
                      {.pixel = row,
                       .channels = gemm.columns(),
                       .encodings = encodings,
                       .encodings_per_row = 1});
      }
    }
  }

  const Kernels& kernels_;
  int64_t depth_;
  std::vector<Gemm> gemms_;
  bool quantizes_ = false;
  bool is_asymmetric_ = true;
  int block_weight_bits_ = 0;  // 0 unless the weights have block scales.
  bool reads_own_results_ = false;
  int64_t panels_ = 0;
  int64_t block_rows_ = INT32_MAX;
  int64_t row_bytes_ = 0;
  size_t encodings_offset_ = 0;
  size_t rows_offset_ = 0;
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
  const auto add = [&](const Node& member) {
    const Activation activation =
        member.op == Op::kFullyConnected ? fused_activation(member) : Activation::kNone;
    const Destination destination = fused_destination(builder, member, activation, Epilogue::kLate);
    layer->add_matrix(builder, matrix_filter_of(builder, member),
                      graph.output_of(member).shape.back(), destination);
    builder.set_computed(destination.y);
  };
  add(node);
  // More would only keep their results in memory for longer.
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
  layer->lay_out_scratch();
  builder.add(std::move(layer));
}

}  // namespace linnet::cpu
