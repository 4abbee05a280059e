// SPDX-License-Identifier: Apache-2.0

// The custom operators of public models: TFLite's detection head, and MediaPipe's three.
#include <algorithm>
#include <array>

#include "runtime/ops/detection_attributes.h"
#include "runtime/tflite/import/custom_options.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

Status detection(Operation& op) {
  LINNET_TRY(op.expect(3, 3, 4));
  NumberMap options(op.source.custom_options);
  const Detection attributes{
      .scale_y = options.real("y_scale"),
      .scale_x = options.real("x_scale"),
      .scale_height = options.real("h_scale"),
      .scale_width = options.real("w_scale"),
      .regular_nms = options.integer("use_regular_nms", 0) != 0,
      .max_detections = options.integer("max_detections"),
      .max_classes_per_detection = options.integer("max_classes_per_detection"),
      .max_detections_per_class = options.integer("detections_per_class", 100),
      .score_threshold = options.real("nms_score_threshold"),
      .iou_threshold = options.real("nms_iou_threshold"),
      .tflite_class_count = options.integer("num_classes"),
  };
  LINNET_TRY(options.status());
  LINNET_CHECK(attributes.tflite_class_count > 0, "it has no classes");
  // TFLite's order is deltas, scores, anchors -> boxes, classes, scores, count.
  const std::vector<TensorId>& in = op.inputs;
  const std::vector<TensorId>& out = op.outputs;
  return op.emit(op.op, {in[1], in[0], in[2]}, {out[2], out[0], out[1], out[3]}, attributes);
}

// MediaPipe's options are the leading ints of a TfLite...Params struct, the padding first.
template <size_t kCount>
Result<std::array<int32_t, kCount>> raw_options(const Operation& op) {
  std::array<int32_t, kCount> values{};
  LINNET_CHECK(op.source.custom_options.size() >= sizeof values, "its options are cut short");
  std::memcpy(values.data(), op.source.custom_options.data(), sizeof values);
  if (values[0] != kTfLitePaddingSame && values[0] != kTfLitePaddingValid)
    values[0] = kTfLitePaddingUnknown;
  return values;
}

Status indexed_pool(Operation& op) {
  LINNET_ASSIGN(const auto raw, raw_options<6>(op));
  const auto [padding, stride_x, stride_y, width, height, activation] = raw;
  LINNET_CHECK(activation >= kTfLiteActNone && activation <= kTfLiteActRelu6,
               "its activation is not a clamp");
  LINNET_ASSIGN(const Pool pool, pool_of({static_cast<TfLitePadding>(padding),
                                          stride_x,
                                          stride_y,
                                          width,
                                          height,
                                          static_cast<TfLiteFusedActivation>(activation),
                                          {}}));
  return op.emit(pool);
}

Status transposed_convolution_with_bias(Operation& op) {
  LINNET_TRY(op.expect(3, 3));
  LINNET_ASSIGN(const auto raw, raw_options<3>(op));
  const auto [padding, stride_x, stride_y] = raw;
  LINNET_ASSIGN(const Window window,
                window_of(static_cast<TfLitePadding>(padding), stride_y, stride_x));
  // SAME padding allows several output sizes. Any but input * stride is taken from the file.
  const std::span<const int32_t> from = op.declared_input(0).shape;
  const std::span<const int32_t> to = op.declared_output(0).shape;
  if (window.padding == Padding::kSame && from.size() == 4 && to.size() == 4 &&
      (to[1] != int64_t{from[1]} * stride_y || to[2] != int64_t{from[2]} * stride_x)) {
    op.inputs.push_back(op.ints(to));
  }
  return op.emit(Convolution{window});
}

constexpr OperatorRow kRows[] = {
    custom("Convolution2DTransposeBias", Op::kTransposeConv2d, transposed_convolution_with_bias),
    custom("MaxPoolingWithArgmax2D", Op::kMaxPoolWithArgmax2d, indexed_pool),
    custom("MaxUnpooling2D", Op::kMaxUnpool2d, indexed_pool),
    custom("TFLite_Detection_PostProcess", Op::kDetectionPostprocessing, detection),
};

}  // namespace

std::span<const OperatorRow> custom_operators() { return kRows; }

}  // namespace linnet::tflite
