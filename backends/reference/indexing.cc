// SPDX-License-Identifier: Apache-2.0

#include <farmhash.h>

#include <bit>

#include "backends/reference/addressing.h"
#include "backends/reference/arithmetic.h"

namespace linnet::reference {
namespace {

Result<int64_t> checked_index(const View& indices, int64_t which, int64_t size) {
  const int64_t index = indices.integer(which);
  LINNET_CHECK(index >= 0 && index < size, "index ", index, " is outside an axis of size ", size);
  return index;
}

// The first element of the slice of `shape` that a row of `depth` indices addresses.
Result<int64_t> slice_start(const Shape& shape, const View& indices, int64_t row, int depth) {
  int64_t slice = 0;
  for (int axis = 0; axis < depth; ++axis) {
    LINNET_ASSIGN(const int64_t index, checked_index(indices, row * depth + axis, shape[axis]));
    slice = slice * shape[axis] + index;
  }
  return slice * shape.product(depth, shape.rank());
}

Status gather(Call& call) {
  const View x = call.input(0);
  const View indices = call.input(1);
  const View y = call.output();
  const auto& options = call.get<Gather>();
  const AxisSplit split(x.shape(), options.axis);
  const int64_t outer_per_batch = x.shape().product(options.batch_dims, options.axis);
  const int64_t picks = indices.shape().product(options.batch_dims, indices.shape().rank());
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t pick = 0; pick < picks; ++pick) {
      const int64_t which = outer / outer_per_batch * picks + pick;
      LINNET_ASSIGN(const int64_t index, checked_index(indices, which, split.length));
      copy_elements(x, split.index(outer, index), y, (outer * picks + pick) * split.inner,
                    split.inner);
    }
  }
  return {};
}

Status gather_nd(Call& call) {
  const View x = call.input(0);
  const View indices = call.input(1);
  const View y = call.output();
  const int depth = indices.shape().back();
  const int64_t width = x.shape().product(depth, x.shape().rank());
  for (int64_t row = 0; row < y.size() / width; ++row) {
    LINNET_ASSIGN(const int64_t first, slice_start(x.shape(), indices, row, depth));
    copy_elements(x, first, y, row * width, width);
  }
  return {};
}

// Updates of the same place add up.
Status scatter_nd(Call& call) {
  const View indices = call.input(0);
  const View updates = call.input(1);
  const View y = call.output();
  const int depth = indices.shape().back();
  const int64_t width = y.shape().product(depth, y.shape().rank());
  fill_with_zeros(y);
  for (int64_t row = 0; row < updates.size() / width; ++row) {
    LINNET_ASSIGN(const int64_t first, slice_start(y.shape(), indices, row, depth));
    for (int64_t i = 0; i < width; ++i) {
      const int64_t from = row * width + i;
      if (holds_reals(y)) {
        y.set_real(first + i, y.real(first + i) + updates.real(from));
      } else {
        y.set_integer(first + i, wrapping_sum(y.integer(first + i), updates.integer(from)));
      }
    }
  }
  return {};
}

Status sparse_to_dense(Call& call) {
  const View indices = call.input(0);
  const View values = call.input(2);
  const View y = call.output();
  const int depth = y.shape().rank();
  fill(y, call.input(3));
  for (int64_t row = 0; row < indices.size() / depth; ++row) {
    LINNET_ASSIGN(const int64_t place, slice_start(y.shape(), indices, row, depth));
    copy_elements(values, values.shape().rank() == 0 ? 0 : row, y, place);
  }
  return {};
}

Status reverse_sequence(Call& call) {
  const View x = call.input(0);
  const View lengths = call.input(1);
  const View y = call.output();
  const auto& axes = call.get<ReverseSequence>();
  for (int64_t batch = 0; batch < lengths.size(); ++batch) {
    const int64_t length = lengths.integer(batch);
    LINNET_CHECK(length >= 0 && length <= x.shape()[axes.sequence_axis], "length ", length,
                 " does not fit shape ", x.shape());
  }
  const Addressing in_x = Addressing::dense(x.shape());
  for_each_position(y.shape(), [&](int64_t index, Coordinates at) {
    const int64_t length = lengths.integer(at[axes.batch_axis]);
    int64_t& step = at[axes.sequence_axis];
    if (step < length) step = length - 1 - step;
    copy_elements(x, in_x(at), y, index);
  });
  return {};
}

// An index that is out of range leaves all of its elements at the off value.
Status one_hot(Call& call) {
  const View indices = call.input(0);
  const View y = call.output();
  const AxisSplit split(y.shape(), call.get<Axis>().axis);
  fill(y, call.input(3));
  for (int64_t i = 0; i < split.outer * split.inner; ++i) {
    const int64_t hot = indices.integer(i);
    if (hot < 0 || hot >= split.length) continue;
    copy_elements(call.input(2), 0, y, split.index(i / split.inner, hot, i % split.inner));
  }
  return {};
}

Status set_diagonal(const View& diagonal, const View& y) {
  const int64_t length = diagonal.shape().back();
  const AxisSplit matrices(y.shape(), y.shape().rank() - 2);
  for (int64_t i = 0; i < matrices.outer * length; ++i) {
    copy_elements(diagonal, i, y, matrices.index(i / length, i % length, i % length));
  }
  return {};
}

Status matrix_diag(Call& call) {
  fill_with_zeros(call.output());
  return set_diagonal(call.input(0), call.output());
}

Status matrix_set_diag(Call& call) {
  copy_elements(call.input(0), 0, call.output(), 0, call.output().size());
  return set_diagonal(call.input(1), call.output());
}

