// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/matrix.h"

#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/dense.h"
#include "backends/cpu/layers/dynamic_range.h"
#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

int64_t count_weight_matrices(const GemmShape& shape) { return shape.batches.back().weights + 1; }

constexpr size_t kMostParts = 8;

// If x is a concatenation of equally many channels from several images, the GEMM reads each image
// as a segment of its rows, and nothing is copied. Returns those images, or else just x.
std::vector<TensorId> parts_of(const Builder& builder, TensorId x, const GemmShape& shape) {
  constexpr int32_t kLeastChannels = 16;
  const Graph& graph = builder.graph();
  if (x >= std::ssize(graph.tensors) || builder.topology().producer(x) == kNoNode) return {x};
  const Node& join = graph.nodes[builder.topology().producer(x)];
  const Tensor& whole = graph.tensors[x];
  if (join.op != Op::kConcatenation || join.get<Axis>().axis != 3 || whole.shape.rank() != 4 ||
      whole.shape[3] != shape.depth || join.inputs.size() > kMostParts) {
    return {x};
  }
  const auto is_segment = [&](TensorId id) {
    const Tensor& part = graph.tensors[id];
    return part.shape[3] >= kLeastChannels &&
           part.shape[3] * std::ssize(join.inputs) == shape.depth && !part.is_constant() &&
           same_encoding(part, whole);
  };
  return std::ranges::all_of(join.inputs, is_segment) ? join.inputs : std::vector{x};
}

class MatrixLayer final : public Layer {
 public:
  MatrixLayer(Builder& builder, const std::vector<TensorId>& parts, const Filter& filter,
              const GemmShape& shape, const FusedOutput& fused)
      : shape_(shape),
        parts_(static_cast<int>(parts.size())),
        part_depth_(shape.depth / parts_),
        gemm_(builder, filter,
              {.matrices = count_weight_matrices(shape),
               .columns = shape.columns,
               .segments = parts_,
               .segment_length = part_depth_,
               .rows = shape.pixels,
               .has_dense_rows = parts_ == 1},
              fused),
        pixels_(shape.pixels * std::ssize(shape.batches)),
        encodings_(filter.input_encodings) {
    name = "gemm";
    inputs = parts;
    rows = pixels_ / shape.width;
    windows.assign(parts_, {shape.batches.size() == 1 ? rows : 0});
    gemm_.attach(*this, pixels_);
    if (gemm_.widens()) {
      scratch_bytes = 2 * std::min(gemm_.block_rows(), shape.pixels) * shape.depth + kArenaSlack;
    }
    gemm_.reserve_scratch(*this);
    if (encodings_ != kNoTensor) inputs.push_back(encodings_);
  }

  void run(const Memory& memory, Range range) const override {
    multiply(memory, gemm_.whole({range.begin * shape_.width, range.end * shape_.width}));
  }
  void run_share(const Memory& memory, int share, int shares) const override {
    multiply(memory, gemm_.share(pixels_, share, shares));
  }

 private:
  void multiply(const Memory& memory, const Gemm::Share& share) const {
    if (share.columns.size() == 0) return;
    for (int64_t pixel = share.pixels.begin, count = 0; pixel < share.pixels.end; pixel += count) {
      // A division would be much of a small layer's time.
      const int64_t index = pixel < shape_.pixels ? 0 : pixel / shape_.pixels;
      const GemmShape::Batch& batch = shape_.batches[index];
      const int64_t within = pixel - index * shape_.pixels;
      count = std::min(share.pixels.end - pixel, shape_.pixels - within);
      Gemm::Place place{pixel, shape_.columns};
      if (encodings_ != kNoTensor) {
        const int64_t per_image = shape_.pixels_per_image;
        place.encodings = memory.at<DynamicEncoding>(encodings_, pixel / per_image);
        place.encodings_per_row = per_image == 1 ? 1 : 0;
        if (per_image > 1) count = std::min(count, per_image - pixel % per_image);
      }
      if (gemm_.widens()) count = std::min(count, gemm_.block_rows());
      const int64_t offset = (batch.x * shape_.pixels + within) * part_depth_ * gemm_.input_bytes();
      GemmRows block = dense_rows(rows_of(memory, 0, offset, count), count,
                                  part_depth_ * gemm_.row_element_bytes());
      ptrdiff_t segment_offsets[kMostParts];
      segment_offsets[0] = 0;
      for (int part = 1; part < parts_; ++part) {
        segment_offsets[part] = rows_of(memory, part, offset, count) - block.first;
      }
      block.segment_offsets = segment_offsets;
      block.segments = parts_;
      gemm_.multiply(memory, block, batch.weights, share.columns, place);
    }
  }

