// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "backends/cpu/kernels/map.h"
#include "backends/cpu/layer.h"

namespace linnet::cpu {

// Maps the elements of a broadcast tensor to those of its operand, and expands ranges of them.
class Broadcast {
 public:
  Broadcast(const Shape& operand, const Shape& shape, int element_bytes)
      : element_bytes_(element_bytes) {
    int64_t stride = 1;
    int64_t covered = 1;
    for (int back = 1; back <= shape.rank(); ++back) {
      const int64_t count = shape[shape.rank() - back];
      if (count == 1) continue;
      const bool is_own = back <= operand.rank() && operand[operand.rank() - back] > 1;
      if (rank_ > 0 && (axes_[rank_ - 1].stride != 0) == is_own) {
        axes_[rank_ - 1].count *= count;
      } else {
        axes_[rank_++] = {count, is_own ? stride : 0};
      }
      covered *= count;
      if (is_own) {
        stride *= count;
        period_ = covered;
      }
    }
    if (rank_ == 1) axes_[rank_++] = {1, 0};
  }

  // The values repeat after this many elements.
  int64_t period() const { return period_; }

  // The broadcast tensor is made of runs of this many elements.
  int64_t run_length() const { return axes_[0].count; }
  // Whether a run repeats one element. If not, the run is contiguous in the operand.
  bool repeats() const { return axes_[0].stride == 0; }
  // The index in the operand for an element of the broadcast tensor.
  int64_t source_of(int64_t element) const {
    // Sizes fit 32 bits, whose division is much the faster.
    auto rest = static_cast<uint32_t>(element);
    int64_t offset = 0;
    for (const Axis& axis : std::span(axes_).first(rank_)) {
      const auto count = static_cast<uint32_t>(axis.count);
      offset += rest % count * axis.stride;
      rest /= count;
    }
    return offset;
  }

  // `element` starts a piece of `length` elements, and `length` divides a run. Returns how many
  // such pieces follow at a constant stride in the operand, and that stride.
  std::pair<int64_t, int64_t> pieces_from(int64_t element, int64_t length) const {
    const Axis& run = axes_[0];
    if (length < run.count)
      return {(run.count - element % run.count) / length, length * run.stride};
    return {axes_[1].count - element / run.count % axes_[1].count, axes_[1].stride};
  }

  // Writes a range of the broadcast tensor to `target`, and up to a vector more.
  void expand(const MapKernels& kernels, const std::byte* source, Range elements,
              std::byte* target) const {
    if (period_ == 1)
      return kernels.expand({source, 0, 1, elements.size(), true, element_bytes_}, target);
    const Axis& run = axes_[0];
    // Counting from block to block is much cheaper than dividing for each.
    std::array<int64_t, kMaxRank> index{};
    auto rest = static_cast<uint32_t>(elements.begin);
    for (int i = 0; rest != 0; rest /= static_cast<uint32_t>(axes_[i++].count))
      index[i] = rest % static_cast<uint32_t>(axes_[i].count);
    for (int64_t left = elements.size(); left > 0;) {
      int64_t offset = 0;
      for (int i = 0; i < rank_; ++i) offset += index[i] * axes_[i].stride;
      const int64_t length = std::min(run.count - index[0], left);
      int64_t count = length < run.count ? 1 : axes_[1].count - index[1];
      if (count * length > left) count = left / length;
      kernels.expand({source + offset * element_bytes_, axes_[1].stride * element_bytes_, count,
                      length, run.stride == 0, element_bytes_},
                     target);
      left -= count * length;
      target += count * length * element_bytes_;
      index[0] = 0;
      index[1] += count;
      for (int i = 1; i + 1 < rank_ && index[i] == axes_[i].count; ++i) {
        index[i] = 0;
        ++index[i + 1];
      }
    }
  }

 private:
  struct Axis {
    int64_t count;
    int64_t stride;
  };
  std::array<Axis, kMaxRank> axes_{};  // The innermost first.
  int rank_ = 0;
  int64_t period_ = 1;
  int element_bytes_;
};

}  // namespace linnet::cpu