// A hash key for UNIQUE. Equal values have equal keys, and so have all NaNs.
uint64_t key_of(const View& x, int64_t index) {
  if (!is_float(x.type())) return x.integer(index);
  const double value = x.real(index);
  return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
}

// The values come in the order of their first appearance.
Status unique(Call& call) {
  const View x = call.input(0);
  const View values = call.output(0);
  const View indices = call.output(1);
  const int64_t size = x.size();
  // A hash table with linear probing. An entry is a value's place plus one.
  const std::span<int32_t> table = call.scratch<int32_t>(std::bit_ceil<uint64_t>(2 * size + 1));
  int32_t count = 0;
  for (int64_t i = 0; i < size; ++i) {
    const uint64_t key = key_of(x, i);
    uint64_t slot = util::Fingerprint(key) & (table.size() - 1);
    while (table[slot] != 0 && key_of(values, table[slot] - 1) != key)
      slot = (slot + 1) & (table.size() - 1);
    if (table[slot] == 0) {
      copy_elements(x, i, values, count);
      table[slot] = ++count;
    }
    indices.set_integer(i, table[slot] - 1);
  }
  call.shrink_output(0, {count});
  call.shrink_output(1, x.shape());
  return {};
}

// Lists the elements of [first, end) that are not zero, without branches that data would
// mispredict.
int list_nonzero(const View& condition, uint32_t first, uint32_t end, uint32_t* indices) {
  int found = 0;
  const auto include = [&](uint32_t index, bool is_set) {
    indices[found] = index;
    found += is_set ? 1 : 0;
  };
  constexpr uint32_t kWord = sizeof(uint64_t);
  const auto* truths = condition.as<uint8_t>();
  for (; condition.type() == DType::kBool && first + kWord <= end; first += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, truths + first, kWord);
    for (uint32_t i = 0; word != 0 && i < kWord; ++i) include(first + i, truths[first + i] != 0);
  }
  for (; first < end; ++first) include(first, condition.real(first) != 0);
  return found;
}

Status where(Call& call) {
  constexpr uint32_t kChunk = 1024;
  const View condition = call.input(0);
  const View y = call.output();
  const Shape shape = condition.shape();
  const int rank = shape.rank();
  const auto size = static_cast<uint32_t>(condition.size());
  const auto width = static_cast<uint32_t>(shape.back());
  Coordinates at{};
  uint32_t row_start = 0;
  int32_t count = 0;
  for (uint32_t first = 0; first < size; first += kChunk) {
    uint32_t indices[kChunk];
    for (const uint32_t index : std::span(
             indices, list_nonzero(condition, first, std::min(first + kChunk, size), indices))) {
      if (index - row_start >= width) {
        uint32_t row = index / width;
        row_start = row * width;
        for (int axis = rank - 2; axis >= 0; row /= shape[axis--]) at[axis] = row % shape[axis];
      }
      const int64_t place = int64_t{count++} * rank;
      for (int axis = 0; axis + 1 < rank; ++axis) y.set_integer(place + axis, at[axis]);
      if (rank > 0) y.set_integer(place + rank - 1, index - row_start);
    }
  }
  call.shrink_output(0, {count, rank});
  return {};
}

Status fill_with_value(Call& call) {
  fill(call.output(), call.input(1));
  return {};
}

// Each element is the one before plus the step, so rounding adds up as it does in TFLite.
Status range(Call& call) {
  const View step = call.input(2);
  const View y = call.output();
  copy_elements(call.input(0), 0, y, 0);
  const int64_t size = y.size();
  for (int64_t i = 1; i < size; ++i) {
    if (is_float(y.type())) {
      y.set_real(i, y.real(i - 1) + step.real(0));
    } else {
      y.set_integer(i, wrapping_sum(y.integer(i - 1), step.integer(0)));
    }
  }
  return {};
}

Status rank(Call& call) {
  call.output().set_integer(0, call.input(0).shape().rank());
  return {};
}

Status shape(Call& call) {
  const Shape& input = call.input(0).shape();
  for (int axis = 0; axis < input.rank(); ++axis) call.output().set_integer(axis, input[axis]);
  return {};
}

Status broadcast_args(Call& call) {
  const View y = call.output();
  for (int64_t axis = 0; axis < y.size(); ++axis) {
    const auto size_in = [&](const View& list) {
      const int64_t index = axis - (y.size() - list.size());
      return index < 0 ? 1 : list.integer(index);
    };
    const int64_t a = size_in(call.input(0));
    const int64_t b = size_in(call.input(1));
    LINNET_CHECK(a == b || a == 1 || b == 1, "dimensions ", a, " and ", b, " do not broadcast");
    y.set_integer(axis, a == 1 ? b : a);
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kBroadcastArgs, broadcast_args},
    {Op::kFill, fill_with_value},
    {Op::kGather, gather},
    {Op::kGatherNd, gather_nd},
    {Op::kMatrixDiag, matrix_diag},
    {Op::kMatrixSetDiag, matrix_set_diag},
    {Op::kOneHot, one_hot},
    {Op::kRange, range},
    {Op::kRank, rank},
    {Op::kReverseSequence, reverse_sequence},
    {Op::kScatterNd, scatter_nd},
    {Op::kShape, shape},
    {Op::kSparseToDense, sparse_to_dense},
    {Op::kUnique, unique},
    {Op::kWhere, where},
};

}  // namespace

std::span<const Kernel> indexing_kernels() { return kKernels; }

}  // namespace linnet::reference
