// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/postprocessing.h"

#include "runtime/arithmetic/boxes.h"
#include "runtime/graph/elements.h"

namespace linnet {
namespace {

enum Operand { kScores, kDeltas, kAnchors, kOutScores, kOutBoxes, kOutClasses, kOutCount };

int64_t pool_size(const Detection& detection, const Shape& scores) {
  return int64_t{scores[1]} * (detection.regular_nms ? scores[2] : 1);
}

// Decodes an SSD's boxes and runs non-maximum suppression. A score or an IoU that equals its
// threshold keeps the box in TFLite's variant, and drops it in NNAPI's.
class Postprocessor {
 public:
  Postprocessor(const Detection& detection, const std::array<TensorData, 7>& operands,
                std::byte* scratch)
      : detection_(detection),
        operands_(operands),
        is_tflite_(detection.tflite_class_count > 0),
        anchor_count_(shape(kScores)[1]),
        columns_(shape(kScores)[2]),
        first_label_(first_label(detection, shape(kScores))),
        pool_(reinterpret_cast<Candidate*>(scratch), pool_size(detection, shape(kScores))),
        labels_(pool_.data() + pool_.size(), columns_ - first_label_),
        taken_boxes_(reinterpret_cast<Box*>(labels_.data() + labels_.size())) {}

  void run(const int32_t* best_classes) {
    for (const Operand output : {kOutScores, kOutBoxes, kOutClasses}) {
      for (int64_t i = 0, size = shape(output).elements(); i < size; ++i) set(output, i, 0);
    }
    for (int64_t image = 0; image < shape(kScores)[0]; ++image) {
      first_anchor_ = image * anchor_count_;
      first_slot_ = image * shape(kOutScores)[1];
      set_integer(kOutCount, image,
                  detection_.regular_nms ? class_by_class() : by_best_class(best_classes));
    }
  }

 private:
  const Shape& shape(Operand which) const { return operands_[which].tensor->shape; }
  float get(Operand which, int64_t index) const {
    return static_cast<float>(load_real(*operands_[which].tensor, operands_[which].data, index));
  }
  void set(Operand which, int64_t index, double value) const {
    store_real(*operands_[which].tensor, operands_[which].data, index, value);
  }
  void set_integer(Operand which, int64_t index, int64_t value) const {
    store_integer(operands_[which].tensor->type, operands_[which].data, index, value);
  }

  // Anchors and deltas are (y, x, height, width).
  Box decode(int32_t box) const {
    const auto along = [&](int axis, double scale, double size_scale) {
      const int64_t anchor = int64_t{4} * box + axis;
      const int64_t delta = (first_anchor_ + box) * shape(kDeltas)[2] + axis;
      const float size = get(kAnchors, anchor + 2);
      const auto centre =
          static_cast<float>(get(kDeltas, delta) / scale * size + get(kAnchors, anchor));
      const auto half =
          static_cast<float>(std::exp(get(kDeltas, delta + 2) / size_scale) / 2 * size);
      return Interval{centre - half, centre + half};
    };
    return {along(0, detection_.scale_y, detection_.scale_height),
            along(1, detection_.scale_x, detection_.scale_width)};
  }

  // Most of the time goes here, so the usual types are read directly.
  float score(int32_t box, int32_t label) const {
    const int64_t index = (first_anchor_ + box) * columns_ + label;
    const auto& [tensor, data] = operands_[kScores];
    if (tensor->type == DType::kFloat32) return static_cast<const float*>(data)[index];
    const Quantization& quantization = tensor->quantization;
    if (tensor->type != DType::kUInt8 || quantization.scale == 0) return get(kScores, index);
    return static_cast<float>(static_cast<const uint8_t*>(data)[index] - quantization.zero_point) *
           quantization.scale;
  }

  // Makes a candidate of each box with make(box), and applies the score threshold and suppression.
  // The survivors follow the first `kept` entries of the pool. Returns the new count.
  template <typename Make>
  size_t select(size_t kept, size_t limit, const Make& make) const {
    const float least = detection_.score_threshold;
    size_t end = kept;
    for (int32_t box = 0; box < anchor_count_; ++box) {
      const Candidate next = make(box);
      if (is_tflite_ ? next.score >= least : next.score > least) pool_[end++] = next;
    }
    return kept + suppress(pool_.subspan(kept, end - kept), limit);
  }

