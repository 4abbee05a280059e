// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/detection_attributes.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/ops/window.h"

namespace linnet {
namespace {

constexpr int32_t kCoordinates = 4;  // Of a box.

// The first `count` outputs are lists of detections, with the dimensions of `list`. The second
// holds their boxes.
Status set_detection_outputs(ShapeRule& rule, size_t count, const std::vector<int64_t>& list) {
  for (size_t i = 0; i < count; ++i) {
    std::vector<int64_t> dimensions = list;
    if (i == 1) dimensions.push_back(kCoordinates);
    LINNET_TRY(rule.set_output_dimensions(i, dimensions));
  }
  return {};
}

Status bbox_transform_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(1, 2));
  LINNET_TRY(rule.expect_rank(3, 2));
  const Shape& deltas = rule.shape(1);
  LINNET_CHECK(deltas[1] > 0 && deltas[1] % kCoordinates == 0, "the deltas have shape ", deltas,
               ", but need four values for each class");
  LINNET_TRY(rule.expect_shape(0, {deltas[0], kCoordinates}));
  LINNET_TRY(rule.expect_shape(2, {deltas[0]}));
  LINNET_TRY(rule.expect_shape(3, {std::max(rule.shape(3)[0], 1), 2}));
  return rule.set_output(0, deltas);
}

Status expect_box_for_each_score(const ShapeRule& rule) {
  const Shape& scores = rule.shape(0);
  LINNET_CHECK(scores.back() <= kMaxElements / kCoordinates, "there are too many scores");
  Shape boxes = scores;
  boxes[scores.rank() - 1] *= kCoordinates;
  return rule.expect_shape(1, boxes);
}

Status nms_limit_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 2));
  const Shape& scores = rule.shape(0);
  LINNET_CHECK(scores[1] > 1, "there is no class but the background");
  LINNET_TRY(expect_box_for_each_score(rule));
  LINNET_TRY(rule.expect_shape(2, {scores[0]}));
  return set_detection_outputs(rule, 4, {int64_t{scores[0]} * (scores[1] - 1)});
}

Status proposals_shape(ShapeRule& rule) {
  const Shape& scores = rule.shape(0);
  LINNET_TRY(expect_image(scores));
  LINNET_TRY(expect_box_for_each_score(rule));
  LINNET_TRY(rule.expect_shape(2, {scores[3], kCoordinates}));
  LINNET_TRY(rule.expect_shape(3, {scores[0], 2}));
  auto attributes = rule.get<Proposals>();
  auto most = static_cast<int32_t>(scores.product(1, 4));
  for (int32_t* limit : {&attributes.max_before_nms, &attributes.max_after_nms}) {
    most = *limit = *limit > 0 ? std::min(*limit, most) : most;
  }
  rule.set(attributes);
  return set_detection_outputs(rule, 3, {int64_t{scores[0]} * most});
}

Status check_detection(const Detection& detection, int32_t score_columns) {
  const int32_t classes = detection.tflite_class_count;
  LINNET_CHECK(
      classes > 0 ? score_columns == classes || score_columns - 1 == classes : score_columns > 1,
      "the scores have ", score_columns, " columns, which does not suit the classes");
  LINNET_CHECK(detection.scale_y > 0 && detection.scale_x > 0 && detection.scale_height > 0 &&
                   detection.scale_width > 0,
               "a scale of the deltas is not positive");
  LINNET_CHECK(detection.iou_threshold >= 0 && (classes > 0 || detection.score_threshold >= 0),
               "a threshold is negative");
  const bool uses_class_limit = !detection.regular_nms || classes > 0;
  LINNET_CHECK(detection.max_detections > 0 &&
                   (!detection.regular_nms || detection.max_detections_per_class > 0) &&
                   (!uses_class_limit || detection.max_classes_per_detection > 0),
               "a limit on the detections is not positive");
  return {};
}

Status detection_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 3));
  LINNET_TRY(rule.expect_rank(1, 3));
  const Shape& scores = rule.shape(0);
  LINNET_TRY(
      rule.expect_shape(1, {scores[0], scores[1], std::max(rule.shape(1)[2], kCoordinates)}));
  LINNET_TRY(rule.expect_shape(2, {scores[1], kCoordinates}));
  const auto& detection = rule.get<Detection>();
  LINNET_TRY(check_detection(detection, scores[2]));
  // TFLite leaves room for several classes of each box even where it never gives them.
  int64_t slots = detection.max_detections;
  if (!detection.regular_nms || detection.tflite_class_count > 0) {
    slots *= detection.max_classes_per_detection;
  }
  LINNET_TRY(set_detection_outputs(rule, 3, {scores[0], slots}));
  return rule.set_output(3, {scores[0]});
}

