// SPDX-License-Identifier: Apache-2.0

#include <limits>
#include <numeric>

#include "backends/reference/addressing.h"
#include "backends/reference/arithmetic.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/ops/axes.h"

namespace linnet::reference {
namespace {

using Kind = SegmentReduce::Kind;
// Holds any sum of int64 elements, whose mean is then exact.
__extension__ using Wide = __int128;

// An accumulator. Only one of `real` and `integer` is in use.
struct Total {
  double real = 0;
  Wide integer = 0;
  int64_t count = 0;
};

// Combines elements of x into elements of y.
class Reducer {
 public:
  Reducer(Kind kind, const View& x, const View& y)
      : kind_(kind),
        x_(x),
        y_(y),
        fixed_point_(kind == Kind::kSum && is_fixed_point(x) && is_fixed_point(y)),
        reals_(!fixed_point_ && (holds_reals(x) || holds_reals(y))) {}

  void include(Total& total, int64_t index) const {
    const bool first = total.count++ == 0;
    if (reals_) {
      total.real = first ? x_.real(index) : combine(total.real, x_.real(index));
    } else {
      const int64_t value = fixed_point_ ? centred(x_, index) : x_.integer(index);
      total.integer = first ? value : combine(total.integer, value);
    }
  }

  void store(const Total& total, int64_t index) const {
    if (total.count == 0) return y_.set_real(index, identity());
    if (reals_) return y_.set_real(index, total.real);
    if (!fixed_point_) return y_.set_integer(index, static_cast<int64_t>(total.integer));
    store_rescaled(total, index, conversion_rescaling(x_.tensor(), y_.tensor()));
  }

  void store_mean(const Total& total, int64_t index) const {
    if (total.count == 0) return y_.set_real(index, NAN);
    if (reals_) return y_.set_real(index, total.real / static_cast<double>(total.count));
    if (!fixed_point_)
      return y_.set_integer(index, static_cast<int64_t>(total.integer / total.count));
    store_rescaled(total, index, mean_rescaling(x_.tensor(), y_.tensor(), total.count));
  }

 private:
  double combine(double a, double b) const {
    if (kind_ == Kind::kSum) return a + b;
    if (kind_ == Kind::kProduct) return a * b;
    return kind_ == Kind::kMax ? std::fmax(a, b) : std::fmin(a, b);
  }

  Wide combine(Wide a, int64_t b) const {
    if (kind_ == Kind::kSum) return a + b;
    if (kind_ == Kind::kProduct) return wrapping_product(static_cast<int64_t>(a), b);
    return kind_ == Kind::kMax ? std::max<Wide>(a, b) : std::min<Wide>(a, b);
  }

  // The result for no elements. Integers saturate to the ends of their range.
  double identity() const {
    if (kind_ == Kind::kSum) return 0;
    if (kind_ == Kind::kProduct) return 1;
    if (y_.type() == DType::kBool) return kind_ == Kind::kMax ? 0 : 1;
    const double largest = y_.type() == DType::kFloat32 ? std::numeric_limits<float>::max()
                                                        : std::numeric_limits<double>::max();
    return kind_ == Kind::kMax ? -largest : largest;
  }

  void store_rescaled(const Total& total, int64_t index, Multiplier multiplier) const {
    set_centred(y_, index, rescale(static_cast<int64_t>(total.integer), multiplier),
                range_of(y_.type()));
  }

