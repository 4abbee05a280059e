// SPDX-License-Identifier: Apache-2.0

// GATHER_SLICES, SCATTER and REDUCE_WINDOW.
#include <cmath>
#include <limits>

#include "runtime/arithmetic/portable_kernel.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/window_attributes.h"

namespace linnet {
namespace {

// A Combiner for one element type. Integers wrap around, since this file is compiled with -fwrapv.
// NaNs propagate.
template <typename Element, Combiner kCombiner>
struct TypedCombiner {
  using T = Element;

  static T apply(T a, T b) {
    if constexpr (kCombiner == Combiner::kAdd) return a + b;
    if constexpr (kCombiner == Combiner::kMultiply) return a * b;
    const T chosen = (kCombiner == Combiner::kMax ? a > b : a < b) ? a : b;
    return std::isnan(a) ? a : chosen;
  }

  static constexpr T identity() {
    using Limits = std::numeric_limits<T>;
    if (kCombiner == Combiner::kAdd || kCombiner == Combiner::kMultiply)
      return kCombiner == Combiner::kAdd ? 0 : 1;
    if (kCombiner == Combiner::kMin)
      return Limits::has_infinity ? Limits::infinity() : Limits::max();
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }

  static void accumulate(T* __restrict y, const T* __restrict x, int64_t count) {
    for (int64_t i = 0; i < count; ++i) y[i] = apply(y[i], x[i]);
  }
};

// Calls `visit` with the TypedCombiner for this type and combiner.
template <typename Visit>
void with_combiner(DType type, Combiner combiner, const Visit& visit) {
  const auto with_type = [&]<typename T>(T) {
    if (combiner == Combiner::kAdd) return visit(TypedCombiner<T, Combiner::kAdd>());
    if (combiner == Combiner::kMultiply) return visit(TypedCombiner<T, Combiner::kMultiply>());
    if (combiner == Combiner::kMax) return visit(TypedCombiner<T, Combiner::kMax>());
    visit(TypedCombiner<T, Combiner::kMin>());
  };
  if (type == DType::kFloat32) return with_type(float{});
  if (type == DType::kFloat64) return with_type(double{});
  if (type == DType::kInt32) return with_type(int32_t{});
  type == DType::kInt64 ? with_type(int64_t{}) : with_type(uint64_t{});
}

int64_t count_windows(const PortableCall& call) {
  const Shape& starts = call.input(1).shape();
  return starts.product(0, starts.rank() - 1);
}

// Enumerates the contiguous runs of elements that correspond between x and the stacked windows.
class WindowWalk {
 public:
  WindowWalk(const PortableCall& call, const Shape& windows, bool clamps)
      : starts_(call.input(1)), clamps_(clamps) {
    const auto& slices = call.node.get<Slices>();
    const Shape& x = call.input(0).shape();
    const std::span indexed(slices.indexed_axes, slices.depth);
    depth_ = slices.depth;
    int64_t x_stride = 1;
    int window_axis = windows.rank();
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      const int64_t size = slices.drops(axis) ? 1 : windows[--window_axis];
      const auto index = std::find(indexed.begin(), indexed.end(), axis) - indexed.begin();
      if (rank_ == 0 && index == depth_ && size == x[axis]) {
        unit_ *= size;
      } else {
        axes_[rank_++] = {x[axis], size, x_stride, window_elements_, index};
      }
      x_stride *= x[axis];
      window_elements_ *= size;
    }
  }

  // Calls visit(offset in x, offset in the windows, count).
  template <typename Visit>
  void run(int64_t first, int64_t last, const Visit& visit) const {
    for (int64_t window = first; window < last; ++window) {
      std::array<int64_t, kMaxRank> counts;
      int64_t in_x = 0;
      int64_t in_windows = window * window_elements_;
      int64_t elements = unit_;
      for (int i = 0; i < rank_; ++i) {
        const Axis& axis = axes_[i];
        const int64_t start = start_of(window, axis);
        const int64_t skipped = std::max<int64_t>(-start, 0);
        counts[i] = std::min(axis.size, axis.length - start) - skipped;
        elements *= counts[i];
        in_x += (start + skipped) * axis.x_stride;
        in_windows += skipped * axis.window_stride;
      }
      if (elements == 0) continue;
      const int64_t run = rank_ > 0 ? counts[0] * unit_ : unit_;
      if (run == elements) {
        visit(in_x, in_windows, run);
      } else {
        walk(rank_ - 1, counts, in_x, in_windows, visit);
      }
    }
  }

 private:
  struct Axis {
    int64_t length;
    int64_t size;  // Of a window.
    int64_t x_stride;
    int64_t window_stride;
    int64_t index;  // Which of a window's start indices applies, or `depth_` if none does.
  };

  int64_t start_of(int64_t window, const Axis& axis) const {
    if (axis.index == depth_) return 0;
    const int64_t at = window * depth_ + axis.index;
    const int64_t start =
        starts_.type() == DType::kInt32 ? starts_.as<int32_t>()[at] : starts_.as<int64_t>()[at];
    return clamps_ ? std::clamp<int64_t>(start, 0, axis.length - axis.size)
                   : std::clamp(start, -axis.size, axis.length);
  }

  template <typename Visit>
  void walk(int i, const std::array<int64_t, kMaxRank>& counts, int64_t in_x, int64_t in_windows,
            const Visit& visit) const {
    if (i == 0) return visit(in_x, in_windows, counts[0] * unit_);
    for (int64_t step = 0; step < counts[i]; ++step) {
      walk(i - 1, counts, in_x + step * axes_[i].x_stride,
           in_windows + step * axes_[i].window_stride, visit);
    }
  }

