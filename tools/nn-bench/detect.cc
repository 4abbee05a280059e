// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/detect.h"

#include <cmath>

#include "runtime/graph/elements.h"

namespace linnet::bench {
namespace {

using Detections = std::vector<Detection>;

constexpr double kLeastScore = 0.25;
constexpr size_t kMostBoxes = 100;

double at(const Tensor& tensor, int64_t index) {
  return load_real(tensor, tensor.data.get(), index);
}

int64_t class_number(double value) {
  return value >= 0 && value < INT32_MAX ? std::llround(value) : -1;
}

// The graph's output that is this tensor, perhaps after a change of type.
const Tensor* output_for(const tflite::SourceSubgraph& graph, std::span<const Tensor> outputs,
                         int id) {
  for (const tflite::SourceOperator& op : graph.operators) {
    const bool converts = op.code == kTfLiteBuiltinQuantize || op.code == kTfLiteBuiltinDequantize;
    if (converts && op.inputs.size() == 1 && op.inputs[0] == id) id = op.outputs[0];
  }
  const auto found = std::ranges::find(graph.outputs, id);
  return found != graph.outputs.end() ? &outputs[found - graph.outputs.begin()] : nullptr;
}

// Reads the four outputs of TFLite_Detection_PostProcess: boxes (top, left, bottom, right),
// classes, scores and a count.
std::optional<Detections> from_post_process(const tflite::SourceSubgraph& graph,
                                            std::span<const Tensor> outputs) {
  const auto op = std::ranges::find(graph.operators, "TFLite_Detection_PostProcess",
                                    &tflite::SourceOperator::custom_name);
  if (op == graph.operators.end() || op->outputs.size() != 4) return std::nullopt;
  const Tensor* parts[4];
  std::ranges::transform(op->outputs, parts,
                         [&](int id) { return output_for(graph, outputs, id); });
  if (std::ranges::count(parts, nullptr) != 0) return std::nullopt;
  const auto [boxes, classes, scores, count] = parts;
  Detections found;
  for (int64_t i = 0; i < std::min(scores->shape.elements(), class_number(at(*count, 0))); ++i) {
    found.push_back({{class_number(at(*classes, i)), "", at(*scores, i)},
                     at(*boxes, 4 * i + 1),
                     at(*boxes, 4 * i),
                     at(*boxes, 4 * i + 3),
                     at(*boxes, 4 * i + 2)});
  }
  return found;
}

void sort_by_score(Detections& all) {
  std::erase_if(all, [](const Detection& each) { return !(each.prediction.score >= kLeastScore); });
  std::ranges::stable_sort(all, std::greater(),
                           [](const Detection& each) { return each.prediction.score; });
}

// Whether non-maximum suppression drops one of the two: they have one class, and a high IoU.
bool is_duplicate(const Detection& a, const Detection& b) {
  constexpr double kIouThreshold = 0.7;
  const auto area = [](const Detection& box) {
    return (box.right - box.left) * (box.bottom - box.top);
  };
  const double shared = std::max(0.0, std::min(a.right, b.right) - std::max(a.left, b.left)) *
                        std::max(0.0, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
  return a.prediction.index == b.prediction.index &&
         shared > kIouThreshold * (area(a) + area(b) - shared);
}

// Decodes YOLO's raw output, and applies non-maximum suppression. There is a column for each
// anchor: centre, size, and a score for each class.
Detections from_yolo_anchors(const Tensor& output) {
  const int64_t rows = output.shape[1], anchors = output.shape[2];
  Detections all, kept;
  for (int64_t i = 0; i < anchors; ++i) {
    const auto row = [&](int64_t index) { return at(output, index * anchors + i); };
    int64_t best = 4;
    for (int64_t index = 5; index < rows; ++index) best = row(index) > row(best) ? index : best;
    all.push_back({{best - 4, "", row(best)},
                   row(0) - row(2) / 2,
                   row(1) - row(3) / 2,
                   row(0) + row(2) / 2,
                   row(1) + row(3) / 2});
  }
  sort_by_score(all);
  for (const Detection& box : all) {
    const auto repeats = [&](const Detection& earlier) { return is_duplicate(earlier, box); };
    if (kept.size() < kMostBoxes && std::ranges::none_of(kept, repeats)) kept.push_back(box);
  }
  return kept;
}

// Decodes an output that needs no suppression. There is a row for each box: corners, score and
// class.
Detections from_yolo_rows(const Tensor& output) {
  Detections all;
  for (int64_t i = 0; i < output.shape[1]; ++i) {
    const auto column = [&](int64_t index) { return at(output, 6 * i + index); };
    all.push_back(
        {{class_number(column(5)), "", column(4)}, column(0), column(1), column(2), column(3)});
  }
  return all;
}

std::optional<Detections> from_yolo(const Workload& workload, std::span<const Tensor> outputs) {
  if (outputs.size() != 1 || outputs[0].shape.rank() != 3 || outputs[0].shape.elements() == 0)
    return std::nullopt;
  const Shape& shape = outputs[0].shape;
  const bool has_anchors = shape[1] > 4 && shape[1] == std::ssize(workload.metadata.labels) + 4;
  if (!has_anchors && shape[2] != 6) return std::nullopt;
  Detections all = has_anchors ? from_yolo_anchors(outputs[0]) : from_yolo_rows(outputs[0]);
  // Some exports count in pixels, and others in fractions of the picture.
  if (std::ranges::any_of(all, [](const Detection& box) { return box.right > 2; })) {
    for (Detection& box : all) {
      for (double* x : {&box.left, &box.right}) *x /= workload.picture->input_width;
      for (double* y : {&box.top, &box.bottom}) *y /= workload.picture->input_height;
    }
  }
  return all;
}

}  // namespace

std::optional<Detections> detect(const Workload& workload, std::span<const Tensor> outputs,
                                 std::span<const std::string> labels) {
  if (workload.source == nullptr) return std::nullopt;
  std::optional<Detections> found =
      workload.metadata.is_yolo_detector
          ? from_yolo(workload, outputs)
          : from_post_process(workload.source->subgraphs[workload.source_entry()], outputs);
  if (!found) return found;
  sort_by_score(*found);
  found->resize(std::min(found->size(), kMostBoxes));
  for (Detection& box : *found) {
    if (box.prediction.index >= 0 && box.prediction.index < std::ssize(labels))
      box.prediction.label = labels[box.prediction.index];
    for (double* edge : {&box.left, &box.top, &box.right, &box.bottom})
      *edge = std::fmin(std::fmax(*edge, 0), 1);
  }
  return found;
}

}  // namespace linnet::bench
