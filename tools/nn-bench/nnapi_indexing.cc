// SPDX-License-Identifier: Apache-2.0

// How slices, concatenations and gathers are written as NNAPI operations.
#include "tools/nn-bench/nnapi_rewrite.h"

namespace linnet::bench {
namespace {

// Writes a SLICE of `count` positions from `first` along an axis, reshaped to the shape of `to`.
Status write_part(NnapiWriter& writer, TensorId from, const Shape& whole, int axis, int32_t first,
                  int32_t count, TensorId to) {
  std::vector<int32_t> begin(whole.rank());
  std::vector<int32_t> size(whole.begin(), whole.end());
  begin[axis] = first;
  size[axis] = count;
  return writer.write(Op::kSlice, {from, writer.integers(begin), writer.integers(size)}, {to});
}

}  // namespace

Status along_axis(const Rewrite& op) {
  return op.write_with({op.axis(op.node.get<Axis>().axis, op.output().shape.rank())});
}

Status pack(const Rewrite& op) {
  Operands operands = op.inputs_and({});
  operands.insert(operands.begin(), op.axis(op.node.get<Axis>().axis, op.output().shape.rank()));
  return op.write(Op::kPack, operands);
}

// SPLIT and UNPACK become slices, since NNAPI's SPLIT makes only equal parts.
Status parts(const Rewrite& op) {
  const Shape& whole = op.input(0).shape;
  const int axis = (op.node.get<Axis>().axis + whole.rank()) % whole.rank();
  int32_t first = 0;
  for (size_t i = 0; i < op.node.outputs.size(); ++i) {
    const int32_t count = op.node.op == Op::kUnpack ? 1 : op.output(i).shape[axis];
    LINNET_TRY(write_part(op.writer, op.operand(0), whole, axis, first, count, op.result(i)));
    first += count;
  }
  return {};
}

// NNAPI's CONCATENATION takes no int32, but its PACK does. So int32 inputs, which are short lists
// of indices, are sliced into single positions and packed.
Status concatenation(const Rewrite& op) {
  if (op.output().type != DType::kInt32) return along_axis(op);
  constexpr int32_t kMostParts = 64;
  Shape part = op.output().shape;
  const int axis = (op.node.get<Axis>().axis + part.rank()) % part.rank();
  LINNET_CHECK(std::exchange(part[axis], 1) <= kMostParts, "NNAPI has no form of it for integers");
  Operands operands = {op.writer.int32(axis)};
  for (size_t i = 0; i < op.node.inputs.size(); ++i) {
    const Shape& whole = op.input(i).shape;
    for (int32_t position = 0; position < whole[axis]; ++position) {
      operands.push_back(op.writer.like(op.result(), part));
      LINNET_TRY(write_part(op.writer, op.operand(i), whole, axis, position, 1, operands.back()));
    }
  }
  std::vector<int64_t> sizes(part.begin(), part.end());
  sizes.insert(sizes.begin() + axis, op.output().shape[axis]);
  LINNET_ASSIGN(const Shape shape, Shape::checked(sizes));
  const TensorId packed = op.writer.like(op.result(), shape);
  LINNET_TRY(op.writer.write(Op::kPack, operands, {packed}));
  return op.writer.reshape(packed, op.result());
}

// Flattens the indexed axes, computes each row's index by Horner's rule, and GATHERs the rows.
Status gather_nd(const Rewrite& op) {
  NnapiWriter& writer = op.writer;
  const Shape& table = op.input(0).shape;
  const Shape& indices = op.input(1).shape;
  const int depth = indices.back();
  LINNET_CHECK(depth > 0, "its indices are empty");
  const auto new_list = [&] {
    return writer.tensor({DType::kInt32, {static_cast<int32_t>(indices.elements() / depth)}});
  };
  const TensorId none = op.code(Activation::kNone);
  TensorId row = kNoTensor;
  for (int axis = 0; axis < depth; ++axis) {
    const TensorId coordinate = new_list();
    LINNET_TRY(write_part(writer, op.operand(1), indices, indices.rank() - 1, axis, 1, coordinate));
    const TensorId outer = std::exchange(row, axis == 0 ? coordinate : new_list());
    if (axis == 0) continue;
    const TensorId scaled = new_list();
    LINNET_TRY(writer.write(Op::kMul, {outer, writer.integers({table.begin() + axis, 1}), none},
                            {scaled}));
    LINNET_TRY(writer.write(Op::kAdd, {scaled, coordinate, none}, {row}));
  }
  const TensorId rows =
      writer.like(op.operand(0), {static_cast<int32_t>(table.product(0, depth)),
                                  static_cast<int32_t>(table.product(depth, table.rank()))});
  LINNET_TRY(writer.reshape(op.operand(0), rows));
  return op.write(Op::kGather, {rows, writer.int32(0), row});
}

Status strided_slice(const Rewrite& op) {
  const auto& slice = op.node.get<StridedSlice>();
  LINNET_CHECK(slice.ellipsis_mask == 0 && slice.new_axis_mask == 0 && !slice.end_is_offset,
               "NNAPI has no ellipsis, new axis or offset");
  return op.write_with({op.writer.int32(slice.begin_mask), op.writer.int32(slice.end_mask),
                        op.writer.int32(slice.shrink_axis_mask)});
}

Status gather(const Rewrite& op) {
  const auto& gather = op.node.get<Gather>();
  LINNET_CHECK(gather.batch_dims == 0, "NNAPI has no batch dimensions");
  return op.write(Op::kGather, {op.operand(0), op.writer.int32(gather.axis), op.operand(1)});
}

}  // namespace linnet::bench
