// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/reference/boxes.h"
#include "runtime/arithmetic/postprocessing.h"

namespace linnet::reference {
namespace {

// Non-maximum suppression: takes the best candidate, keeps each other one for which survives(other,
// IoU with the best) holds, and repeats. Moves the taken candidates to the front, and returns them.
template <typename Survives>
Candidates suppress(Candidates candidates, std::span<const Box> boxes, size_t limit,
                    const Survives& survives) {
  size_t taken = 0;
  for (size_t end = candidates.size(); taken < std::min(limit, end); ++taken) {
    const Candidates rest = candidates.subspan(taken, end - taken);
    std::swap(rest[0], *std::min_element(rest.begin(), rest.end(), ranks_before));
    end = taken + 1;
    for (Candidate other : rest.subspan(1)) {
      if (survives(other, overlap(boxes[other.box], boxes[rest[0].box]))) candidates[end++] = other;
    }
  }
  return candidates.first(taken);
}

// Writes outputs 0 and 1.
void store_detection(const Call& call, int64_t index, float score, const Box& box) {
  call.output(0).set_real(index, score);
  store_box(call.output(1), index, box);
}

void shrink_detections(Call& call, int32_t count) {
  for (size_t i = 0; i < call.output_count(); ++i) {
    call.shrink_output(i, i == 1 ? Shape{count, 4} : Shape{count});
  }
}

void clear_outputs(const Call& call) {
  for (size_t i = 0; i < call.output_count(); ++i) {
    const View output = call.output(i);
    for (int64_t j = 0, size = output.size(); j < size; ++j) output.set_real(j, 0);
  }
}

// Moves and stretches a box by (dx, dy, dw, dh), and clips it to an image of (height, width).
Box apply_deltas(const Box& box, const float* deltas, const float* image_size) {
  const auto apply = [](Interval interval, float shift, float growth, float limit) {
    const float centre = (interval.low + interval.high) / 2 + shift * interval.length();
    const float half = std::exp(growth) * interval.length() / 2;
    const auto clip = [&](float value) { return std::min(std::max(value, 0.0F), limit); };
    return Interval{clip(centre - half), clip(centre + half)};
  };
  return {apply(box.x, deltas[0], deltas[2], image_size[1]),
          apply(box.y, deltas[1], deltas[3], image_size[0])};
}

Status bbox_transform(Call& call) {
  LINNET_ASSIGN(const std::span<const Box> boxes, load_ordered_boxes(call, call.input(0)));
  const std::span<const float> deltas = call.reals(call.input(1));
  const std::span<const float> image_sizes = call.reals(call.input(3));
  const int64_t classes = call.input(1).shape()[1] / 4;
  for (int64_t box = 0; box < std::ssize(boxes); ++box) {
    LINNET_ASSIGN(const int64_t image, image_of_box(call.input(2), box, call.input(3).shape()[0]));
    for (int64_t i = box * classes; i < (box + 1) * classes; ++i) {
      store_box(call.output(), i,
                apply_deltas(boxes[box], &deltas[4 * i], &image_sizes[2 * image]));
    }
  }
  return {};
}

float decay_factor(const NmsLimit& limit, float iou) {
  if (limit.decay == NmsLimit::Decay::kGaussian) return std::exp(-iou * iou / limit.sigma);
  if (iou < limit.iou_threshold) return 1;
  return limit.decay == NmsLimit::Decay::kLinear ? 1 - iou : 0;
}

// For each image: hard or soft suppression class by class, and then the best detections of all
// classes.
Status box_with_nms_limit(Call& call) {
  const auto& limit = call.get<NmsLimit>();
  const std::span<const float> scores = call.reals(call.input(0));
  LINNET_ASSIGN(const std::span<const Box> boxes, load_ordered_boxes(call, call.input(1)));
  const View images = call.input(2);
  const int32_t regions = call.input(0).shape()[0];
  const int32_t classes = call.input(0).shape()[1];
  const size_t most = limit.max_detections < 0 ? SIZE_MAX : limit.max_detections;
  const auto survives = [&](Candidate& other, float iou) {
    other.score *= decay_factor(limit, iou);
    return other.score >= limit.decayed_score_threshold;
  };
  const Candidates pool = call.scratch<Candidate>(std::ssize(scores));
  int32_t count = 0;
  // The regions of one image are adjacent.
  for (int32_t first = 0, last = 0; first < regions; first = last) {
    while (last < regions && images.integer(last) == images.integer(first)) ++last;
    size_t kept = 0;
    for (int32_t label = 1; label < classes; ++label) {
      size_t end = kept;
      for (int32_t region = first; region < last; ++region) {
        const int32_t box = region * classes + label;
        if (scores[box] > limit.score_threshold) pool[end++] = {scores[box], box, label};
      }
      kept += suppress(pool.subspan(kept, end - kept), boxes, most, survives).size();
    }
    const Candidates best = keep_best(pool.first(kept), most);
    std::sort(best.begin(), best.end(), [](const Candidate& a, const Candidate& b) {
      return a.label != b.label ? a.label < b.label : ranks_before(a, b);
    });
    for (const Candidate& candidate : best) {
      store_detection(call, count, candidate.score, boxes[candidate.box]);
      call.output(2).set_integer(count, candidate.label);
      call.output(3).set_integer(count++, images.integer(first));
    }
  }
  shrink_detections(call, count);
  return {};
}

// A region proposal network's last stage. For each image it applies the deltas to the anchors at
// every pixel, keeps the best boxes that are large enough, and suppresses overlapping ones.
Status generate_proposals(Call& call) {
  const auto& proposals = call.get<Proposals>();
  const Shape& shape = call.input(0).shape();
  const std::span<const float> scores = call.reals(call.input(0));
  const std::span<const float> deltas = call.reals(call.input(1));
  LINNET_ASSIGN(const std::span<const Box> anchors, load_ordered_boxes(call, call.input(2)));
  const std::span<const float> image_sizes = call.reals(call.input(3));
  const int64_t per_image = shape.product(1, 4);
  const std::span<Box> boxes = call.scratch<Box>(per_image);
  const Candidates pool = call.scratch<Candidate>(per_image);
  const auto place = [](Interval anchor, int32_t position, float stride) {
    const float offset = static_cast<float>(position) * stride;
    return Interval{anchor.low + offset, anchor.high + offset};
  };
  const auto is_usable = [&](Interval interval, float limit) {
    return interval.length() > proposals.min_size && interval.low + interval.length() / 2 < limit;
  };
  int32_t count = 0;
  for (int64_t image = 0; image < shape[0]; ++image) {
    const float* size = &image_sizes[2 * image];
    for (int32_t i = 0; i < per_image; ++i) {
      const int32_t pixel = i / shape[3];
      const Box& anchor = anchors[i % shape[3]];
      boxes[i] = apply_deltas({place(anchor.x, pixel % shape[2], proposals.width_stride),
                               place(anchor.y, pixel / shape[2], proposals.height_stride)},
                              &deltas[4 * (image * per_image + i)], size);
      pool[i] = {scores[image * per_image + i], i, 0};
    }
    size_t usable = 0;
    for (const Candidate& candidate : keep_best(pool, proposals.max_before_nms)) {
      const Box& box = boxes[candidate.box];
      if (is_usable(box.x, size[1]) && is_usable(box.y, size[0])) pool[usable++] = candidate;
    }
    for (const Candidate& candidate :
         suppress(pool.first(usable), boxes, proposals.max_after_nms,
                  [&](const Candidate&, float iou) { return iou < proposals.iou_threshold; })) {
      store_detection(call, count, candidate.score, boxes[candidate.box]);
      call.output(2).set_integer(count++, image);
    }
  }
  shrink_detections(call, count);
  return {};
}

Status detection_postprocessing(Call& call) {
  const auto& detection = call.get<Detection>();
  const View scores = call.input(0);
  const int32_t columns = scores.shape()[2];
  const int32_t first = first_label(detection, scores.shape());
  const std::span<const float> reals = call.reals(scores);
  const std::span<int32_t> best_classes = call.scratch<int32_t>(scores.shape().product(0, 2));
  for (int64_t box = 0; box < std::ssize(best_classes); ++box) {
    const std::span<const float> row = reals.subspan(box * columns + first, columns - first);
    best_classes[box] =
        static_cast<int32_t>(std::max_element(row.begin(), row.end()) - row.begin());
  }
  std::array<TensorData, 7> operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const View view = i < call.input_count() ? call.input(i) : call.output(i - call.input_count());
    operands[i] = {&view.tensor(), view.as<void>()};
  }
  const auto bytes = static_cast<int64_t>(postprocessing_scratch_bytes(detection, scores.shape()));
  postprocess_detections(detection, operands, best_classes.data(),
                         call.scratch<std::byte>(bytes).data());
  return {};
}

Status non_max_suppression(Call& call) {
  const std::span<Box> boxes = load_boxes(call, call.input(0));
  const std::span<const float> scores = call.reals(call.input(1));
  const auto iou_threshold = static_cast<float>(call.input(3).real(0));
  const auto score_threshold = static_cast<float>(call.input(4).real(0));
  const bool is_soft = call.has_input(5);
  const double sigma = is_soft ? call.input(5).real(0) : 0;
  LINNET_CHECK(sigma >= 0, "sigma ", sigma, " is negative");
  const float decay = sigma > 0 ? static_cast<float>(-0.5 / sigma) : 0;
  const Candidates pool = call.scratch<Candidate>(std::ssize(scores));
  size_t end = 0;
  for (int32_t i = 0; i < std::ssize(scores); ++i) {
    // Any two opposite corners may be given.
    for (Interval* axis : {&boxes[i].x, &boxes[i].y}) {
      if (axis->low > axis->high) std::swap(axis->low, axis->high);
    }
    if (scores[i] > score_threshold) pool[end++] = {scores[i], i, 0};
  }
  const Candidates taken =
      suppress(pool.first(end), boxes, call.output().size(), [&](Candidate& other, float iou) {
        other.score *= std::exp(decay * iou * iou);
        return iou < iou_threshold && other.score > score_threshold;
      });
  clear_outputs(call);
  for (int64_t i = 0; i < std::ssize(taken); ++i) {
    call.output(0).set_integer(i, taken[i].box);
    if (is_soft) call.output(1).set_real(i, taken[i].score);
  }
  call.output(is_soft ? 2 : 1).set_integer(0, std::ssize(taken));
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kAxisAlignedBboxTransform, bbox_transform},
    {Op::kBoxWithNmsLimit, box_with_nms_limit},
    {Op::kDetectionPostprocessing, detection_postprocessing},
    {Op::kGenerateProposals, generate_proposals},
    {Op::kHeatmapMaxKeypoint, heatmap_max_keypoint},
    {Op::kNonMaxSuppression, non_max_suppression},
    {Op::kRoiAlign, roi_align},
    {Op::kRoiPooling, roi_pooling},
};

}  // namespace

std::span<const Kernel> detection_kernels() { return kKernels; }

}  // namespace linnet::reference
