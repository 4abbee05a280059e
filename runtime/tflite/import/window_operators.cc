// SPDX-License-Identifier: Apache-2.0

// StableHLO's pad, gather, scatter and reduce_window, and sparse embeddings, which scatter too.
#include <cmath>
#include <numeric>

#include "runtime/graph/elements.h"
#include "runtime/ops/window_attributes.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

using List = std::span<const int64_t>;

template <size_t kRoom>
List listed(const int64_t (&room)[kRoom], int64_t count) {
  return List(room).first(std::clamp<int64_t>(count, 0, kRoom));
}

// Saturates: a value too large for an int32_t is then still refused by the shape rules.
int32_t narrowed(int64_t value) {
  return static_cast<int32_t>(std::clamp(value, -kMaxElements, kMaxElements - 1));
}

std::vector<int32_t> narrowed(List values) {
  std::vector<int32_t> result;
  for (const int64_t value : values) result.push_back(narrowed(value));
  return result;
}

Result<int> declared_rank(const Operation& op, size_t input, size_t most) {
  const size_t rank = op.declared_input(input).shape.size();
  LINNET_CHECK(rank <= most, "input ", input, " has rank ", rank);
  return static_cast<int>(rank);
}

struct Margins {
  std::vector<int32_t> dilations;
  std::vector<int32_t> edges;  // Before and after each axis.
};

// StableHLO's padding: puts `value` between the elements, then at the edges, and crops where an
// amount is negative.
TensorId spread(Operation& op, TensorId x, TensorId value, const Margins& margins) {
  const size_t rank = margins.dilations.size();
  if (std::ranges::count(margins.dilations, 1) != std::ssize(margins.dilations)) {
    x = op.compute(Op::kDilate, {x, op.ints(margins.dilations), value});
  }
  std::vector<int32_t> added, begin, end;
  StridedSlice crop;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int32_t low = margins.edges[2 * axis];
    const int32_t high = margins.edges[2 * axis + 1];
    added.insert(added.end(), {std::max(low, 0), std::max(high, 0)});
    begin.push_back(std::max(-low, 0));
    end.push_back(high);
    if (high >= 0) crop.end_mask |= 1 << axis;
  }
  const TensorId amounts =
      op.add(constant_tensor(DType::kInt32, {static_cast<int32_t>(rank), 2}, added.data()));
  x = op.compute(Op::kPadV2, {x, amounts, value});
  const std::vector<int32_t> strides(rank, 1);
  return op.compute(Op::kStridedSlice, {x, op.ints(begin), op.ints(end), op.ints(strides)}, crop);
}

Status pad(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  const auto& params = op.params<TfLiteStablehloPadParams>();
  LINNET_ASSIGN(const int rank, declared_rank(op, 0, std::size(params.interior_padding)));
  Margins margins;
  for (int axis = 0; axis < rank; ++axis) {
    margins.dilations.push_back(narrowed(params.interior_padding[axis]) + 1);
    margins.edges.push_back(narrowed(params.edge_padding_low[axis]));
    margins.edges.push_back(narrowed(params.edge_padding_high[axis]));
  }
  return op.set_output(spread(op, op.inputs[0], op.inputs[1], margins));
}

// Recognizes the function of a reduction body: a subgraph that combines two scalars.
Result<Combiner> combiner_of(const Operation& op, int subgraph) {
  LINNET_TRY(op.scope.builder().check_call(subgraph, 2, op.scope.depth()));
  const SourceSubgraph& body = op.scope.builder().source().subgraphs[subgraph];
  if (body.operators.empty() && std::ranges::equal(body.outputs, body.inputs.last(1))) {
    return Combiner::kReplace;
  }
  if (body.operators.size() == 1 && std::ranges::equal(body.operators[0].outputs, body.outputs) &&
      std::ranges::is_permutation(body.operators[0].inputs, body.inputs)) {
    const SourceOperator& only = body.operators[0];
    const auto* activation = static_cast<const TfLiteFusedActivation*>(only.params);
    const bool is_plain = only.code == kTfLiteBuiltinAdd || only.code == kTfLiteBuiltinMul
                              ? activation == nullptr || *activation == kTfLiteActNone
                              : true;
    const bool is_logic = body.tensors[body.inputs[0]].type == kTfLiteBool;
    const OperatorRow* row = find_operator(only);
    const Op kind = row != nullptr && is_plain ? row->op : Op::kCount;
    if (kind == Op::kAdd) return Combiner::kAdd;
    if (kind == Op::kMul) return Combiner::kMultiply;
    if (kind == Op::kMaximum || kind == Op::kLogicalOr) return Combiner::kMax;
    if (kind == Op::kMinimum || kind == Op::kLogicalAnd) return Combiner::kMin;
    if (is_logic && kind == Op::kBitwiseAnd) return Combiner::kMin;
    if (is_logic && only.code == kTfLiteBuiltinStablehloOr) return Combiner::kMax;
  }
  return unsupported("its subgraph is not one addition, product, maximum, minimum, AND or OR");
}

