// SPDX-License-Identifier: Apache-2.0

// Packs float weights for the pruned, the folded and the float16 GEMM, a column at a time.

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/layers/gemm.h"
#include "runtime/base/half.h"

namespace linnet::cpu {
namespace {

class PackColumnsLayer : public Layer {
 public:
  PackColumnsLayer(Builder& builder, const Filter& filter, const Gemm::Size& size,
                   const Gemm::Packed& packed, const char* kind)
      : packed_(packed),
        kernels_(builder.kernels()),
        magnitudes_(filter.magnitudes),
        columns_(size.columns),
        depth_(size.segments * size.segment_length),
        has_half_weights_(filter.encoding.type == DType::kFloat16) {
    name = kind;
    inputs = {filter.weights, as_float32(builder, filter.bias, size.columns)};
    outputs = {packed.tensor};
    magnitudes_.attach(*this);
    rows = packed.matrix_bytes / packed.column_bytes;
    ns = static_cast<double>(rows * depth_);
    scratch_bytes = sizeof(float) * depth_;
    recipe = recipe_of(name, has_half_weights_, columns_, depth_, packed.column_bytes);
  }

  void run(const Memory& memory, Range range) const final {
    auto* weights = reinterpret_cast<float*>(memory.scratch());
    for (int64_t column = range.begin; column < range.end; ++column) {
      if (column >= columns_) {
        std::fill_n(weights, depth_, 0.F);
      } else if (has_half_weights_) {
        kernels_.convert.widen_halves(memory.at<uint16_t>(inputs[0], column * depth_), weights,
                                      depth_);
      } else {
        std::copy_n(memory.at<float>(inputs[0], column * depth_), depth_, weights);
      }
      if (column < columns_) magnitudes_.record(kernels_, memory, column, weights, depth_);
      pack(memory.at<std::byte>(outputs[0]), column, {weights, weights + depth_},
           column < columns_ ? *memory.at<float>(inputs[1], column) : 0);
    }
  }

 protected:
  virtual void pack(std::byte* all, int64_t column, std::span<const float> weights,
                    float bias) const = 0;

  Gemm::Packed packed_;

 private:
  const Kernels& kernels_;
  Magnitudes magnitudes_;
  int64_t columns_;
  int64_t depth_;
  bool has_half_weights_;
};

class PackPrunedLayer final : public PackColumnsLayer {
 public:
  using PackColumnsLayer::PackColumnsLayer;

 private:
  void pack(std::byte* all, int64_t column, std::span<const float> weights,
            float bias) const override {
    std::byte* bytes = all + column * packed_.column_bytes;
    std::memset(bytes, 0, packed_.column_bytes);
    auto* entries = reinterpret_cast<PrunedColumn::Entry*>(bytes + sizeof(PrunedColumn));
    const auto room =
        static_cast<int64_t>((packed_.column_bytes - sizeof(PrunedColumn)) / sizeof *entries);
    PrunedColumn header{0, bias, packed_.column_bytes};
    for (int32_t i = 0; i < std::ssize(weights) && header.count < room; ++i) {
      if (weights[i] != 0) entries[header.count++] = {i, weights[i]};
    }
    std::memcpy(bytes, &header, sizeof header);
  }
};

class PackFoldedLayer final : public PackColumnsLayer {
 public:
  PackFoldedLayer(Builder& builder, const Filter& filter, const Gemm::Size& size,
                  const Gemm::Packed& packed, int fold)
      : PackColumnsLayer(builder, filter, size, packed, "pack folded weights"), fold_(fold) {
    recipe = recipe_of(name, filter.encoding.type, size.columns, size.segments, size.segment_length,
                       fold, packed.panel_columns);
  }

 private:
  void pack(std::byte* all, int64_t column, std::span<const float> weights,
            float bias) const override {
    const int64_t length = packed_.words_per_segment;
    auto* step = reinterpret_cast<float*>(all);
    for (int64_t i = 0; i < std::ssize(weights); step += packed_.panel_columns * fold_) {
      const int words = length - i % length >= fold_ ? fold_ : 1;
      for (int lane = 0; lane < fold_; ++lane)
        step[column * fold_ + lane] = lane < words ? weights[i++] : 0;
    }
    step[column] = bias;
  }

  int fold_;
};

class PackHalvesLayer final : public PackColumnsLayer {
 public:
  using PackColumnsLayer::PackColumnsLayer;

