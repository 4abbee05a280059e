// SPDX-License-Identifier: Apache-2.0

// bfloat16, uint64 and strings are storage-only types: the graph can move them, but not compute on
// them. This file converts them to and from types that it can compute on.
#include "runtime/ops/table.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

bool is_one_of(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) != 0; }

bool takes_as_it_is(Op op, DType type) {
  if (op == Op::kCount || (row_of(op).traits & kRunByRuntime) != 0) return true;
  // A string is an index into the pool, so a cast could turn any number into one.
  if (type == DType::kString && is_one_of(op, {Op::kBitcast, Op::kCast})) return false;
  return (row_of(op).types & type_bit(type)) != 0 &&
         std::strchr(row_of(op).signature, 'T') != nullptr;
}

// For these, uint64s get their top bits flipped, so that they compare correctly as int64s.
bool depends_on_order(Op op) {
  return is_one_of(
      op, {Op::kMaximum, Op::kMinimum, Op::kLess, Op::kLessEqual, Op::kGreater, Op::kGreaterEqual});
}

// The type to which operands of `type` are converted for this operation.
Result<DType> working_type(Op op, DType type) {
  if ((type_bit(type) & types::kStorageOnly) == 0 || takes_as_it_is(op, type)) return type;
  if (type == DType::kBFloat16) return DType::kFloat32;
  const bool tests_equality = op == Op::kEqual || op == Op::kNotEqual;
  if (type == DType::kString && tests_equality) return DType::kInt32;
  const bool wraps = is_one_of(
      op, {Op::kAdd, Op::kSub, Op::kMul, Op::kBitwiseAnd, Op::kBitwiseXor, Op::kLeftShift});
  if (type == DType::kUInt64 && (tests_equality || wraps || depends_on_order(op)))
    return DType::kInt64;
  return unsupported("it cannot compute on ", type);
}

TensorId flip_top_bits(Operation& op, TensorId id) {
  const int64_t top = INT64_MIN;
  return op.compute(Op::kBitwiseXor, {id, op.add(constant_tensor(DType::kInt64, {}, &top))});
}

// Constants of bfloat16 are loaded as float32.
Status convert_input(Operation& op, size_t index) {
  TensorId& id = op.inputs[index];
  const DType stored = op.tensor(id).type;
  const bool is_widened =
      op.declared_input(index).type == kTfLiteBFloat16 && stored == DType::kFloat32;
  LINNET_ASSIGN(const DType type, working_type(op.op, is_widened ? DType::kBFloat16 : stored));
  if (type == stored) return {};
  id = op.compute(type, is_float(type) ? Op::kCast : Op::kBitcast, {id});
  if (type == DType::kInt64 && depends_on_order(op.op)) id = flip_top_bits(op, id);
  return {};
}

}  // namespace

Status translate_with_conversions(const OperatorRow& row, Operation& op) {
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (op.inputs[i] >= 0) LINNET_TRY(convert_input(op, i));
  }
  std::vector<std::pair<size_t, TensorId>> converted;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (op.outputs[i] < 0) continue;
    const DType stored = op.tensor(op.outputs[i]).type;
    LINNET_ASSIGN(const DType type, working_type(row.op, stored));
    if (type != stored) converted.emplace_back(i, std::exchange(op.outputs[i], op.temporary(type)));
  }
  const Status status = row.translate != nullptr ? row.translate(op) : op.emit();
  LINNET_TRY(op.failure);
  LINNET_TRY(status);
  for (const auto& [index, output] : converted) {
    TensorId result = std::exchange(op.outputs[index], output);
    const bool is_real = is_float(op.tensor(output).type);
    if (!is_real && depends_on_order(row.op)) result = flip_top_bits(op, result);
    LINNET_TRY(op.emit(is_real ? Op::kCast : Op::kBitcast, {result}, {output}));
  }
  return op.failure;
}

}  // namespace linnet::tflite