// The scatter and window kernels take only 32-bit and 64-bit types. Narrow integers wrap when they
// are cast back.
TensorId widened(Operation& op, TensorId id) {
  const DType type = op.tensor(id).type;
  if (type == DType::kUInt32) return op.cast(id, DType::kInt64);
  if (element_size(type) >= 4) return id;
  return op.cast(id, is_float(type) ? DType::kFloat32 : DType::kInt32);
}

Result<uint32_t> axis_bits(List axes) {
  uint32_t bits = 0;
  for (const int64_t axis : axes) {
    LINNET_CHECK(axis >= 0 && axis < kMaxRank && bits >> axis == 0, "its options list axis ", axis,
                 " out of range or out of order");
    bits |= uint32_t{1} << axis;
  }
  return bits;
}

Result<Slices> slices_of(List indexed_axes, List dropped_axes) {
  Slices slices;
  LINNET_ASSIGN(slices.dropped_axes, axis_bits(dropped_axes));
  for (const int64_t axis : indexed_axes) {
    LINNET_CHECK(axis >= 0 && axis < kMaxRank, "axis ", axis, " cannot be indexed");
    slices.indexed_axes[slices.depth++] = static_cast<int8_t>(axis);
  }
  return slices;
}

// The axes below `rank`, with those of `last` moved to the end.
Result<std::vector<int32_t>> order_with_last(int rank, List last) {
  LINNET_ASSIGN(const uint32_t bits, axis_bits(last));
  LINNET_CHECK(bits >> rank == 0, "its options list an axis beyond rank ", rank);
  std::vector<int32_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](int32_t axis) { return (bits >> axis & 1) == 0; });
  return order;
}

TensorId transposed(Operation& op, TensorId id, const std::vector<int32_t>& order) {
  return std::ranges::is_sorted(order) ? id : op.compute(Op::kTranspose, {id, op.ints(order)});
}

struct Starts {
  TensorId id;
  int batch_rank;
};

// The second input, with each start's indices along the last axis.
Result<Starts> starts_of(Operation& op, int64_t index_axis) {
  LINNET_ASSIGN(const int rank, declared_rank(op, 1, kMaxRank));
  TensorId id = op.inputs[1];
  const DType type = op.tensor(id).type;
  LINNET_CHECK(is_integer(type), "its indices are ", type);
  if (type != DType::kInt32 && type != DType::kInt64) id = op.cast(id, DType::kInt64);
  if (index_axis == rank) return Starts{op.compute(Op::kExpandDims, {id}, Axis{rank}), rank};
  LINNET_ASSIGN(const std::vector<int32_t> order, order_with_last(rank, {&index_axis, 1}));
  return Starts{transposed(op, id, order), rank - 1};
}

Status gather(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  const auto& params = op.params<TfLiteStablehloGatherParams>();
  LINNET_ASSIGN(const Slices slices,
                slices_of(listed(params.start_index_map, params.num_start_index_map),
                          listed(params.collapsed_slice_dims, params.num_collapsed_slice_dims)));
  LINNET_ASSIGN(const Starts starts, starts_of(op, params.index_vector_dim));
  const List window_axes = listed(params.offset_dims, params.num_offset_dims);
  const int rank = starts.batch_rank + static_cast<int>(window_axes.size());
  LINNET_ASSIGN(const std::vector<int32_t> order, order_with_last(rank, window_axes));
  std::vector<int32_t> inverse(rank);
  for (int axis = 0; axis < rank; ++axis) inverse[order[axis]] = axis;
  const TensorId sizes = op.ints(narrowed(listed(params.slice_sizes, params.num_slice_sizes)));
  return op.set_output(transposed(
      op, op.compute(Op::kGatherSlices, {op.inputs[0], starts.id, sizes}, slices), inverse));
}

