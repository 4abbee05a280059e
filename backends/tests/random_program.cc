// SPDX-License-Identifier: Apache-2.0

#include "backends/tests/random_program.h"

namespace linnet {

RandomProgram::RandomProgram(uint32_t seed) : Dice(seed) {
  encoding_.type = pick({DType::kFloat32, DType::kFloat32, DType::kInt8, DType::kUInt8});
  if (is_8_bit(encoding_.type)) {
    const auto lowest = static_cast<int32_t>(range_of(encoding_.type).min);
    encoding_.quantization = {1, lowest + between(40, 200)};
  }
  // Only large tensors are shared among threads, and only tall ones cut into a pipeline's strips.
  const bool is_large = chance(12);
  is_tall_ = is_large && chance(60);
  batch_ = pick({1, 1, 1, 2});
  width_ = is_large ? between(40, 90) / (is_tall_ ? 8 : 1) : pick({1, 1, 3});
  channels_ = is_large ? pick({24, 35}) : pick({1, 3, 8, 17});
  graphs.resize(1);
  add_variables();
  add_entry(0);
  if (chance(30)) add_entry(add_graph({}));
}

void RandomProgram::add_variables() {
  Scope start(*this, 0);
  for (int index = 0, count = between(0, 3); index < count; ++index) {
    Tensor& variable = variables.emplace_back(noise(shape(between(1, 6))));
    if (chance(20)) {
      start.declare(Op::kAssignVariable, {start.add(variable)}, {}, Reference{index});
      variable = encoding_;
    } else if (chance(40)) {
      variable.data = nullptr;
    }
  }
  initializer_ = add_graph(start);
}

void RandomProgram::add_entry(int graph) {
  Scope scope(*this, 0);
  Entry entry{graph, {}};
  const bool declares_shapes = chance(50);
  for (int count = between(1, 3); count > 0; --count) {
    const Rows rows =
        chance(is_tall_ ? 90 : 40) ? Rows{between(0, 2), Rows::kLength} : Rows{between(1, 5)};
    const TensorId id = scope.take(entry.rows.emplace_back(rows)).id;
    if (declares_shapes) scope.tensors[id].shape = shape(rows.least + (rows.is_fixed() ? 0 : 3));
  }
  for (int i = 0; i < kPositions; ++i) scope.take_position();
  if (!graphs[initializer_].nodes.empty()) {
    scope.declare(Op::kCallOnce, {}, {}, Subgraphs{initializer_});
  }
  scope.grow(pick({1, 2, 4, 8}));
  std::vector<TensorId> updated;
  for (const Rows& rows : entry.rows) updated.push_back(scope.item_with(rows).id);
  scope.outputs.insert(scope.outputs.begin(), updated.begin(), updated.end());
  const Topology topology(scope);
  for (const Scope::Item& item : scope.items) {
    const bool is_unused = topology.readers(item.id).empty() && !topology.is_output(item.id);
    if (chance(is_unused ? 90 : 4)) scope.outputs.push_back(item.id);
  }
  graphs[graph] = scope;
  entries_.push_back(std::move(entry));
}

std::vector<Tensor> RandomProgram::random_inputs(const Entry& entry, int length) {
  if (is_tall_) length *= 30;
  std::vector<Tensor> inputs;
  for (const Rows& rows : entry.rows) {
    inputs.push_back(noise(shape(rows.least + (rows.is_fixed() ? 0 : length))));
  }
  for (int i = 0; i < kPositions; ++i) {
    const int32_t position = chance(70) ? between(0, 2) : between(-9, 12);
    inputs.push_back(constant_tensor(DType::kInt32, {}, &position));
  }
  return inputs;
}

Tensor RandomProgram::noise(const Shape& shape) {
  Tensor tensor{encoding_.type, shape, encoding_.quantization};
  const std::shared_ptr<void> data = allocate_constant(tensor.bytes());
  for (int64_t i = 0; i < shape.elements(); ++i) store_real(tensor, data.get(), i, between(0, 30));
  tensor.data = data;
  return tensor;
}

Tensor RandomProgram::weights(const Shape& shape, bool is_depthwise) {
  for (const Tensor& earlier : weights_) {
    if (earlier.shape == shape && chance(50)) return earlier;
  }
  Tensor tensor{encoding_.type, shape};
  if (is_8_bit(tensor.type)) tensor.quantization = {1, tensor.type == DType::kUInt8 ? 128 : 0};
  const auto terms = static_cast<int>(shape.elements() / channels_);
  const std::shared_ptr<void> data = allocate_constant(tensor.bytes());
  for (int64_t i = 0; i < shape.elements(); ++i) {
    const bool counts = is_depthwise || between(1, terms) <= 2;
    store_real(tensor, data.get(), i, counts ? pick({-1, 1}) : 0);
  }
  tensor.data = data;
  return weights_.emplace_back(tensor);
}

Rows RandomProgram::rows_of_variable(int index) {
  const Shape& shape = variables[index].shape;
  return shape.is_static() ? Rows{shape[1]} : unknown_rows();
}

int RandomProgram::add_graph(Graph graph) {
  graphs.push_back(std::move(graph));
  return static_cast<int>(graphs.size()) - 1;
}

Scope::Item Scope::take(const Rows& rows) {
  return keep(inputs.emplace_back(add(program.encoding())), rows);
}

Scope::Item Scope::any_item() {
  const int last = static_cast<int>(items.size()) - 1;
  return items[program.between(std::max(last - program.pick({0, 1, 3, last}), 0), last)];
}

Scope::Item Scope::item_with(const Rows& rows) {
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    if (item->rows == rows && program.chance(65)) return *item;
  }
  if (!rows.is_fixed()) {
    const auto fits = [&](const Item& item) { return item.rows == rows; };
    const TensorId model = std::find_if(items.begin(), items.end(), fits)->id;
    return keep(mix(model, item_with({1}).id), rows);
  }
  Item x = any_item();
  if (x.rows.least < rows.least) {
    x.id =
        program.chance(50)
            ? join({add(program.noise(program.shape(rows.least))), x.id})
            : declare_one(
                  Op::kPad,
                  {x.id, add(constant_tensor(DType::kInt32, {4, 2},
                                             std::array{0, 0, rows.least, 0, 0, 0, 0, 0}.data()))});
  }
  return keep(rows_between(x.id, scalar(-rows.least), kNoTensor), rows);
}