 private:
  void pack(std::byte* all, int64_t column, std::span<const float> weights,
            float bias) const override {
    const int64_t within = column % kHalfPanelColumns;
    auto* biases = reinterpret_cast<float*>(all + (column - within) * packed_.column_bytes);
    biases[within] = bias;
    auto* halves = reinterpret_cast<uint16_t*>(biases + kHalfPanelColumns) + within;
    for (int64_t i = 0; i < round_up(std::ssize(weights), kHalfDepthMultiple); ++i)
      halves[i * kHalfPanelColumns] = i < std::ssize(weights) ? float_to_half(weights[i]) : 0;
  }
};

// Counts in one column of float32 or float16 weights.
int64_t count_nonzero(const Tensor& weights, int64_t column, int64_t depth) {
  if (weights.type == DType::kFloat32) {
    return depth -
           std::ranges::count(std::span(weights.values<float>() + column * depth, depth), 0.F);
  }
  return std::ranges::count_if(std::span(weights.values<uint16_t>() + column * depth, depth),
                               [](uint16_t bits) { return (bits & 0x7fff) != 0; });
}

}  // namespace

std::optional<Gemm::Packed> pack_pruned(Builder& builder, const Kernels& kernels,
                                        const Filter& filter, const Gemm::Size& size) {
  const Tensor& weights = builder.tensor(filter.weights);
  // Weights that are still in the model's file are not read just to count their zeros. Those that
  // the file stores as sparse have been expanded into memory, and so are counted.
  if (filter.is_quantized() || !size.has_dense_rows || size.matrices != 1 ||
      size.rows < 4 * kernels.lanes || !weights.is_constant() ||
      ModelFile::of_constant(weights.data) != nullptr) {
    return std::nullopt;
  }
  // Costs for each vector of rows, in units of a dense multiply-add. Transposing costs for each
  // input and each output.
  constexpr double kPerWeight = 1.4;
  constexpr double kPerTransposed = 5;
  const int64_t depth = size.segment_length;
  double budget = 0.85 * static_cast<double>(depth * size.columns) -
                  kPerTransposed * static_cast<double>(depth + size.columns);
  int64_t longest = 0;
  for (int64_t column = 0; column < size.columns; ++column) {
    const int64_t count = count_nonzero(weights, column, depth);
    longest = std::max(longest, count);
    budget -= kPerWeight * static_cast<double>(count);
    // A first column without zeros shows that the weights were not pruned.
    if (budget < 0 || (column == 0 && count == depth)) return std::nullopt;
  }
  const int64_t column_bytes = sizeof(PrunedColumn) + longest * sizeof(PrunedColumn::Entry);
  const Gemm::Packed packed{.tensor = builder.temporary_bytes(size.columns * column_bytes),
                            .multiply = kernels.gemm.multiply_pruned,
                            .words_per_segment = static_cast<int>(depth),
                            .panel_columns = kernels.lanes,
                            .column_bytes = column_bytes,
                            .matrix_bytes = size.columns * column_bytes,
                            // For the estimate of its time: as dense weights of half the depth.
                            .expanded_bytes = 2 * depth,
                            .scratch_bytes = 4 * depth * kPrunedVectors * kernels.lanes};
  builder.add(
      std::make_unique<PackPrunedLayer>(builder, filter, size, packed, "pack pruned weights"));
  return packed;
}

std::optional<Gemm::Packed> pack_folded(Builder& builder, const Filter& filter,
                                        const Gemm::Size& size) {
  if (filter.is_quantized() || size.matrices != 1 || !builder.tensor(filter.weights).is_constant())
    return std::nullopt;
  const Kernels& kernels = builder.kernels();
  const auto steps_for = [&](const FoldedGemm& gemm) {
    return size.segments * (size.segment_length / gemm.fold + size.segment_length % gemm.fold);
  };
  // Costs for each row, in vector multiply-adds. The choice ignores the rows, so that all plans of
  // a model share one packed form.
  constexpr int kPerHalving = 2;
  int64_t least = size.segments * size.segment_length * divide_up(size.columns, kernels.lanes);
  const FoldedGemm* best = nullptr;
  for (const FoldedGemm& gemm : std::span(kernels.gemm.folded, kernels.gemm.folded_count)) {
    const int64_t vectors = gemm.columns * gemm.fold / kernels.lanes;
    const int64_t cost = vectors * (steps_for(gemm) + kPerHalving * gemm.fold / 2);
    // The kernel stores all its vectors but the last whole.
    const bool fits = size.columns <= gemm.columns && divide_up(size.columns, kernels.lanes) ==
                                                          divide_up(gemm.columns, kernels.lanes);
    if (!fits || cost >= least) continue;
    least = cost;
    best = &gemm;
  }
  if (best == nullptr) return std::nullopt;
  const int64_t column_bytes = 4 * (steps_for(*best) * best->fold + 1);
  const Gemm::Packed packed{.tensor = builder.temporary_bytes(best->columns * column_bytes),
                            .multiply = best->multiply,
                            .words_per_segment = static_cast<int>(size.segment_length),
                            .panel_columns = best->columns,
                            .column_bytes = column_bytes,
                            .matrix_bytes = best->columns * column_bytes,
                            .expanded_bytes = column_bytes};
  builder.add(std::make_unique<PackFoldedLayer>(builder, filter, size, packed, best->fold));
  return packed;
}

std::optional<Gemm::Packed> pack_halves(Builder& builder, const Kernels& kernels,
                                        const Filter& filter, const Gemm::Size& size) {
  const int64_t depth = round_up(size.segments * size.segment_length, kHalfDepthMultiple);
  const int64_t columns = round_up(size.columns, kHalfPanelColumns);
  // Smaller GEMMs would spend the gain on conversions, or on columns that do not exist.
  const bool pays =
      size.rows >= 10 && size.rows != INT64_MAX && depth >= 32 && 3 * size.columns >= 2 * columns;
  if (!builder.target().may_use_float16 || kernels.gemm.multiply_halves == nullptr || !pays ||
      filter.is_quantized() || size.matrices != 1 ||
      !builder.tensor(filter.weights).is_constant()) {
    return std::nullopt;
  }
  const int64_t column_bytes = 4 + 2 * depth;
  const Gemm::Packed packed{.tensor = builder.temporary_bytes(columns * column_bytes),
                            .multiply = kernels.gemm.multiply_halves,
                            .words_per_segment = static_cast<int>(size.segment_length),
                            .panel_columns = kHalfPanelColumns,
                            .column_bytes = column_bytes,
                            .matrix_bytes = columns * column_bytes,
                            .expanded_bytes = column_bytes,
                            .scratch_bytes = 2 * (kHalfBlockRows * depth + kernels.lanes)};
  builder.add(
      std::make_unique<PackHalvesLayer>(builder, filter, size, packed, "pack float16 weights"));
  return packed;
}

}  // namespace linnet::cpu