Status non_max_suppression_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(1, 1));
  LINNET_TRY(rule.expect_shape(0, {rule.shape(1)[0], kCoordinates}));
  for (size_t i = 2; i < rule.input_count(); ++i) {
    LINNET_CHECK(!rule.has_input(i) || rule.shape(i).elements() == 1, "input ", i, " has shape ",
                 rule.shape(i), ", but must be one number");
  }
  const size_t lists = rule.has_input(5) ? 2 : 1;
  LINNET_CHECK(rule.output_count() == lists + 1, "scores are an output just if sigma is an input");
  for (size_t i = 0; i < lists; ++i) LINNET_TRY(rule.set_output_dimensions(i, rule.integers(2)));
  return rule.set_output(lists, {});
}

Status heatmap_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 4));
  const Shape& heatmaps = rule.shape(0);
  LINNET_CHECK(heatmaps[1] == heatmaps[2] && heatmaps[1] >= 2, "heatmaps of shape ", heatmaps,
               " are not squares of 2 by 2 or more");
  LINNET_TRY(rule.expect_shape(1, {heatmaps[0], kCoordinates}));
  LINNET_TRY(rule.set_output(0, {heatmaps[0], heatmaps[3]}));
  return rule.set_output(1, {heatmaps[0], heatmaps[3], 2});
}

Status regions_shape(ShapeRule& rule) {
  const Shape& x = rule.shape(0);
  LINNET_TRY(expect_image(x));
  LINNET_TRY(rule.expect_rank(2, 1));
  const int32_t count = rule.shape(2)[0];
  LINNET_TRY(rule.expect_shape(1, {count, kCoordinates}));
  const auto& regions = rule.get<Regions>();
  LINNET_CHECK(regions.height > 0 && regions.width > 0, "the output's size is not positive");
  LINNET_CHECK(regions.height_stride > 0 && regions.width_stride > 0, "a stride is not positive");
  constexpr int32_t kMaxSamples = 1024;  // Without a limit, a tiny model could compute for years.
  for (const int32_t samples : {regions.height_samples, regions.width_samples}) {
    LINNET_CHECK(samples >= 0 && samples <= kMaxSamples, "sampling ratio ", samples,
                 " is outside 0 to ", kMaxSamples);
  }
  return rule.set_output(0, {count, regions.height, regions.width, x[3]});
}

constexpr OpRow kRows[] = {
    {.op = Op::kAxisAlignedBboxTransform,
     .name = "AXIS_ALIGNED_BBOX_TRANSFORM",
     .signature = "T N I T -> T",
     .types = types::kLayerFloats | type_bit(DType::kUInt16),
     .shape_rule = bbox_transform_shape},
    {.op = Op::kBoxWithNmsLimit,
     .name = "BOX_WITH_NMS_LIMIT",
     .signature = "T N I -> T N I I",
     .types = types::kLayerValues,
     .attributes = attribute_type<NmsLimit>(),
     .shape_rule = nms_limit_shape,
     .traits = kDataDependentShape},
    {.op = Op::kDetectionPostprocessing,
     .name = "DETECTION_POSTPROCESSING",
     .signature = "N N N -> F F N N",
     .attributes = attribute_type<Detection>(),
     .shape_rule = detection_shape},
    {.op = Op::kGenerateProposals,
     .name = "GENERATE_PROPOSALS",
     .signature = "T T N N -> T N I",
     .types = types::kLayerValues,
     .attributes = attribute_type<Proposals>(),
     .shape_rule = proposals_shape,
     .traits = kDataDependentShape,
     .image_inputs = inputs_at(0, 1),
     .image_outputs = 0},
    {.op = Op::kHeatmapMaxKeypoint,
     .name = "HEATMAP_MAX_KEYPOINT",
     .signature = "T N -> T N",
     .types = types::kLayerValues,
     .shape_rule = heatmap_shape,
     .image_outputs = 0},
    {.op = Op::kNonMaxSuppression,
     .name = "NON_MAX_SUPPRESSION",
     .signature = "F F I F F F? -> I N I?",
     .shape_rule = non_max_suppression_shape,
     .shape_inputs = inputs_at(2)},
    {.op = Op::kRoiAlign,
     .name = "ROI_ALIGN",
     .signature = "T N I -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Regions>(),
     .shape_rule = regions_shape},
    {.op = Op::kRoiPooling,
     .name = "ROI_POOLING",
     .signature = "T N I -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Regions>(),
     .shape_rule = regions_shape},
};

}  // namespace

std::span<const OpRow> detection_rows() { return kRows; }

}  // namespace linnet