TensorId Scope::position_in(const Item& x, int count) {
  if (counter != kNoTensor && count == 1 && x.rows == counted_rows) return counter;
  const TensorId choices =
      x.rows.is_fixed() ? scalar(x.rows.least - count + 1) : plus(count_rows(x), 1 - count);
  return declare_one(Op::kFloorMod, {any_position(), choices});
}

TensorId Scope::count_rows(const Item& x) {
  return declare_one(Op::kGather, {declare(Op::kShape, {x.id}, {{DType::kInt32}})[0], scalar(1)});
}

TensorId Scope::list(TensorId row, int32_t other) {
  if (program.chance(50)) {
    return declare_one(Op::kPack, {scalar(other), row, scalar(other), scalar(other)});
  }
  const TensorId vector = program.chance(50) ? declare_one(Op::kExpandDims, {row})
                                             : declare_one(Op::kReshape, {row, integers({1})});
  return declare_one(Op::kConcatenation, {integers({other}), vector, integers({other, other})});
}

TensorId Scope::rows_between(TensorId x, TensorId begin, TensorId end) {
  const auto bound = [&](TensorId row) { return list(row != kNoTensor ? row : scalar(0), 0); };
  const auto mask = [](TensorId row) { return row != kNoTensor ? 0b1101 : 0b1111; };
  return declare_one(Op::kStridedSlice, {x, bound(begin), bound(end), integers({1, 1, 1, 1})},
                     StridedSlice{mask(begin), mask(end)});
}

TensorId Scope::join(const std::vector<TensorId>& parts) {
  return declare_one(Op::kConcatenation, parts, Axis{program.pick({1, 1, -3})});
}

TensorId Scope::mix(TensorId a, TensorId b) {
  if (program.chance(30)) return declare_one(program.pick({Op::kMaximum, Op::kMinimum}), {a, b});
  if (program.chance(50)) return declare_one(Op::kAbs, {declare_one(Op::kSub, {a, b})});
  return bounded(declare_one(Op::kAdd, {a, b}));
}

TensorId Scope::bounded(TensorId x) {
  // 8-bit sums saturate.
  if (is_8_bit(program.encoding().type)) return x;
  if (program.chance(20)) return declare_one(Op::kRelu6, {x});
  return declare_one(Op::kFloorMod, {x, floats({1}, {31})});
}

}  // namespace linnet
