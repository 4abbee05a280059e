// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/tests/support.h"
#include "runtime/ops/attributes.h"
#include "runtime/plan/test_graph.h"

namespace linnet {

// How many rows a tensor has: `least`, plus a number that is known only at run time.
struct Rows {
  static constexpr int kFixed = 0;
  static constexpr int kLength = 1;

  int least = 1;
  // Tensors with the same symbol have the same number of extra rows. For kLength, that is the
  // `length` that the run's inputs were made with.
  int symbol = kFixed;

  bool is_fixed() const { return symbol == kFixed; }
  bool operator==(const Rows& other) const = default;
};

// A seeded model with loops, branches, variables and moving slices. Its tensors are
// [batch, rows, width, channels], and hold small whole numbers, so that no device has to round.
class RandomProgram : public Model, public Dice {
 public:
  struct Entry {
    int graph;
    // It takes tensors with these rows, and then kPositions integers. Its first outputs have the
    // same rows, so that a caller may feed them back.
    std::vector<Rows> rows;
  };
  static constexpr int kPositions = 2;

  explicit RandomProgram(uint32_t seed);

  const std::vector<Entry>& entries() const { return entries_; }
  // The graph that assigns the variables that have no starting value.
  int initializer() const { return initializer_; }
  std::vector<Tensor> random_inputs(const Entry& entry, int length);

  // The rest is for the recipes.

  // The type and quantization of all tensors but indices.
  const Tensor& encoding() const { return encoding_; }
  Shape shape(int rows) const { return {batch_, rows, width_, channels_}; }
  int channels() const { return channels_; }
  // Its lengths are too large for a loop to walk through.
  bool is_tall() const { return is_tall_; }
  Tensor noise(const Shape& shape);
  // Weights of 0 and ±1, so that each sum has only a few terms. Layers often share an earlier
  // layer's.
  Tensor weights(const Shape& shape, bool is_depthwise);
  Rows unknown_rows(int least = 0) { return {least, ++last_symbol_}; }
  Rows rows_of_variable(int index);
  int add_graph(Graph graph);

 private:
  void add_variables();
  void add_entry(int graph);

  Tensor encoding_;
  bool is_tall_;
  int32_t batch_;
  int32_t width_;
  int32_t channels_;
  int last_symbol_ = Rows::kLength;
  int initializer_ = 0;
  std::vector<Entry> entries_;
  std::vector<Tensor> weights_;
};

// One of a random program's graphs, as it grows.
class Scope : public TestGraph {
 public:
  struct Item {
    TensorId id;
    Rows rows;
  };

  Scope(RandomProgram& owner, int nesting) : program(owner), depth(nesting) {}

  // Applies so many recipes. Defined with them.
  void grow(int recipes);

  Item take(const Rows& rows);
  TensorId take_position() { return positions.emplace_back(input({}, DType::kInt32)); }
  Item keep(TensorId id, const Rows& rows) { return items.emplace_back(Item{id, rows}); }
  // Mostly a recent one.
  Item any_item();
  // An item with these rows, which is made if need be. Unless the rows are fixed, the scope must
  // have one already.
  Item item_with(const Rows& rows);
  TensorId any_position() { return positions[program.between(0, int(positions.size()) - 1)]; }
  // A position at which `count` rows lie inside x, which has at least so many.
  TensorId position_in(const Item& x, int count);

  TensorId scalar(int32_t value) { return add(constant_tensor(DType::kInt32, {}, &value)); }
  TensorId plus(TensorId index, int32_t n) { return declare_one(Op::kAdd, {index, scalar(n)}); }
  TensorId less(TensorId a, TensorId b) { return declare(Op::kLess, {a, b}, {{DType::kBool}})[0]; }
  TensorId count_rows(const Item& x);
  // An index for each axis: `row` for the rows, and `other` for the rest.
  TensorId list(TensorId row, int32_t other);
  // As x[:, begin:end] in NumPy. Either may be kNoTensor.
  TensorId rows_between(TensorId x, TensorId begin, TensorId end);
  TensorId join(const std::vector<TensorId>& parts);
  // The second has the rows of the first, or one.
  TensorId mix(TensorId a, TensorId b);
  // Makes a sum small again.
  TensorId bounded(TensorId x);

  RandomProgram& program;
  int depth;
  std::vector<Item> items;
  // Scalars of int32.
  std::vector<TensorId> positions;
  // In a loop's body: an index that runs through these rows.
  TensorId counter = kNoTensor;
  Rows counted_rows;
};

}  // namespace linnet