  Kind kind_;
  View x_;
  View y_;
  bool fixed_point_;
  bool reals_;
};

Kind kind_of(Op op) {
  if (op == Op::kReduceMax || op == Op::kReduceAny) return Kind::kMax;
  if (op == Op::kReduceMin || op == Op::kReduceAll) return Kind::kMin;
  return op == Op::kReduceProd ? Kind::kProduct : Kind::kSum;
}

Status reduce(Call& call) {
  const View x = call.input(0);
  const View y = call.output();
  LINNET_ASSIGN(const AxisSet axes, axes_of(call.graph(), call.node()));
  Shape kept = x.shape();
  for (int axis = 0; axis < kept.rank(); ++axis) {
    if (axes.contains(axis)) kept[axis] = 1;
  }
  const Addressing in_y = Addressing::broadcast(kept, kept.rank());
  const Reducer reducer(kind_of(call.op()), x, y);
  const std::span<Total> totals = call.scratch<Total>(y.size());
  for_each_position(
      x.shape(), [&](int64_t i, const Coordinates& at) { reducer.include(totals[in_y(at)], i); });
  for (int64_t k = 0; k < std::ssize(totals); ++k) {
    call.op() == Op::kMean ? reducer.store_mean(totals[k], k) : reducer.store(totals[k], k);
  }
  return {};
}

Status segment_reduce(Call& call) {
  const View x = call.input(0);
  const View ids = call.input(1);
  const View y = call.output();
  const int64_t width = y.shape().product(1, y.shape().rank());
  const Reducer reducer(call.get<SegmentReduce>().kind, x, y);
  const std::span<Total> totals = call.scratch<Total>(y.size());
  const int64_t size = x.size();
  for (int64_t i = 0; i < size; ++i) {
    const int64_t segment = ids.integer(i / width);
    if (segment >= 0) reducer.include(totals[segment * width + i % width], i);
  }
  for (int64_t k = 0; k < std::ssize(totals); ++k) reducer.store(totals[k], k);
  return {};
}

Status cumsum(Call& call) {
  const auto& options = call.get<Cumsum>();
  const AxisSplit split(call.input(0).shape(), options.axis);
  const Reducer reducer(Kind::kSum, call.input(0), call.output());
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    Total total;
    for (int64_t step = 0; step < split.length; ++step) {
      const int64_t along = options.reverse ? split.length - 1 - step : step;
      const int64_t index = split.index(line / split.inner, along, line % split.inner);
      if (options.exclusive) reducer.store(total, index);
      reducer.include(total, index);
      if (!options.exclusive) reducer.store(total, index);
    }
  }
  return {};
}

// ARGMAX and ARGMIN. The first of equal elements wins. A NaN counts as -inf for ARGMAX, and +inf
// for ARGMIN.
Status arg_extreme(Call& call) {
  const View x = call.input(0);
  const AxisSplit split(x.shape(), call.get<ArgReduction>().axis);
  const auto real = [&](int64_t i) {
    if (!std::isnan(x.real(i))) return x.real(i);
    return call.op() == Op::kArgMax ? -HUGE_VAL : HUGE_VAL;
  };
  const auto exceeds = [&](int64_t i, int64_t j) {
    return is_float(x.type()) ? real(i) > real(j) : x.integer(i) > x.integer(j);
  };
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    const auto index = [&](int64_t along) {
      return split.index(line / split.inner, along, line % split.inner);
    };
    int64_t best = 0;
    for (int64_t along = 1; along < split.length; ++along) {
      const bool better = call.op() == Op::kArgMax ? exceeds(index(along), index(best))
                                                   : exceeds(index(best), index(along));
      if (better) best = along;
    }
    call.output().set_integer(line, best);
  }
  return {};
}

// Ties are broken by index, as TopK::later_first says.
Status top_k(Call& call) {
  const View x = call.input(0);
  const View values = call.output(0);
  const View indices = call.output(1);
  const int64_t width = x.shape().back();
  const int64_t k = values.shape().back();
  const bool later_first = call.get<TopK>().later_first;
  const std::span<int64_t> order = call.scratch<int64_t>(width);
  for (int64_t row = 0; row < x.size() / width; ++row) {
    std::iota(order.begin(), order.end(), row * width);
    std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int64_t i, int64_t j) {
      const bool wins_ties = later_first ? i > j : i < j;
      return wins_ties ? !is_below(x, i, j) : is_below(x, j, i);
    });
    for (int64_t rank = 0; rank < k; ++rank) {
      copy_elements(x, order[rank], values, row * k + rank);
      indices.set_integer(row * k + rank, order[rank] - row * width);
    }
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kArgMax, arg_extreme},
    {Op::kArgMin, arg_extreme},
    {Op::kCumsum, cumsum},
    {Op::kMean, reduce},
    {Op::kReduceAll, reduce},
    {Op::kReduceAny, reduce},
    {Op::kReduceMax, reduce},
    {Op::kReduceMin, reduce},
    {Op::kReduceProd, reduce},
    {Op::kReduceSum, reduce},
    {Op::kSegmentReduce, segment_reduce},
    {Op::kTopKV2, top_k},
};

}  // namespace

std::span<const Kernel> reduction_kernels() { return kKernels; }

}  // namespace linnet::reference
