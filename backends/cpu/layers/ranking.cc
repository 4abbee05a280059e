// SPDX-License-Identifier: Apache-2.0

// Operations that take the best few of many: top-k and non-max suppression.

#include <bit>
#include <cmath>

#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/boxes.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"

namespace linnet::cpu {
namespace {

// An unsigned key that sorts as the value does. NaN is highest, and both zeros are equal.
uint32_t key_of(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  const auto bits = std::bit_cast<uint32_t>(value == 0 ? 0.0F : value);
  return (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
}
uint32_t key_of(int32_t value) { return static_cast<uint32_t>(value) ^ 0x80000000U; }

// Collects the elements that are not below the k-th best so far, and keeps only the best k whenever
// the buffer is full.
template <typename T>
class TopKLayer final : public Layer {
 public:
  TopKLayer(Builder& builder, const Node& node)
      : width_(builder.graph().input_of(node, 0).shape.back()),
        k_(builder.graph().output_of(node).shape.back()),
        capacity_(std::min(2 * k_ + 16, width_ + 1)),
        index_type_(builder.graph().output_of(node, 1).type),
        tie_mask_(node.get<TopK>().later_first ? 0 : UINT32_MAX) {
    name = "top k";
    inputs = {builder.stored(node.inputs[0])};
    outputs = node.outputs;
    rows = builder.graph().input_of(node, 0).shape.elements() / width_;
    ns = static_cast<double>(rows * (width_ + 50 * k_));
    scratch_bytes = capacity_ * sizeof(uint64_t);
    maxima_offset_ = reserve_scratch(std::min(groups(), width_) * sizeof(T));
  }

  void run(const Memory& memory, Range range) const override {
    auto* entries = reinterpret_cast<uint64_t*>(memory.scratch());
    for (int64_t row = range.begin; row < range.end; ++row) {
      const T* x = memory.at<T>(inputs[0], row * width_);
      select(x, lower_bound(x, reinterpret_cast<T*>(memory.scratch() + maxima_offset_)), entries);
      for (int64_t rank = 0; rank < k_; ++rank) {
        const uint32_t index = index_of(entries[rank]);
        *memory.at<T>(outputs[0], row * k_ + rank) = x[index];
        store_integer(index_type_, memory.at<std::byte>(outputs[1]), row * k_ + rank, index);
      }
    }
  }

 private:
  // An entry has the key in its upper half. The lower half is the index, XORed so as to break ties.
  uint32_t index_of(uint64_t entry) const { return static_cast<uint32_t>(entry) ^ tie_mask_; }

  static constexpr int64_t kTogether = 16;
  int64_t groups() const { return round_up(k_ + k_ / 2, kTogether); }

  // A value that at least k elements reach, and seldom many more: the k-th of the maxima of some
  // groups. Those take no branches to find, unlike the candidates that they rule out.
  T lower_bound(const T* __restrict x, T* __restrict maxima) const {
    using Limits = std::numeric_limits<T>;
    constexpr T kLowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    const int64_t count = groups();
    if (width_ < 2 * count) return kLowest;
    std::fill_n(maxima, count, kLowest);
    for (int64_t first = 0; first + count <= width_; first += count) {
      for (int64_t group = 0; group < count; group += kTogether) {
        for (int64_t i = 0; i < kTogether; ++i)
          maxima[group + i] = std::max(maxima[group + i], x[first + group + i]);
      }
    }
    std::nth_element(maxima, maxima + k_ - 1, maxima + count, std::greater());
    return maxima[k_ - 1];
  }

  // Leaves the best k entries at the front, in order. None is below `least`.
  void select(const T* x, T least, uint64_t* entries) const {
    int64_t count = 0;
    const auto keep_best = [&] {
      std::nth_element(entries, entries + k_ - 1, entries + count, std::greater());
      count = k_;
    };
    for (int64_t i = 0; i < width_; ++i) {
      if (x[i] < least) [[likely]] {
        continue;
      }
      entries[count++] = uint64_t{key_of(+x[i])} << 32 | (static_cast<uint32_t>(i) ^ tie_mask_);
      if (count < capacity_) continue;
      keep_best();
      least = x[index_of(entries[k_ - 1])];
    }
    keep_best();
    std::sort(entries, entries + k_, std::greater());
  }

  int64_t width_;
  int64_t k_;
  int64_t capacity_;
  DType index_type_;
  uint32_t tie_mask_;
  size_t maxima_offset_ = 0;
};

Status check_top_k(const Graph& graph, const Node& node) {
  const DType type = graph.input_of(node, 0).type;
  if (type != DType::kFloat32 && type != DType::kInt32 && type != DType::kInt16 &&
      !is_8_bit(type)) {
    return unsupported("there is no tuned kernel for ", type);
  }
  const DType indices = graph.output_of(node, 1).type;
  if (is_8_bit(indices)) return unsupported("there is no tuned kernel for indices of ", indices);
  return {};
}

void lower_top_k(Builder& builder, const Node& node) {
  switch (builder.graph().input_of(node, 0).type) {
    case DType::kFloat32:
      return builder.add(std::make_unique<TopKLayer<float>>(builder, node));
    case DType::kInt32:
      return builder.add(std::make_unique<TopKLayer<int32_t>>(builder, node));
    case DType::kInt16:
      return builder.add(std::make_unique<TopKLayer<int16_t>>(builder, node));
    default:
      return builder.add(std::make_unique<TopKLayer<uint8_t>>(builder, node));
  }
}

// Non-max suppression, hard or soft. A box is compared with the selected ones only when it reaches
// the top of a heap. Until then its stale score, if positive, is an upper bound on the true one.
class SuppressionLayer final : public Layer {
 public:
  SuppressionLayer(const Builder& builder, const Node& node)
      : is_soft_(node.has_input(kSigma)),
        boxes_(builder.graph().input_of(node, kScores).shape.elements()),
        limit_(builder.graph().output_of(node).shape.elements()),
        index_type_(builder.graph().output_of(node).type),
        count_type_(builder.tensor(node.outputs.back()).type) {
    name = "non-max suppression";
    inputs.assign(node.inputs.begin(), node.inputs.begin() + kSigma + (is_soft_ ? 1 : 0));
    outputs = node.outputs;
    ns = static_cast<double>(10 * boxes_);
    checks_data = is_soft_;
    reserve_scratch(boxes_ * sizeof(Entry));
    taken_offset_ = reserve_scratch(std::min(boxes_, limit_) * sizeof(Box));
  }

  Status check(const Memory& memory) const override {
    const double sigma = *memory.at<float>(inputs[kSigma]);
    LINNET_CHECK(sigma >= 0, "sigma ", sigma, " is negative");
    return {};
  }

  void run(const Memory& memory, Range /*range*/) const override {
    const double sigma = is_soft_ ? *memory.at<float>(inputs[kSigma]) : 0;
    Selection selection{.corners = memory.at<float>(inputs[kBoxes]),
                        .iou_threshold = *memory.at<float>(inputs[kIouThreshold]),
                        .score_threshold = *memory.at<float>(inputs[kScoreThreshold]),
                        .decay = sigma > 0 ? static_cast<float>(-0.5 / sigma) : 0,
                        .taken = reinterpret_cast<Box*>(memory.scratch() + taken_offset_)};
    auto* const heap = reinterpret_cast<Entry*>(memory.scratch());
    Entry* end = heap;
    const auto* scores = memory.at<float>(inputs[kScores]);
    for (int32_t i = 0; i < boxes_; ++i) {
      if (scores[i] > selection.score_threshold) *end++ = {scores[i], i, 0};
    }
    std::make_heap(heap, end);
    while (selection.count < limit_ && end != heap) {
      if (selection.decay != 0 && heap->score <= 0) {
        end = selection.update_all(heap, end);
        if (end == heap) break;
      }
      std::pop_heap(heap, end);
      Entry& best = *--end;
      const float bound = best.score;
      if (!selection.update(best)) continue;
      if (best.score != bound) {
        std::push_heap(heap, ++end);
        continue;
      }
      store(memory, selection.count, best);
      selection.taken[selection.count++] = selection.box(best.box);
    }
    for (int64_t rank = selection.count; rank < limit_; ++rank) store(memory, rank, {});
    store_integer(count_type_, memory.at<std::byte>(outputs.back()), 0, selection.count);
  }

 private:
  enum Input : size_t { kBoxes, kScores, kLimit, kIouThreshold, kScoreThreshold, kSigma };

  struct Entry {
    float score;
    int32_t box;
    int32_t compared;  // How many of the selected boxes it has been compared with.

    bool operator<(const Entry& other) const {
      return score != other.score ? score < other.score : box > other.box;
    }
  };

  struct Selection {
    const float* corners;
    float iou_threshold;
    float score_threshold;
    float decay;
    Box* taken;
    int32_t count = 0;

    // Any two opposite corners may be given.
    Box box(int64_t index) const {
      const auto between = [](float a, float b) { return a > b ? Interval{b, a} : Interval{a, b}; };
      const float* at = corners + 4 * index;
      return {between(at[0], at[2]), between(at[1], at[3])};
    }

    // Compares an entry with the boxes selected since its last update. Returns whether it survives.
    bool update(Entry& entry) const {
      const Box own = box(entry.box);
      for (; entry.compared < count; ++entry.compared) {
        const float iou = overlap(own, taken[entry.compared]);
        if (const float power = decay * iou * iou; power != 0) entry.score *= std::exp(power);
        if (!(iou < iou_threshold && entry.score > score_threshold)) return false;
      }
      return true;
    }

    // Returns the heap's new end.
    Entry* update_all(Entry* heap, const Entry* end) const {
      Entry* kept = heap;
      for (Entry* entry = heap; entry != end; ++entry) {
        if (update(*entry)) *kept++ = *entry;
      }
      std::make_heap(heap, kept);
      return kept;
    }
  };

  void store(const Memory& memory, int64_t rank, const Entry& entry) const {
    store_integer(index_type_, memory.at<std::byte>(outputs[0]), rank, entry.box);
    if (is_soft_) *memory.at<float>(outputs[1], rank) = entry.score;
  }

  bool is_soft_;
  int64_t boxes_;
  int64_t limit_;
  DType index_type_;
  DType count_type_;
  size_t taken_offset_;
};

Status check_suppression(const Graph& graph, const Node& node) {
  for (const auto* side : {&node.inputs, &node.outputs}) {
    for (const TensorId id : *side) {
      const DType type = id != kNoTensor ? graph.tensors[id].type : DType::kFloat32;
      if (type != DType::kFloat32 && type != DType::kInt32 && type != DType::kInt64) {
        return unsupported("there is no tuned kernel for ", type);
      }
    }
  }
  if (node.outputs.size() > 1 && is_float(graph.output_of(node, 1).type) != node.has_input(5)) {
    return unsupported("there is no tuned kernel for an output of ", graph.output_of(node, 1).type);
  }
  return {};
}

void lower_suppression(Builder& builder, const Node& node) {
  builder.add(std::make_unique<SuppressionLayer>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kNonMaxSuppression, check_suppression, lower_suppression},
    {Op::kTopKV2, check_top_k, lower_top_k},
};

}  // namespace

std::span<const Lowering> ranking_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