Status scatter(Operation& op) {
  LINNET_TRY(op.expect(3, 3));
  const auto& params = op.params<TfLiteStablehloScatterParams>();
  LINNET_ASSIGN(Slices slices,
                slices_of(listed(params.scatter_dims_to_operand_dims,
                                 params.num_scatter_dims_to_operand_dims),
                          listed(params.inserted_window_dims, params.num_inserted_window_dims)));
  LINNET_ASSIGN(slices.combiner, combiner_of(op, params.update_computation_subgraph_index));
  LINNET_ASSIGN(const Starts starts, starts_of(op, params.index_vector_dim));
  const List window_axes = listed(params.update_window_dims, params.num_update_window_dims);
  LINNET_ASSIGN(
      const std::vector<int32_t> order,
      order_with_last(starts.batch_rank + static_cast<int>(window_axes.size()), window_axes));
  TensorId x = op.inputs[0];
  TensorId updates = transposed(op, op.inputs[2], order);
  if (slices.combiner != Combiner::kReplace) {
    x = widened(op, x);
    updates = widened(op, updates);
  }
  return op.set_output(op.compute(Op::kScatter, {x, starts.id, updates}, slices));
}

// Whether combining with this value changes nothing.
bool is_neutral(const Tensor& value, Combiner combiner) {
  if (!value.is_constant() || value.shape.elements() != 1) return false;
  const double number = load_real(Tensor{value.type}, value.data.get(), 0);
  if (combiner == Combiner::kAdd) return number == 0;
  if (combiner == Combiner::kMultiply) return number == 1;
  const bool is_max = combiner == Combiner::kMax;
  if (is_float(value.type)) return number == (is_max ? -INFINITY : INFINITY);
  // Narrow integers would not survive the cast back from a window that is all padding.
  return value.type == DType::kInt32 && number == (is_max ? INT32_MIN : INT32_MAX);
}

struct Windows {
  Combiner combiner;
  List sizes;
  List strides;
  List dilations;
};

// Reduces windows separably, one axis after another. The second input is the initial value of each
// reduction, and also the padding value.
Status reduce_windows(Operation& op, const Windows& windows, Margins margins) {
  LINNET_CHECK(windows.combiner != Combiner::kReplace, "it has no function");
  LINNET_CHECK(op.tensor(op.inputs[0]).type == op.tensor(op.inputs[1]).type,
               "its inputs differ in type");
  const bool starts_neutral = is_neutral(op.tensor(op.inputs[1]), windows.combiner);
  const TensorId start = op.compute(Op::kReshape, {widened(op, op.inputs[1]), op.ints({})});
  Margins stored = margins;
  std::ranges::fill(starts_neutral ? stored.edges : margins.edges, 0);
  TensorId x = spread(op, widened(op, op.inputs[0]), start, stored);
  for (size_t axis = 0; axis < margins.dilations.size(); ++axis) {
    const WindowReduction window{windows.combiner,
                                 static_cast<int32_t>(axis),
                                 narrowed(windows.sizes[axis]),
                                 narrowed(windows.strides[axis]),
                                 narrowed(windows.dilations[axis]),
                                 margins.edges[2 * axis],
                                 margins.edges[2 * axis + 1]};
    if (window.size != 1 || window.stride != 1 || window.pad_before != 0 || window.pad_after != 0) {
      x = op.compute(Op::kReduceWindow, {x}, window);
    }
  }
  if (starts_neutral) return op.set_output(x);
  constexpr Op kOps[] = {Op::kCount, Op::kAdd, Op::kMul, Op::kMaximum, Op::kMinimum};
  return op.set_output(op.compute(kOps[static_cast<int>(windows.combiner)], {x, start}));
}

Status stablehlo_reduce_window(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  const auto& params = op.params<TfLiteStablehloReduceWindowParams>();
  LINNET_ASSIGN(const int64_t rank, declared_rank(op, 0, std::size(params.window_dimensions)));
  LINNET_ASSIGN(const Combiner combiner, combiner_of(op, params.body_subgraph_index));
  return reduce_windows(
      op, {combiner, params.window_dimensions, params.window_strides, params.window_dilations},
      {narrowed(listed(params.base_dilations, rank)), narrowed(listed(params.padding, 2 * rank))});
}

