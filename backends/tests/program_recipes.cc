// SPDX-License-Identifier: Apache-2.0

// The ways in which a random program grows.

#include "backends/tests/random_program.h"

namespace linnet {
namespace {

using Item = Scope::Item;

constexpr int kDeepest = 2;

// ---- Arithmetic

void combine(Scope& s) {
  const Item x = s.any_item();
  s.keep(s.mix(x.id, s.item_with(s.program.chance(60) ? x.rows : Rows{1}).id), x.rows);
}

TensorId bias(Scope& s) {
  std::vector<int32_t> values(s.program.channels());
  for (int32_t& value : values) value = s.program.between(-3, 3);
  const Shape shape{s.program.channels()};
  if (!is_8_bit(s.program.encoding().type)) return s.floats(shape, {values.begin(), values.end()});
  Tensor tensor = int32_vector(values);
  tensor.quantization.scale = 1;
  return s.add(tensor);
}

TensorId fully_connected(Scope& s, TensorId x, bool keeps_dims) {
  const int channels = s.program.channels();
  return s.declare_one(Op::kFullyConnected,
                       {x, s.add(s.program.weights({channels, channels}, false)), bias(s)},
                       FullyConnected{.keep_dims = keeps_dims});
}

TensorId convolve(Scope& s, TensorId x, int height, Padding padding) {
  const int channels = s.program.channels();
  const bool is_depthwise = s.program.chance(50);
  const Tensor filter =
      s.program.weights({is_depthwise ? 1 : channels, height, 1, channels}, is_depthwise);
  return s.bounded(s.declare_one(is_depthwise ? Op::kDepthwiseConv2d : Op::kConv2d,
                                 {x, s.add(filter), bias(s)}, Convolution{{padding}}));
}

void layer(Scope& s) {
  const Item x = s.any_item();
  s.keep(x.rows.least > 0 && s.program.chance(60)
             ? convolve(s, x.id, s.program.pick({1, 3}), Padding::kSame)
             : s.bounded(fully_connected(s, x.id, true)),
         x.rows);
}

void lengthen(Scope& s) {
  const Item x = s.any_item();
  const Item y = s.item_with({s.program.between(1, 2)});
  const Rows rows{x.rows.least + y.rows.least, x.rows.symbol};
  s.keep(s.program.chance(50) ? s.join({x.id, y.id}) : s.join({y.id, x.id}), rows);
}

// ---- Positions

Item filled_item(Scope& s) {
  for (const Item& item : s.items) {
    if (s.counter != kNoTensor && item.rows == s.counted_rows && s.program.chance(50)) return item;
  }
  const Item x = s.any_item();
  return x.rows.least > 0 ? x : s.item_with({s.program.between(1, 5)});
}

int some_rows_of(Scope& s, const Item& x) {
  return s.program.chance(60) ? 1 : s.program.between(1, std::max(x.rows.least, 1));
}

// Adds make(position). An entry graph sometimes uses its caller's position unchecked, so that it
// may be out of range. The result is then made an output, since the runtime may drop an unused
// node, and its error with it.
template <typename Make>
void at_position(Scope& s, const Item& x, int count, const Rows& rows, const Make& make) {
  const bool is_unchecked = s.depth == 0 && s.program.chance(15);
  const Item y = s.keep(make(is_unchecked ? s.any_position() : s.position_in(x, count)), rows);
  if (is_unchecked) s.outputs.push_back(y.id);
}

TensorId slice(Scope& s, TensorId x, TensorId begin, TensorId size) {
  return s.declare_one(Op::kSlice, {x, s.list(begin, 0), s.list(size, -1)});
}

void read_at(Scope& s) {
  const Item x = filled_item(s);
  const int count = some_rows_of(s, x);
  at_position(s, x, count, {count}, [&](TensorId at) {
    if (s.program.chance(25)) {
      const TensorId rows = s.declare_one(Op::kRange, {at, s.plus(at, count), s.scalar(1)});
      return s.declare_one(Op::kGather, {x.id, rows}, Gather{1});
    }
    if (count > 1 || s.program.chance(50)) return slice(s, x.id, at, s.scalar(count));
    const TensorId row =
        s.declare_one(Op::kStridedSlice,
                      {x.id, s.list(at, 0), s.list(s.plus(at, 1), 0), s.integers({1, 1, 1, 1})},
                      StridedSlice{0b1101, 0b1101, 0b0010});
    return s.declare_one(Op::kExpandDims, {row}, Axis{1});
  });
}

// A FULLY_CONNECTED of one time step of x, as a recurrent layer has.
void project_step_of(Scope& s, const Item& x) {
  const TensorId by_time = s.declare_one(Op::kTranspose, {x.id, s.integers({1, 0, 2, 3})});
  const TensorId step = s.declare_one(Op::kGather, {by_time, s.position_in(x, 1)});
  const Shape shape = s.program.shape(1);
  const TensorId y = s.bounded(fully_connected(s, step, s.program.chance(50)));
  s.keep(s.declare_one(Op::kReshape, {y, s.integers({shape.begin(), shape.end()})}), {1});
}

void project_step(Scope& s) { project_step_of(s, filled_item(s)); }

void write_at(Scope& s) {
  const Item x = filled_item(s);
  const int count = some_rows_of(s, x);
  const TensorId update = s.item_with({count}).id;
  if (s.program.chance(35)) {
    const TensorId at = s.program.chance(50) ? s.position_in(x, count) : s.any_position();
    s.keep(s.declare_one(Op::kDynamicUpdateSlice, {x.id, update, s.list(at, 0)}), x.rows);
    return;
  }
  const TensorId at = s.position_in(x, count);
  const TensorId after = s.plus(at, count);
  s.keep(s.program.chance(60) ? s.join({slice(s, x.id, s.scalar(0), at), update,
                                        slice(s, x.id, after, s.scalar(-1))})
                              : s.join({s.rows_between(x.id, kNoTensor, at), update,
                                        s.rows_between(x.id, after, kNoTensor)}),
         x.rows);
}

// STRIDED_SLICE clips its bounds, so any will do, and they decide the result's length.
void clip(Scope& s) {
  const TensorId x = s.any_item().id;
  const TensorId at = s.any_position();
  const TensorId other =
      s.program.chance(50) ? s.any_position() : s.plus(at, s.program.between(0, 2));
  const TensorId y = s.program.chance(50)
                         ? s.rows_between(x, at, s.program.pick({other, kNoTensor}))
                         : s.join({s.rows_between(x, kNoTensor, at), s.any_item().id,
                                   s.rows_between(x, other, kNoTensor)});
  s.keep(y, s.program.unknown_rows());
}

void pad_at(Scope& s) {
  const Item x = s.any_item();
  const int added = s.program.between(1, 3);
  const Item room{kNoTensor, {added + 1}};
  at_position(s, room, 1, {x.rows.least + added, x.rows.symbol}, [&](TensorId before) {
    const TensorId after = s.declare_one(Op::kSub, {s.scalar(added), before});
    return s.declare_one(
        Op::kPad, {x.id, s.declare_one(Op::kPack, {s.list(before, 0), s.list(after, 0)}, Axis{1})});
  });
}

// ---- Variables

template <void (*kRecipe)(Scope&, int)>
void with_variable(Scope& s) {
  const int count = static_cast<int>(s.program.variables.size());
  count > 0 ? kRecipe(s, s.program.between(0, count - 1)) : combine(s);
}

Item value_of(Scope& s, int variable) {
  return {s.declare(Op::kReadVariable, {}, {s.program.encoding()}, Reference{variable})[0],
          s.program.rows_of_variable(variable)};
}

void set(Scope& s, int variable, TensorId value) {
  s.declare(Op::kAssignVariable, {value}, {}, Reference{variable});
}

void read(Scope& s, int variable) { s.items.push_back(value_of(s, variable)); }

void assign(Scope& s, int variable) {
  const Rows rows = s.program.rows_of_variable(variable);
  set(s, variable,
      rows.is_fixed() ? s.item_with(rows).id
                      : s.rows_between(s.any_item().id, s.scalar(-6), kNoTensor));
}

void update(Scope& s, int variable) {
  const Item old = value_of(s, variable);
  const TensorId row = s.item_with({1}).id;
  const TensorId fresh =
      old.rows.least > 0 && s.program.chance(50)
          ? s.declare_one(Op::kDynamicUpdateSlice, {old.id, row, s.list(s.any_position(), 0)})
          : s.mix(old.id, row);
  set(s, variable, fresh);
  s.keep(s.program.chance(60) ? s.mix(fresh, row) : s.program.pick({old.id, fresh}), old.rows);
}

// A streaming convolution's buffer: the oldest rows leave before or after the new ones join.
void shift(Scope& s, int variable) {
  const Item old = value_of(s, variable);
  const int kept = old.rows.is_fixed() ? old.rows.least : 4;
  const Item new_rows =
      s.program.chance(70) ? s.item_with({s.program.between(1, 3)}) : s.any_item();
  const bool drops_first =
      new_rows.rows.is_fixed() && new_rows.rows.least < kept && s.program.chance(50);
  const int dropped = drops_first ? s.program.between(1, new_rows.rows.least) : 0;
  const TensorId joined = s.join(
      {drops_first ? s.rows_between(old.id, s.scalar(dropped), kNoTensor) : old.id, new_rows.id});
  const TensorId fresh = s.rows_between(joined, s.scalar(-kept), kNoTensor);
  const bool assigns_first = s.program.chance(50);
  if (assigns_first) set(s, variable, fresh);
  if (!old.rows.is_fixed()) {
    s.keep(joined, s.program.unknown_rows());
  } else {
    const Rows rows{new_rows.rows.least - dropped + 1, new_rows.rows.symbol};
    s.keep(convolve(s, joined, kept, Padding::kValid), rows);
    if (s.program.chance(20)) s.keep(s.program.pick({old.id, fresh}), old.rows);
  }
  if (!assigns_first) set(s, variable, fresh);
}

// ---- Calls

// A few tensors, one of them perhaps twice or a constant, for a callee that also gets a position.
std::vector<Item> choose_arguments(Scope& s) {
  std::vector<Item> arguments(s.program.between(1, 4));
  for (Item& argument : arguments) {
    const int rows = s.program.between(1, 4);
    argument = s.program.chance(15) ? Item{s.add(s.program.noise(s.program.shape(rows))), {rows}}
                                    : s.any_item();
  }
  return arguments;
}

Scope callee_for(Scope& s, const std::vector<Item>& arguments) {
  Scope callee(s.program, s.depth + 1);
  callee.take_position();
  for (const Item& argument : arguments) callee.take(argument.rows);
  return callee;
}

void append_ids(std::vector<TensorId>& ids, const std::vector<Item>& items) {
  for (const Item& item : items) ids.push_back(item.id);
}

// An IF, or a composite.
void call(Scope& s) {
  if (s.depth == kDeepest) return combine(s);
  const std::vector<Item> arguments = choose_arguments(s);
  std::vector<Rows> results(s.program.between(1, 3));
  for (Rows& rows : results) {
    rows = s.program.chance(20) ? s.program.unknown_rows()
                                : arguments[s.program.between(0, int(arguments.size()) - 1)].rows;
  }
  const auto add_callee = [&] {
    Scope callee = callee_for(s, arguments);
    callee.grow(s.program.between(0, 3));
    for (const Rows& rows : results) {
      const auto has_rows = [&](const Item& item) { return item.rows == rows; };
      const bool is_known = std::any_of(arguments.begin(), arguments.end(), has_rows);
      callee.outputs.push_back((is_known ? callee.item_with(rows) : callee.any_item()).id);
    }
    return s.program.add_graph(callee);
  };
  const bool branches = s.program.chance(75);
  std::vector<TensorId> operands = {s.any_position()};
  append_ids(operands, arguments);
  Attributes attributes;
  if (branches) {
    operands.insert(operands.begin(), s.less(s.any_position(), s.scalar(s.program.between(1, 2))));
    attributes = Subgraphs{add_callee(), add_callee()};
  } else {
    s.program.composites = {{"test.part"}};
    attributes = Composite{add_callee(), 0};
  }
  const std::vector<TensorId> ids =
      s.declare(branches ? Op::kIf : Op::kComposite, operands,
                std::vector(results.size(), s.program.encoding()), attributes);
  for (size_t i = 0; i < ids.size(); ++i) s.keep(ids[i], results[i]);
}

// A WHILE whose operands are a counter, some tensors, and the counter's limit.
void loop(Scope& s) {
  if (s.depth == kDeepest) return layer(s);
  std::vector<Item> arguments = choose_arguments(s);
  const Item sequence = arguments[0];
  const bool walks_sequence = !s.program.is_tall() && s.program.chance(60);
  const bool is_recurrent = walks_sequence && s.program.chance(50);
  const TensorId limit = walks_sequence ? s.count_rows(sequence)
                         : s.program.chance(50)
                             ? s.scalar(s.program.between(0, 4))
                             : s.declare_one(Op::kFloorMod, {s.any_position(), s.scalar(5)});
  // The last one may change its length from one iteration to the next.
  const bool grows = arguments.size() > 1 && s.program.chance(20);
  if (grows) arguments.back().rows = s.program.unknown_rows();

  Scope condition = callee_for(s, arguments);
  condition.outputs = {condition.less(condition.inputs[0], condition.take_position())};

  Scope body = callee_for(s, arguments);
  const TensorId counter = body.inputs[0];
  const TensorId end = body.take_position();
  if (walks_sequence) {
    body.counter = counter;
    body.counted_rows = sequence.rows;
  }
  const Item steps = body.items[0];
  if (is_recurrent) project_step_of(body, steps);
  const Item step = body.items.back();
  body.grow(s.program.between(0, 4));
  body.outputs = {body.plus(counter, 1)};
  for (size_t i = 0; i < arguments.size(); ++i) {
    body.outputs.push_back(s.program.chance(30) ? body.inputs[i + 1]
                                                : body.item_with(arguments[i].rows).id);
  }
  if (is_recurrent && arguments.size() > 1) {
    body.outputs[1] = steps.id;
    body.outputs[2] = body.mix(body.outputs[2], step.id);
  }
  if (grows) {
    const TensorId longer = body.join({body.outputs.back(), body.any_item().id});
    body.outputs.back() = body.rows_between(longer, body.scalar(-9), kNoTensor);
  }
  // TFLite's loops return all their operands, and NNAPI's need not.
  const bool gives_all = s.program.chance(50);
  if (gives_all) body.outputs.push_back(end);

  std::vector<TensorId> operands = {s.scalar(0)};
  append_ids(operands, arguments);
  operands.push_back(limit);
  const size_t given = gives_all ? operands.size() : s.program.between(2, int(operands.size()) - 1);
  std::vector<Tensor> forms;
  for (size_t i = 0; i < given; ++i) forms.push_back(s.like(operands[i]));
  const Subgraphs graphs{s.program.add_graph(condition), s.program.add_graph(body)};
  const std::vector<TensorId> ids = s.declare(Op::kWhile, operands, forms, graphs);
  s.positions.push_back(ids[0]);
  for (size_t i = 1; i < std::min(given, arguments.size() + 1); ++i) {
    const bool has_grown = grows && i == arguments.size();
    s.keep(ids[i], has_grown ? s.program.unknown_rows() : arguments[i - 1].rows);
  }
}

}  // namespace

void Scope::grow(int recipes) {
  for (; recipes > 0; --recipes) {
    program.pick({combine, layer, layer, lengthen, read_at, read_at, project_step, write_at,
                  write_at, clip, pad_at, with_variable<read>, with_variable<assign>,
                  with_variable<update>, with_variable<shift>, with_variable<shift>, call, loop,
                  loop})(*this);
  }
}

}  // namespace linnet