  // Where the kernel finds so many rows of one part: in place, or widened in the scratch.
  const std::byte* rows_of(const Memory& memory, int part, int64_t offset, int64_t count) const {
    const std::byte* x = memory.at<std::byte>(inputs[part], offset);
    if (!gemm_.widens()) return x;
    std::byte* widened = memory.scratch() + 2 * count * part_depth_ * part;
    gemm_.copy_input(x, widened, count * part_depth_);
    return widened;
  }

  GemmShape shape_;
  int parts_;
  int64_t part_depth_;
  Gemm gemm_;
  int64_t pixels_;
  TensorId encodings_;
};

// One float32 row by an unpacked matrix of [column][depth], in each batch.
class GemvLayer final : public Layer {
 public:
  GemvLayer(const Builder& builder, const Node& node, const GemmShape& shape)
      : kernels_(builder.kernels().reduce), shape_(shape) {
    constexpr double kNsPerElement = 0.05;
    constexpr double kNsPerRow = 2;
    name = "gemv";
    inputs = node.inputs;
    outputs = node.outputs;
    rows = shape.columns * std::ssize(shape.batches);
    ns = static_cast<double>(rows) * (kNsPerRow + kNsPerElement * static_cast<double>(shape.depth));
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t depth = shape_.depth;
    auto* y = memory.at<float>(outputs[0]);
    for (int64_t row = range.begin; row < range.end;) {
      const int64_t index = row / shape_.columns;
      const GemmShape::Batch& batch = shape_.batches[index];
      const auto* x = memory.at<float>(inputs[0], batch.x * depth);
      const auto* w = memory.at<float>(
          inputs[1], (batch.weights * shape_.columns + row % shape_.columns) * depth);
      const int64_t end = std::min(range.end, (index + 1) * shape_.columns);
      for (; row < end; ++row, w += depth) y[row] = kernels_.dot(x, w, depth);
    }
  }

 private:
  const ReduceKernels& kernels_;
  GemmShape shape_;
};

// A GEMM with one weight matrix, as a convolution of images that have one pixel each.
ConvolutionShape as_convolution(const GemmShape& shape) {
  const auto images = [&](int64_t channels) {
    return Shape{static_cast<int32_t>(shape.pixels), 1, 1, static_cast<int32_t>(channels)};
  };
  return {images(shape.depth), images(shape.columns), 1, 1, {}};
}

AddGemm adder(Builder& builder, const GemmShape& shape) {
  return [&](TensorId x, const Filter& filter, const FusedOutput& fused) {
    add_gemm(builder, x, filter, shape, fused);
  };
}

void lower_fully_connected(Builder& builder, const Node& node) {
  if (is_dense_layer(builder.graph(), node)) return lower_dense(builder, node);
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Shape& weights = builder.graph().input_of(node, 1).shape;
  const auto& attributes = node.get<FullyConnected>();
  const GemmShape shape{x.elements() / weights[1], weights[1], weights[0]};
  lower_gemm(builder, node, builder.stored(node.inputs[0]), filter_of(builder, node),
             attributes.activation, as_convolution(shape), adder(builder, shape));
}

int32_t rows_in(const Shape& matrices) { return matrices[std::max(matrices.rank() - 2, 0)]; }

// Swaps the last two axes.
TensorId transposed(Builder& builder, TensorId id) {
  const Tensor tensor = builder.tensor(id);
  const TensorId result = builder.temporary(tensor.type, tensor.shape);
  add_transposition(builder, id, result, rows_in(tensor.shape), tensor.shape.back());
  return result;
}

// The matrix of an operand that broadcasting gives to one of y's.
int64_t broadcast_batch(const Shape& operand, const Shape& y, int64_t batch) {
  int64_t index = 0;
  int64_t stride = 1;
  for (int back = 3; back <= operand.rank(); ++back) {
    const int32_t size = operand[operand.rank() - back];
    if (size > 1) index += batch % size * stride;
    batch /= y[y.rank() - back];
    stride *= size;
  }
  return index;
}

