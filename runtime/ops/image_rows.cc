// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/shape_rule.h"
#include "runtime/ops/window.h"

namespace linnet {
namespace {

Status pool_shape(ShapeRule& rule) {
  const Shape& x = rule.shape(0);
  LINNET_TRY(expect_image(x));
  auto pool = rule.get<Pool>();
  LINNET_CHECK(pool.window.y.dilation == 1 && pool.window.x.dilation == 1,
               "a pool cannot be dilated");
  LINNET_ASSIGN(const Shape y, resolve_window(x, pool.height, pool.width, x[3], pool.window));
  rule.set(pool);
  for (size_t i = 0; i < rule.output_count(); ++i) LINNET_TRY(rule.set_output(i, y));
  return {};
}

// MediaPipe enlarges by the window's size, whatever the stride and padding.
Status unpool_shape(ShapeRule& rule) {
  Shape y = rule.shape(0);
  LINNET_TRY(expect_image(y));
  LINNET_TRY(rule.expect_shape(1, y));
  auto pool = rule.get<Pool>();
  pool.window.padding = Padding::kExplicit;
  const auto enlarge = [&](int32_t size, int32_t taps, WindowAxis& axis) {
    return resolve_transposed_window_axis(Padding::kValid, size, taps, int64_t{size} * taps, axis);
  };
  LINNET_ASSIGN(y[1], enlarge(y[1], pool.height, pool.window.y));
  LINNET_ASSIGN(y[2], enlarge(y[2], pool.width, pool.window.x));
  rule.set(pool);
  return rule.set_output(0, y);
}

Status resize_shape(ShapeRule& rule) {
  const Shape& x = rule.shape(0);
  LINNET_TRY(expect_image(x));
  const auto& resize = rule.get<Resize>();
  // TFLite lets a nearest-neighbour resize have both.
  LINNET_CHECK(!resize.align_corners || !resize.half_pixel_centers ||
                   (rule.op() == Op::kResizeNearestNeighbor && rule.has_input(1)),
               "aligned corners and half-pixel centres exclude each other");
  const auto scaled = [](int32_t size, float scale) {
    return saturate(static_cast<float>(size) * scale, range_of(DType::kInt64));
  };
  std::vector<int64_t> size = {resize.height, resize.width};
  if (rule.has_input(1)) {
    LINNET_TRY(rule.expect_shape(1, {2}));
    size = rule.integers(1);
  } else if (resize.height == 0 && resize.width == 0) {
    size = {scaled(x[1], resize.height_scale), scaled(x[2], resize.width_scale)};
  }
  LINNET_CHECK(size[0] > 0 && size[1] > 0, "cannot resize to ", size[0], " by ", size[1]);
  const int64_t y[] = {x[0], size[0], size[1], x[3]};
  return rule.set_output_dimensions(0, y);
}

Status depth_and_space_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 4));
  const Shape& x = rule.shape(0);
  const int64_t block = rule.get<BlockSize>().size;
  const bool to_space = rule.op() == Op::kDepthToSpace;
  LINNET_CHECK(block > 0 && block * block <= kMaxElements &&
                   (to_space ? x[3] % (block * block) == 0 : x[1] % block + x[2] % block == 0),
               "block size ", block, " does not divide shape ", x);
  const int64_t wide[] = {x[0], x[1] * block, x[2] * block, x[3] / (block * block)};
  const int64_t deep[] = {x[0], x[1] / block, x[2] / block, x[3] * block * block};
  return rule.set_output_dimensions(0, to_space ? wide : deep);
}

