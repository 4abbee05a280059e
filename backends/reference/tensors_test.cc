// SPDX-License-Identifier: Apache-2.0

// The element-wise, reduction, layout and indexing kernels must stay inside their tensors for
// whatever their shape rules accept. Nodes are drawn at random from the rows' signatures.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/reference/kernel.h"
#include "runtime/plan/test_graph.h"

namespace linnet::reference {
namespace {

class RandomNode : public TestGraph {
 public:
  RandomNode(const OpRow& row, std::mt19937& random) : random_(random), same_(type_in(row.types)) {
    for (int rank = below(4); rank > 0; --rank) usual_shape_.push_back(size());
    Node node{.op = row.op, .attributes = attributes_for(row.op)};
    std::vector<TensorId>* side = &node.inputs;
    for (const char* letter = row.signature; *letter != '\0'; ++letter) {
      if (*letter == '>') side = &node.outputs;
      if (std::strchr(" ->?+", *letter) != nullptr) continue;
      const int count = letter[1] == '?' ? below(2) : 1 + (letter[1] == '+' ? below(3) : 0);
      for (int i = 0; i < count; ++i) side->push_back(operand(*letter, side == &node.inputs));
    }
    nodes = {node};
  }

  // Whether the rule accepts the node, and it is neither empty nor slow.
  bool resolve() {
    if (!check_signature(*this, nodes[0]).ok() || !infer_shapes(*this, nodes[0]).ok()) return false;
    int64_t elements = 0;
    for (const TensorId id : nodes[0].outputs) elements += tensors[id].shape.elements();
    return elements > 0 && elements < 4096;
  }

 private:
  int32_t below(int32_t limit) { return static_cast<int32_t>(random_() % limit); }
  bool flag() { return below(2) == 0; }
  int32_t size() { return below(12) == 0 ? 0 : 1 + below(3); }
  int64_t number() {
    constexpr int64_t kHostile[] = {-1, -2, 7, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    return below(8) == 0 ? kHostile[below(std::size(kHostile))] : below(3);
  }
  int32_t small() { return static_cast<int32_t>(number()); }

  DType type_in(TypeSet allowed) {
    for (;;) {
      const auto type = static_cast<DType>(below(12));
      if ((type_bit(type) & allowed) != 0) return type;
    }
  }

  DType type_for(char letter) {
    if (letter == 'T' || (letter == '*' && flag())) return same_;
    if (letter == 'B') return DType::kBool;
    if (letter == 'F') return type_in(types::kFloats);
    return type_in(letter == 'I' || flag() ? types::kIndices : types::kAny);
  }

  Shape related_shape() {
    if (inputs_made_++ == 0 && below(4) != 0) return usual_shape_;
    const int rank = usual_shape_.rank();
    const Shape choices[] = {usual_shape_, usual_shape_,    {}, {}, {rank}, {rank}, {rank, 2},
                             {size()},     {size(), size()}};
    return choices[below(std::size(choices))];
  }

  TensorId operand(char letter, bool is_input) {
    Tensor tensor{.type = type_for(letter)};
    if ((type_bit(tensor.type) & types::kQuantized) != 0 && below(4) != 0) {
      constexpr float kScales[] = {0.1F, 0.1F, 1, 1e-38F, 3e38F};
      const IntegerRange range = range_of(tensor.type);
      tensor.quantization = {kScales[below(5)], static_cast<int32_t>(flag() ? 0 : range.max)};
    }
    if (!is_input) return add(tensor);
    tensor.shape = related_shape();
    const std::shared_ptr<void> data = allocate_constant(tensor.bytes());
    for (int64_t i = 0; i < tensor.shape.elements(); ++i) {
      store_integer(tensor.type, data.get(), i, number());
      if (is_float(tensor.type) && below(16) == 0) store_real(tensor, data.get(), i, NAN);
    }
    tensor.data = data;
    return add(tensor);
  }

  Attributes attributes_for(Op op) {
    switch (op) {
      case Op::kArgMax:
      case Op::kArgMin:
        return ArgReduction{small(), flag()};
      case Op::kChannelShuffle:
        return ChannelShuffle{small(), small()};
      case Op::kCumsum:
        return Cumsum{small(), flag(), flag()};
      case Op::kDiv:
        return Division{static_cast<Activation>(below(4)), flag()};
      case Op::kGather:
        return Gather{small(), small()};
      case Op::kLeakyRelu:
        return Alpha{static_cast<float>(number())};
      case Op::kMirrorPad:
        return MirrorPad{flag()};
      case Op::kReverseSequence:
        return ReverseSequence{small(), small()};
      case Op::kStridedSlice:
        return StridedSlice{small(), small(), small(), small(), small(), flag(), flag(), flag()};
      default:
        if (attribute_type_of(op) == attribute_type<Axis>()) return Axis{small()};
        if (attribute_type_of(op) == attribute_type<Reduction>()) return Reduction{flag(), flag()};
        return {};
    }
  }

  std::mt19937& random_;
  DType same_;
  Shape usual_shape_;
  int inputs_made_ = 0;
};

// Runs the node with each tensor between margins of `filler`, which also fills the outputs at
// first. Returns the outputs' bytes, or nothing if the kernel refuses its data.
std::optional<std::string> run_between_margins(const Graph& graph, char filler) {
  const std::string margin(256, filler);
  std::vector<std::string> memory;
  std::vector<Value> values;
  memory.reserve(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) {
    const std::string contents = tensor.is_constant()
                                     ? std::string(tensor.values<char>(), tensor.bytes())
                                     : std::string(tensor.bytes(), filler);
    memory.push_back(margin + contents + margin);
    values.push_back({memory.back().data() + margin.size(), contents.size(), tensor.shape});
  }
  Scratch scratch;
  Call call(graph, graph.nodes[0], values, scratch);
  const Status status = find_kernel(call.op())->run(call);
  std::string result;
  for (const TensorId id : graph.nodes[0].outputs) {
    EXPECT_TRUE(memory[id].starts_with(margin) && memory[id].ends_with(margin));
    result += memory[id].substr(margin.size(),
                                values[id].shape.elements() * element_size(graph.tensors[id].type));
  }
  return status.ok() ? std::optional(result) : std::nullopt;
}

TEST(ReferenceTensorKernels, WriteAllOfTheirOutputsAndTouchNothingElse) {
  constexpr int kRuns = 100;
  std::mt19937 random(1);
  for (const auto family : {elementwise_rows, indexing_rows, layout_rows, reduction_rows}) {
    for (const OpRow& row : family()) {
      SCOPED_TRACE(row.name);
      int runs = 0;
      for (int tries = 0; tries < 200 * kRuns && runs < kRuns; ++tries) {
        RandomNode node(row, random);
        if (!node.resolve()) continue;
        const std::optional<std::string> result = run_between_margins(node, 0);
        ASSERT_EQ(result, run_between_margins(node, 0x55));
        if (result) ++runs;
      }
      EXPECT_GE(runs, kRuns / 10);
    }
  }
}

}  // namespace
}  // namespace linnet::reference