Status reduce_window(Operation& op) {
  LINNET_TRY(op.expect(5, 5));
  LINNET_ASSIGN(const size_t rank, declared_rank(op, 0, kMaxRank));
  std::vector<int64_t> lists[3];
  for (size_t i = 0; i < std::size(lists); ++i) {
    const Tensor& list = op.tensor(op.inputs[2 + i]);
    LINNET_CHECK(list.is_constant() && std::cmp_equal(list.shape.elements(), rank), "input ", 2 + i,
                 " is not a constant for each of ", rank, " axes");
    lists[i] = integer_values(list);
  }
  // In the order of TfLiteReduceWindowFunction.
  constexpr Combiner kCombiners[] = {Combiner::kReplace, Combiner::kAdd, Combiner::kMultiply,
                                     Combiner::kMin,     Combiner::kMax, Combiner::kMin,
                                     Combiner::kMax};
  const auto function = op.params<TfLiteReduceWindowParams>().reduce_function;
  LINNET_CHECK(static_cast<size_t>(function) < std::size(kCombiners), "its function is unknown");
  if (function >= TfLiteReduceWindowFunctionAll) {
    for (const int i : {0, 1}) op.inputs[i] = op.cast(op.inputs[i], DType::kBool);
  }
  return reduce_windows(op, {kCombiners[function], lists[0], lists[1], lists[2]},
                        {std::vector<int32_t>(rank, 1), std::vector<int32_t>(2 * rank)});
}

// EMBEDDING_LOOKUP_SPARSE, as a gather and a scatter-add. Each id is an element of a sparse tensor.
// Its row of the table, times its weight, is added to the output at the id's coordinates without
// the last one. The mean and sqrtn combiners then divide the sums.
Status sparse_embedding_lookup(Operation& op) {
  LINNET_TRY(op.expect(5, 5));
  const TensorId ids = op.inputs[0], weights = op.inputs[3], table = op.inputs[4];
  const std::span<const int32_t> declared = op.declared_input(1).shape;
  LINNET_CHECK(declared.size() == 2 && declared[1] > 0 && declared[1] <= kMaxRank,
               "its indices are not a list of coordinates");
  LINNET_ASSIGN(const int table_rank, declared_rank(op, 4, kMaxRank));
  LINNET_CHECK(table_rank > 0, "its table has no rows");
  Slices slices{.depth = declared[1] - 1, .combiner = Combiner::kAdd};
  std::iota(slices.indexed_axes, slices.indexed_axes + slices.depth, 0);
  slices.dropped_axes = (uint32_t{1} << slices.depth) - 1;
  const TensorId places =
      op.compute(Op::kSlice, {op.inputs[1], op.ints({0, 0}), op.ints({-1, slices.depth})});
  const TensorId bags =
      op.compute(Op::kSlice, {op.inputs[2], op.ints({0}), op.ints({slices.depth})});
  const auto sum_of = [&](TensorId values) {
    const TensorId row = op.without_first(op.shape_of(values));
    const TensorId shape = op.compute(Op::kConcatenation, {bags, row});
    const TensorId zeros = op.compute(DType::kFloat32, Op::kFill, {shape, op.real(0)});
    return op.compute(Op::kScatter, {zeros, places, values}, slices);
  };
  std::vector<int32_t> column(table_rank, 1);
  column[0] = -1;
  const TensorId factors = op.compute(Op::kReshape, {weights, op.ints(column)});
  const TensorId sums =
      sum_of(op.compute(Op::kMul, {op.compute(Op::kGather, {table, ids}), factors}));
  const TfLiteCombinerType combiner = op.params<TfLiteEmbeddingLookupSparseParams>().combiner;
  if (combiner == kTfLiteCombinerTypeSum) return op.set_output(sums);

  const TensorId divisors =
      combiner == kTfLiteCombinerTypeMean
          ? sum_of(factors)
          : op.compute(Op::kSqrt, {sum_of(op.compute(Op::kSquare, {factors}))});
  const TensorId counts =
      sum_of(op.compute(DType::kFloat32, Op::kFill, {op.shape_of(factors), op.real(1)}));
  const TensorId is_empty = op.compute(DType::kBool, Op::kEqual, {counts, op.real(0)});
  return op.set_output(op.compute(Op::kDiv, {sums, op.compute(DType::kFloat32, Op::kSelect,
                                                              {is_empty, op.real(1), divisors})}));
}

constexpr OperatorRow kRows[] = {
    {kTfLiteBuiltinEmbeddingLookupSparse, Op::kScatter, sparse_embedding_lookup},
    {kTfLiteBuiltinReduceWindow, Op::kReduceWindow, reduce_window},
    {kTfLiteBuiltinStablehloGather, Op::kGatherSlices, gather},
    {kTfLiteBuiltinStablehloPad, Op::kPadV2, pad},
    {kTfLiteBuiltinStablehloReduceWindow, Op::kReduceWindow, stablehlo_reduce_window},
    {kTfLiteBuiltinStablehloScatter, Op::kScatter, scatter},
};

}  // namespace

std::span<const OperatorRow> window_operators() { return kRows; }

}  // namespace linnet::tflite