  // Greedy non-maximum suppression. Moves up to `limit` survivors to the front, and returns their
  // count.
  size_t suppress(Candidates candidates, size_t limit) const {
    const auto is_worse = [](const Candidate& a, const Candidate& b) { return ranks_before(b, a); };
    // The heap is stored in reverse, so that popped candidates collect at the front.
    std::make_heap(candidates.rbegin(), candidates.rend(), is_worse);
    size_t taken = 0;
    for (auto end = candidates.rend(); taken < limit && end != candidates.rbegin(); --end) {
      std::pop_heap(candidates.rbegin(), end, is_worse);
      const Box box = decode(end[-1].box);
      const auto spares = [&](const Box& better) {
        const float iou = overlap(box, better);
        return is_tflite_ ? iou <= detection_.iou_threshold : iou < detection_.iou_threshold;
      };
      if (!std::all_of(taken_boxes_, taken_boxes_ + taken, spares)) continue;
      taken_boxes_[taken] = box;
      candidates[taken++] = end[-1];
    }
    return taken;
  }

  void store(int64_t slot, const Candidate& candidate) const {
    const bool counts_background = detection_.background_in_label && !is_tflite_;
    slot += first_slot_;
    set(kOutScores, slot, candidate.score);
    set_integer(kOutClasses, slot, candidate.label - (counts_background ? 0 : first_label_));
    const Box box = decode(candidate.box);
    int64_t index = 4 * slot;
    for (const float edge : {box.x.low, box.y.low, box.x.high, box.y.high}) {
      set(kOutBoxes, index++, edge);
    }
  }

  int64_t class_by_class() const {
    const size_t limit = std::min(detection_.max_detections_per_class, detection_.max_detections);
    size_t kept = 0;
    for (int32_t label = first_label_; label < columns_; ++label) {
      kept = select(kept, limit, [&](int32_t box) {
        return Candidate{score(box, label), box, label};
      });
    }
    int64_t slot = 0;
    for (const Candidate& best : keep_best(pool_.first(kept), detection_.max_detections)) {
      store(slot++, best);
    }
    return slot;
  }

  // The fast form, which suppresses by each box's best class. TFLite returns the count of boxes,
  // and gives each max_classes_per_detection output slots. NNAPI returns the count of filled slots.
  int64_t by_best_class(const int32_t* best_classes) const {
    const int64_t classes = detection_.max_classes_per_detection;
    const auto kept = static_cast<int64_t>(select(0, detection_.max_detections, [&](int32_t box) {
      return Candidate{score(box, first_label_ + best_classes[first_anchor_ + box]), box, 0};
    }));
    int64_t slot = 0;
    for (int64_t i = 0; i < kept; ++i) {
      if (is_tflite_) slot = i * classes;
      const int32_t box = pool_[i].box;
      for (int32_t label = first_label_; label < columns_; ++label) {
        labels_[label - first_label_] = {score(box, label), box, label};
      }
      for (const Candidate& best : keep_best(labels_, classes)) store(slot++, best);
    }
    return is_tflite_ ? kept : slot;
  }

  const Detection& detection_;
  const std::array<TensorData, 7>& operands_;
  bool is_tflite_;
  int32_t anchor_count_;
  int32_t columns_;
  int32_t first_label_;
  Candidates pool_;
  Candidates labels_;
  Box* taken_boxes_;
  int64_t first_anchor_ = 0;
  int64_t first_slot_ = 0;
};

}  // namespace

size_t postprocessing_scratch_bytes(const Detection& detection, const Shape& scores) {
  return (pool_size(detection, scores) + scores[2]) * sizeof(Candidate) +
         std::min(scores[1], detection.max_detections) * sizeof(Box);
}

void postprocess_detections(const Detection& detection, const std::array<TensorData, 7>& operands,
                            const int32_t* best_classes, std::byte* scratch) {
  Postprocessor(detection, operands, scratch).run(best_classes);
}

}  // namespace linnet