// Packing a matrix that arrives at execution takes far longer than multiplying one row by it.
bool is_row_by_variable_matrix(const Graph& graph, const Node& node) {
  const auto [transpose_a, transpose_b] = node.get<BatchMatmul>();
  return !graph.input_of(node, 1).is_constant() && !transpose_a && transpose_b &&
         rows_in(graph.output_of(node).shape) == 1;
}

GemmShape gemm_shape_of(const Graph& graph, const Node& node) {
  const auto [transpose_a, transpose_b] = node.get<BatchMatmul>();
  const Shape& y = graph.output_of(node).shape;
  const Shape& a = graph.input_of(node, 0).shape;
  const Shape& b = graph.input_of(node, 1).shape;
  const int64_t depth = transpose_b ? b.back() : rows_in(b);
  GemmShape shape{transpose_a ? a.back() : rows_in(a), depth, transpose_b ? rows_in(b) : b.back()};
  const int64_t batches = y.product(0, y.rank() - 2);
  if (b.product(0, b.rank() - 2) == 1) {
    shape.pixels *= batches;
  } else {
    for (int64_t batch = 1; batch < batches; ++batch) {
      shape.batches.push_back({broadcast_batch(a, y, batch), broadcast_batch(b, y, batch)});
    }
  }
  return shape;
}

void lower_batch_matmul(Builder& builder, const Node& original) {
  const Graph& graph = builder.graph();
  if (is_dense_layer(graph, original)) return lower_dense(builder, original);
  Node node = original;
  const bool avoids_packing = is_row_by_variable_matrix(graph, node);
  if (avoids_packing && is_8_bit(graph.input_of(node, 0).type) && !sums_may_wrap(graph, node)) {
    // The row becomes the weights, and is all that is packed.
    std::swap(node.inputs[0], node.inputs[1]);
  }
  const GemmShape shape = gemm_shape_of(graph, node);
  if (avoids_packing && shape.pixels == 1 && graph.input_of(node, 0).type == DType::kFloat32 &&
      graph.input_of(node, 1).type == DType::kFloat32) {
    return builder.add(std::make_unique<GemvLayer>(builder, node, shape));
  }
  TensorId x = builder.stored(node.inputs[0]);
  if (node.get<BatchMatmul>().transpose_a) x = transposed(builder, x);
  lower_gemm(builder, node, x, matrix_filter_of(builder, node), Activation::kNone,
             as_convolution(shape), adder(builder, shape));
}

Status check_batch_matmul(const Graph& graph, const Node& node) {
  const Shape& b = graph.input_of(node, 1).shape;
  const bool has_one_matrix = b.product(0, b.rank() - 2) == 1;
  if (is_dynamic_range(graph, node) && !has_one_matrix)
    return unsupported("dynamic range is tuned for one matrix of weights only");
  LINNET_TRY(check_filter_types(graph, node));
  if (!has_one_matrix && is_resolved(graph, node) && sums_may_wrap(graph, node))
    return unsupported("sums beyond 32 bits are tuned for one matrix of weights only");
  return {};
}

constexpr Lowering kLowerings[] = {
    {Op::kFullyConnected, check_filter_types, lower_fully_connected},
    {Op::kBatchMatmul, check_batch_matmul, lower_batch_matmul},
};

}  // namespace

Filter matrix_filter_of(Builder& builder, const Node& node) {
  Filter filter = filter_of(builder, node);
  if (node.op == Op::kBatchMatmul && !node.get<BatchMatmul>().transpose_b) {
    const Tensor& b = builder.graph().input_of(node, 1);
    filter.is_depth_major = b.type == DType::kFloat32 && !b.is_constant();
    if (!filter.is_depth_major) filter.weights = transposed(builder, filter.weights);
  }
  return filter;
}

void add_gemm(Builder& builder, TensorId x, const Filter& filter, const GemmShape& shape,
              const FusedOutput& fused) {
  builder.add(
      std::make_unique<MatrixLayer>(builder, parts_of(builder, x, shape), filter, shape, fused));
}

std::span<const Lowering> matrix_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