Status batch_and_space_shape(ShapeRule& rule) {
  const Shape& x = rule.shape(0);
  LINNET_CHECK(x.rank() == 3 || x.rank() == 4, "the input has shape ", x,
               ", but needs rank 3 or 4");
  const int axes = x.rank() - 2;
  LINNET_TRY(rule.expect_shape(1, {axes}));
  if (rule.has_input(2)) LINNET_TRY(rule.expect_shape(2, {axes, 2}));
  const std::vector<int64_t> blocks = rule.integers(1);
  const std::vector<int64_t> margins =
      rule.has_input(2) ? rule.integers(2) : std::vector<int64_t>(2 * blocks.size());
  for (const int64_t margin : margins) {
    LINNET_CHECK(margin >= 0 && margin <= kMaxElements, "cannot crop or pad by ", margin);
  }
  std::vector<int64_t> y(x.begin(), x.end());
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t block = blocks[axis];
    LINNET_CHECK(block > 0 && block <= kMaxElements, "the block size cannot be ", block);
    const int64_t margin = margins[2 * axis] + margins[2 * axis + 1];
    int64_t& size = y[axis + 1];
    if (rule.op() == Op::kBatchToSpaceNd) {
      LINNET_CHECK(y[0] % block == 0, "the blocks do not divide a batch of ", x[0]);
      y[0] /= block;
      size = size * block - margin;
    } else {
      size += margin;
      LINNET_CHECK(size % block == 0, "block size ", block, " does not divide ", size);
      y[0] = std::min(y[0] * block, kMaxElements + 1);
      size /= block;
    }
  }
  return rule.set_output_dimensions(0, y);
}

constexpr OpRow kRows[] = {
    {.op = Op::kAveragePool2d,
     .name = "AVERAGE_POOL_2D",
     .signature = "T -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Pool>(),
     .shape_rule = pool_shape},
    {.op = Op::kL2Pool2d,
     .name = "L2_POOL_2D",
     .signature = "T -> T",
     .types = types::kLayerFloats,
     .attributes = attribute_type<Pool>(),
     .shape_rule = pool_shape},
    {.op = Op::kMaxPool2d,
     .name = "MAX_POOL_2D",
     .signature = "T -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Pool>(),
     .shape_rule = pool_shape},
    {.op = Op::kMaxPoolWithArgmax2d,
     .name = "MAX_POOL_WITH_ARGMAX_2D",
     .signature = "T -> T N",
     .types = types::kLayerFloats,
     .attributes = attribute_type<Pool>(),
     .shape_rule = pool_shape},
    {.op = Op::kMaxUnpool2d,
     .name = "MAX_UNPOOL_2D",
     .signature = "T N -> T",
     .types = types::kLayerFloats,
     .attributes = attribute_type<Pool>(),
     .shape_rule = unpool_shape},
    {.op = Op::kResizeBilinear,
     .name = "RESIZE_BILINEAR",
     .signature = "T I? -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Resize>(),
     .shape_rule = resize_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kResizeNearestNeighbor,
     .name = "RESIZE_NEAREST_NEIGHBOR",
     .signature = "T I? -> T",
     .attributes = attribute_type<Resize>(),
     .shape_rule = resize_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kDepthToSpace,
     .name = "DEPTH_TO_SPACE",
     .signature = "T -> T",
     .attributes = attribute_type<BlockSize>(),
     .shape_rule = depth_and_space_shape},
    {.op = Op::kSpaceToDepth,
     .name = "SPACE_TO_DEPTH",
     .signature = "T -> T",
     .attributes = attribute_type<BlockSize>(),
     .shape_rule = depth_and_space_shape},
    {.op = Op::kBatchToSpaceNd,
     .name = "BATCH_TO_SPACE_ND",
     .signature = "T I I? -> T",
     .shape_rule = batch_and_space_shape,
     .shape_inputs = inputs_at(1, 2)},
    {.op = Op::kSpaceToBatchNd,
     .name = "SPACE_TO_BATCH_ND",
     .signature = "T I I -> T",
     .shape_rule = batch_and_space_shape,
     .shape_inputs = inputs_at(1, 2)},
};

}  // namespace

std::span<const OpRow> image_rows() { return kRows; }

}  // namespace linnet
