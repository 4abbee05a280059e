// SPDX-License-Identifier: Apache-2.0

// The operations of random graphs that move elements.

#include <numeric>

#include "backends/tests/random_model.h"

namespace linnet {
namespace {

int any_axis(RandomModel& m, TensorId x) { return m.between(0, m.shape(x).rank() - 1); }

template <typename Make>
TensorId per_axis(RandomModel& m, TensorId x, Make make) {
  std::vector<int32_t> values;
  for (const int32_t size : m.shape(x)) values.push_back(make(size));
  return m.integers(values);
}

TensorId pairs(RandomModel& m, const std::vector<int32_t>& values) {
  const Shape shape{static_cast<int32_t>(values.size() / 2), 2};
  return m.add(constant_tensor(DType::kInt32, shape, values.data()));
}

TensorId values_like(RandomModel& m, TensorId x, const Shape& shape) {
  Tensor form = m.like(x);
  form.shape = shape;
  return m.operand(m.noise(form, -1, 1), 30);
}

void transpose(RandomModel& m, TensorId x) {
  std::vector<int32_t> order(m.shape(x).rank());
  std::iota(order.begin(), order.end(), 0);
  for (int i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[m.between(0, i)]);
  if (order.size() == 4 && m.chance(50)) {
    order = m.chance(50) ? std::vector{0, 3, 1, 2} : std::vector{0, 2, 3, 1};
  }
  m.move(Op::kTranspose, {x, m.integers(order)});
}

// Mostly to an image, since most operations need one.
void reshape(RandomModel& m, TensorId x) {
  std::vector<int32_t> sizes(m.pick({2, 3, 4, 4, 4, 4, 4, 5}), 1);
  const int last = static_cast<int>(sizes.size()) - 1;
  auto left = static_cast<int32_t>(m.shape(x).elements());
  if (m.chance(50)) left /= sizes[last] = m.shape(x).back();
  for (int32_t factor = 2; left > 1; ++factor) {
    for (; left % factor == 0; left /= factor) sizes[m.between(m.chance(90), last)] *= factor;
  }
  m.move(Op::kReshape, {x, m.integers(sizes)});
}

void change_rank(RandomModel& m, TensorId x) {
  const int rank = m.shape(x).rank();
  const int axis = any_axis(m, x);
  rank < 4 ? m.move(Op::kExpandDims, {x}, Axis{axis})
           : m.move(Op::kSqueeze, {x, m.integers({axis})});
}

void slice(RandomModel& m, TensorId x) {
  const TensorId begin = per_axis(m, x, [&](int size) { return m.pick({0, 0, size / 3}); });
  if (m.chance(40)) {
    const auto length = [&](int size) { return m.pick({-1, -1, (size + 1) / 2}); };
    m.move(Op::kSlice, {x, begin, per_axis(m, x, length)});
    return;
  }
  const TensorId steps = per_axis(m, x, [&](int) { return m.pick({1, 1, 1, 1, 1, 2, 2, -1}); });
  m.move(Op::kStridedSlice, {x, begin, begin, steps},
         StridedSlice{.begin_mask = m.between(0, 31), .end_mask = 31});
}

void pad(RandomModel& m, TensorId x) {
  std::vector<int32_t> amounts(2 * m.shape(x).rank());
  for (size_t i = m.chance(80) ? 2 : 0; i < amounts.size(); ++i) amounts[i] = m.pick({0, 0, 1, 2});
  std::vector<TensorId> operands = {x, pairs(m, amounts)};
  const Op op = m.pick({Op::kPad, Op::kPadV2, Op::kMirrorPad});
  if (op == Op::kPadV2) operands.push_back(values_like(m, x, {1}));
  m.move(op, operands, MirrorPad{m.chance(50)});
}

void join(RandomModel& m, TensorId x) {
  const Shape shape = m.shape(x);
  const int axis = m.chance(40) ? shape.rank() - 1 : any_axis(m, x);
  const bool packs = shape.rank() < 5 && m.chance(shape.rank() < 4 ? 50 : 5);
  const auto fits = [&](Shape other) {
    if (!packs && other.rank() == shape.rank()) other[axis] = shape[axis];
    return other == shape;
  };
  std::vector<TensorId> parts = {x};
  for (int count = m.pick({1, 1, 2, 3}); count > 0; --count) {
    Shape own = shape;
    if (!packs) own[axis] = m.between(1, 6);
    const TensorId earlier = m.partner(x, fits);
    const TensorId part = earlier != kNoTensor ? earlier : values_like(m, x, own);
    parts.insert(m.chance(50) ? parts.begin() : parts.end(), part);
  }
  const Op op = packs ? Op::kPack : Op::kConcatenation;
  const auto is_like_x = [&](TensorId id) { return same_encoding(m.like(id), m.like(x)); };
  std::all_of(parts.begin(), parts.end(), is_like_x) ? m.move(op, parts, Axis{axis})
                                                     : m.compute(op, parts, Axis{axis});
}

void split(RandomModel& m, TensorId x) {
  const int axis = any_axis(m, x);
  const int32_t size = m.shape(x)[axis];
  require(size > 1);
  if (size <= 3 && m.chance(50)) {
    m.move(Op::kUnpack, {x}, Axis{axis}, size);
  } else {
    m.move(Op::kSplit, {x, m.integers({m.between(1, size - 1), -1})}, Axis{axis}, 2);
  }
}

void repeat(RandomModel& m, TensorId x) {
  const auto times = [&](int) { return m.pick({1, 1, 2, 3}); };
  const auto wider = [&](int size) { return size == 1 ? m.between(1, 7) : size; };
  m.chance(50) ? m.move(Op::kTile, {x, per_axis(m, x, times)})
               : m.move(Op::kBroadcastTo, {x, per_axis(m, x, wider)});
}

void reorder(RandomModel& m, TensorId x) {
  const int axis = any_axis(m, x);
  m.chance(30) ? m.move(Op::kReverse, {x, m.integers({axis})})
               : m.move(Op::kChannelShuffle, {x}, ChannelShuffle{m.between(2, 4), axis});
}

void move_blocks(RandomModel& m, TensorId x) {
  const Shape shape = m.shape(x);
  require(shape.rank() == 4);
  const int size = m.pick({2, 2, 3});
  if (m.chance(80)) {
    m.move(m.pick({Op::kDepthToSpace, Op::kSpaceToDepth}), {x}, BlockSize{size});
    return;
  }
  const TensorId block = m.integers({size, size});
  const TensorId margins =
      pairs(m, {1, size - (shape[1] + 1) % size, 0, (size - shape[2] % size) % size});
  const TensorId batched = m.move(Op::kSpaceToBatchNd, {x, block, margins});
  m.move(Op::kBatchToSpaceNd, {m.compute(Op::kTanh, {batched}), block, margins});
}

void gather(RandomModel& m, TensorId x) {
  const Op op = m.pick({Op::kGather, Op::kGather, Op::kGatherNd, Op::kEmbeddingLookup});
  const int axis = op == Op::kGather ? any_axis(m, x) : 0;
  const int32_t size = m.shape(x)[axis];
  Shape list{m.between(1, size + 2)};
  if (op == Op::kGatherNd) list.push_back(1);
  const TensorId indices =
      m.operand(m.noise({DType::kInt32, list}, 0, static_cast<float>(size) - 0.01F), 60);
  op == Op::kEmbeddingLookup ? m.move(op, {indices, x}, {}, 1, 1)
                             : m.move(op, {x, indices}, Gather{axis});
}

constexpr Recipe kRecipes[] = {
    {15, transpose}, {15, reshape}, {8, change_rank}, {10, slice},       {10, pad},   {18, join},
    {8, split},      {6, repeat},   {6, reorder},     {15, move_blocks}, {6, gather},
};

}  // namespace

std::span<const Recipe> layout_recipes() { return kRecipes; }

}  // namespace linnet
