// SPDX-License-Identifier: Apache-2.0

// A 3-D convolution is a 2-D one over a batch of depths, whose channels are those of the input
// slices under the filter, side by side. Output depths that use the same taps of the filter form a
// group, with one such convolution. So no padding is ever multiplied along the depth.

#include "backends/cpu/legalize/rewriter.h"

namespace linnet::cpu {
namespace {

// An arithmetic progression of indices.
struct Progression {
  int32_t first = 0;
  int32_t step = 1;
  int32_t count = 0;

  void append(int32_t index) {
    if (count == 0) first = index;
    if (count++ == 1) step = index - first;
  }
  int32_t operator[](int32_t i) const { return first + i * step; }
  auto operator<=>(const Progression&) const = default;  // NOLINT(modernize-use-nullptr)
};

class Convolution3dRewriter {
 public:
  Convolution3dRewriter(Rewriter& rewriter, const Node& node)
      : rewriter_(rewriter),
        node_(node),
        attributes_(node.get<Convolution3d>()),
        is_transposed_(node.op == Op::kTransposeConv3d),
        x_(rewriter.shape_of(node.inputs[0])),
        filter_(rewriter.shape_of(node.inputs[1])),
        y_(rewriter.shape_of(node.outputs[0])) {}

  // Adds a 2-D convolution for each group of depths, and puts their results in order of depth.
  Status rewrite() {
    const Window& window = attributes_.window;
    if (is_transposed_ && (window.y.dilation != 1 || window.x.dilation != 1)) {
      return unsupported("there is no tuned kernel for a dilated transposed convolution");
    }
    constexpr int32_t kMostTaps = 32;
    const double joined = double{1} * x_[0] * y_[1] * filter_[0] * x_[2] * x_[3] * x_[4];
    if (filter_[0] > kMostTaps || joined > 0x1p28 || y_.elements() == 0) {
      return unsupported("the sizes do not suit the tuned kernel");
    }
    std::map<Progression, Progression> depths_by_taps;
    for (int32_t depth = 0; depth < y_[1]; ++depth) {
      const Progression taps = taps_of(depth);
      if (taps.count == 0) return unsupported("an output lies beyond the reach of the filter");
      depths_by_taps[taps].append(depth);
    }
    std::vector<std::pair<Progression, Progression>> groups(depths_by_taps.begin(),
                                                            depths_by_taps.end());
    std::ranges::sort(groups, {}, [](const auto& group) { return group.second; });
    std::vector<TensorId> results;
    std::vector<int32_t> places(y_[1]);
    int32_t place = 0;
    for (const auto& [taps, depths] : groups) {
      results.push_back(convolve(taps, depths));
      for (int32_t i = 0; i < depths.count; ++i) places[depths[i]] = place++;
    }
    if (std::ranges::is_sorted(places)) {
      rewriter_.add({Op::kConcatenation, results, node_.outputs, Axis{1}, node_.origin});
    } else {
      const TensorId joined_results = rewriter_.apply(Op::kConcatenation, results, y_, Axis{1});
      rewriter_.add({Op::kGather,
                     {joined_results, rewriter_.integers(places)},
                     node_.outputs,
                     Gather{.axis = 1},
                     node_.origin});
    }
    return {};
  }

 private:
  // The input depth that a tap reads for an output depth, or -1.
  int32_t source_of(int64_t depth, int64_t tap) const {
    const WindowAxis& z = attributes_.z;
    int64_t source = depth * z.stride - z.pad_before + tap * z.dilation;
    if (is_transposed_) {
      const int64_t origin = depth + z.pad_before - tap * z.dilation;
      source = origin % z.stride == 0 ? origin / z.stride : -1;
    }
    return source >= 0 && source < x_[1] ? static_cast<int32_t>(source) : -1;
  }

  Progression taps_of(int32_t depth) const {
    Progression taps;
    for (int32_t tap = 0; tap < filter_[0]; ++tap) {
      if (source_of(depth, tap) >= 0) taps.append(tap);
    }
    return taps;
  }

  TensorId reshape(TensorId id, const Shape& shape) {
    return rewriter_.apply(Op::kReshape, {id, rewriter_.integers({shape.begin(), shape.end()})},
                           shape);
  }

  TensorId slice(TensorId id, int axis, const Progression& indices) {
    Shape shape = rewriter_.shape_of(id);
    std::vector<int32_t> begin(shape.rank(), 0);
    std::vector<int32_t> end(shape.begin(), shape.end());
    std::vector<int32_t> strides(shape.rank(), 1);
    begin[axis] = indices.first;
    end[axis] = indices[indices.count - 1] + 1;
    strides[axis] = indices.step;
    shape[axis] = indices.count;
    return rewriter_.apply(
        Op::kStridedSlice,
        {id, rewriter_.integers(begin), rewriter_.integers(end), rewriter_.integers(strides)},
        shape, StridedSlice());
  }

  // The 2-D filter for these taps, as [O, H, W, taps * I].
  TensorId filter_for(const Progression& taps) {
    const int32_t output_axis = is_transposed_ ? 3 : 4;
    const TensorId sliced = slice(node_.inputs[1], 0, taps);
    const TensorId order = rewriter_.integers({output_axis, 1, 2, 0, 7 - output_axis});
    return reshape(rewriter_.apply(Op::kTranspose, {sliced, order},
                                   {y_[4], filter_[1], filter_[2], taps.count, x_[4]}),
                   {y_[4], filter_[1], filter_[2], taps.count * x_[4]});
  }

  TensorId convolve(const Progression& taps, const Progression& depths) {
    std::vector<TensorId> slices;
    for (int32_t tap = 0; tap < taps.count; ++tap) {
      Progression sources;
      for (int32_t i = 0; i < depths.count; ++i) sources.append(source_of(depths[i], taps[tap]));
      slices.push_back(slice(node_.inputs[0], 1, sources));
    }
    const int32_t images = x_[0] * depths.count;
    const int32_t channels = taps.count * x_[4];
    const TensorId joined = rewriter_.apply(Op::kConcatenation, slices,
                                            {x_[0], depths.count, x_[2], x_[3], channels}, Axis{4});
    const TensorId x = reshape(joined, {images, x_[2], x_[3], channels});
    const TensorId y = rewriter_.apply(
        is_transposed_ ? Op::kTransposeConv2d : Op::kConv2d,
        {x, filter_for(taps), node_.has_input(2) ? node_.inputs[2] : kNoTensor},
        {images, y_[2], y_[3], y_[4]}, Convolution{attributes_.window, attributes_.activation});
    return reshape(y, {y_[0], depths.count, y_[2], y_[3], y_[4]});
  }

  Rewriter& rewriter_;
  const Node& node_;
  Convolution3d attributes_;
  bool is_transposed_;
  Shape x_;
  Shape filter_;
  Shape y_;
};

}  // namespace

Status rewrite_convolution_3d(Rewriter& rewriter, const Node& node) {
  return Convolution3dRewriter(rewriter, node).rewrite();
}

}  // namespace linnet::cpu