  const PortableCall::Operand& starts_;
  bool clamps_;
  int64_t depth_ = 0;
  // The last axes, which every window covers whole, count as one element of this size.
  int64_t unit_ = 1;
  int64_t window_elements_ = 1;
  int rank_ = 0;
  std::array<Axis, kMaxRank> axes_{};  // The remaining axes, innermost first.
};

void gather_slices(const PortableCall& call, int64_t first, int64_t last) {
  const size_t bytes = element_size(call.output().type());
  const auto* x = call.input(0).as<const std::byte>();
  auto* y = call.output().as<std::byte>();
  WindowWalk(call, call.output().shape(), true)
      .run(first, last, [&](int64_t from, int64_t to, int64_t count) {
        std::memcpy(y + to * bytes, x + from * bytes, count * bytes);
      });
}

// Updates of the same element apply in order.
void scatter(const PortableCall& call, int64_t /*first*/, int64_t /*last*/) {
  const PortableCall::Operand& updates = call.input(2);
  const PortableCall::Operand& y = call.output();
  std::memcpy(y.data, call.input(0).data, y.tensor->bytes());
  if (updates.shape().elements() == 0) return;
  const WindowWalk walk(call, updates.shape(), false);
  const Combiner combiner = call.node.get<Slices>().combiner;
  if (combiner == Combiner::kReplace) {
    const size_t bytes = element_size(y.type());
    return walk.run(0, count_windows(call), [&](int64_t to, int64_t from, int64_t count) {
      std::memcpy(y.as<std::byte>() + to * bytes, updates.as<std::byte>() + from * bytes,
                  count * bytes);
    });
  }
  with_combiner(y.type(), combiner, [&]<typename F>(F) {
    using T = typename F::T;
    walk.run(0, count_windows(call), [&](int64_t to, int64_t from, int64_t count) {
      F::accumulate(y.as<T>() + to, updates.as<T>() + from, count);
    });
  });
}

// REDUCE_WINDOW for one index of the outer axes: x is [length, inner], and y is [positions, inner].
template <typename F>
struct Plane {
  using T = typename F::T;

  WindowReduction window;
  int64_t length;
  int64_t inner;

  int64_t start_of(int64_t position) const { return position * window.stride - window.pad_before; }
  // The taps in [first_tap, end_tap) fall inside x.
  int64_t first_tap(int64_t start) const {
    return start >= 0 ? 0 : divide_up(-start, int64_t{window.dilation});
  }
  int64_t end_tap(int64_t start) const {
    if (start + int64_t{window.size - 1} * window.dilation < length) return window.size;
    return divide_up(std::max<int64_t>(length - start, 0), int64_t{window.dilation});
  }

  void reduce_elements(const T* x, T* y, int64_t first, int64_t last) const {
    for (int64_t position = first; position < last; ++position) {
      const int64_t start = start_of(position);
      T result = F::identity();
      for (int64_t tap = first_tap(start), end = end_tap(start); tap < end; ++tap) {
        result = F::apply(result, x[start + tap * window.dilation]);
      }
      y[position] = result;
    }
  }

  // Reduces tap by tap. With a stride of 1, the same tap of neighbouring windows is one contiguous
  // run, which vectorizes.
  void reduce_runs(const T* x, T* y, int64_t first, int64_t last) const {
    std::fill(y + first * inner, y + last * inner, F::identity());
    const int64_t start = start_of(first);
    for (int64_t tap = first_tap(start_of(last - 1)), end = end_tap(start); tap < end; ++tap) {
      const int64_t from = start + tap * window.dilation;
      const int64_t skipped = std::max<int64_t>(-from, 0);
      const int64_t count = std::min(last - first, length - from) - skipped;
      F::accumulate(y + (first + skipped) * inner, x + (from + skipped) * inner, count * inner);
    }
  }
};

int64_t count_positions(const PortableCall& call) {
  return call.output().shape().product(0, call.node.get<WindowReduction>().axis + 1);
}

void reduce_window(const PortableCall& call, int64_t first, int64_t last) {
  constexpr int64_t kShortestRun = 8;
  constexpr int64_t kCachedElements = 2048;
  const auto& window = call.node.get<WindowReduction>();
  const Shape& shape = call.input(0).shape();
  const int64_t positions = call.output().shape()[window.axis];
  const int64_t inner = shape.product(window.axis + 1, shape.rank());
  const bool has_runs = inner > 1 || (window.stride == 1 && positions >= kShortestRun);
  const int64_t together = window.stride == 1 ? divide_up(kCachedElements, inner) : 1;
  with_combiner(call.output().type(), window.combiner, [&]<typename F>(F) {
    using T = typename F::T;
    const Plane<F> plane{window, shape[window.axis], inner};
    for (int64_t outer = first / positions; outer * positions < last; ++outer) {
      const T* x = call.input(0).as<T>() + outer * plane.length * inner;
      T* y = call.output().as<T>() + outer * positions * inner;
      int64_t from = std::max<int64_t>(first - outer * positions, 0);
      const int64_t to = std::min(last - outer * positions, positions);
      if (!has_runs) plane.reduce_elements(x, y, from, to);
      for (; has_runs && from < to; from += together) {
        plane.reduce_runs(x, y, from, std::min(from + together, to));
      }
    }
  });
}

constexpr PortableKernel kKernels[] = {
    {Op::kGatherSlices, gather_slices, count_windows},
    {Op::kReduceWindow, reduce_window, count_positions},
    {Op::kScatter, scatter},
};

}  // namespace

std::span<const PortableKernel> window_kernels() { return kKernels; }

}  // namespace linnet
