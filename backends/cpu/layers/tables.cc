// SPDX-License-Identifier: Apache-2.0

// Functions of one quantized tensor, as tables. The reference device computes them, so they are
// exact.

#include "backends/cpu/layers/tables.h"

#include <numeric>

#include "backends/cpu/layers/elementwise_layer.h"
#include "backends/cpu/lowerings.h"
#include "runtime/device/device.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/single_node.h"

namespace linnet::cpu {
namespace {

// The longest prefix of `run` that is a function of one 8-bit tensor with one 8-bit result.
std::optional<Excerpt> find_byte_function(const Builder& builder, std::span<const int> run) {
  const Graph& graph = builder.graph();
  const std::vector<TensorId>& inputs = graph.nodes[run[0]].inputs;
  if (!is_8_bit(graph.tensors[inputs[0]].type)) return std::nullopt;
  std::optional<Excerpt> longest;
  for (size_t count = 1; count <= run.size(); ++count) {
    Excerpt excerpt = extract(graph, builder.topology(), run.first(count));
    const Graph& part = excerpt.graph;
    const auto varies = [](const Tensor& tensor) {
      return tensor.is_constant() && !is_scalar_constant(tensor);
    };
    if (part.inputs.size() != 1 || std::any_of(part.tensors.begin(), part.tensors.end(), varies))
      break;
    if (part.outputs.size() == 1 && is_8_bit(part.tensors[part.outputs[0]].type))
      longest = std::move(excerpt);
  }
  return longest;
}

// Fills in the results of a unary node for all int16 values. Plans share them, like weights.
class TabulateLayer final : public Layer {
 public:
  static constexpr int32_t kEntries = 1 << 16;

  TabulateLayer(Builder& builder, const Node& node)
      : function_(graph_of_one(builder.graph(), node)) {
    name = "tabulate";
    outputs = {builder.temporary(DType::kInt16, {kEntries})};
    Fingerprint fingerprint;
    add_operation(fingerprint.add(recipe_of(name)), node);
    for (Tensor& tensor : function_.tensors) {
      tensor = {tensor.type, {kEntries}, tensor.quantization};
      hash_tensor_type(fingerprint, tensor);
    }
    recipe = fingerprint.digest();
    checks_data = true;
  }

  // The reference's kernels return a status, so the work is done here.
  Status check(const Memory& memory) const override {
    std::vector<uint16_t> arguments(kEntries);
    std::iota(arguments.begin(), arguments.end(), 0);
    Value values[] = {{arguments.data(), 0, {kEntries}},
                      {memory.at<uint16_t>(outputs[0]), kEntries * sizeof(uint16_t), {kEntries}}};
    return run_reference_kernel(function_, function_.nodes[0], values);
  }
  void run(const Memory& /*memory*/, Range /*range*/) const override {}

 private:
  Graph function_;
};

bool is_on_int16(const Graph& graph, const Node& node) {
  return is_quantized_int16(graph.input_of(node, 0)) && is_quantized_int16(graph.output_of(node));
}

void lower_int16_function(Builder& builder, const Node& node) {
  auto tabulate = std::make_unique<TabulateLayer>(builder, node);
  const TensorId table = tabulate->outputs[0];
  builder.add(std::move(tabulate));
  add_wide_table(builder, node.inputs[0], node.outputs[0], table);
}

constexpr Lowering int16_table(Op op) {
  return {op, check_any_type, lower_int16_function, is_on_int16};
}

// TFLite interpolates the first four from a table, and the others are discontinuous. Computed in
// float32, they would be off by many LSBs.
constexpr Lowering kLowerings[] = {
    int16_table(Op::kExp),   int16_table(Op::kGelu), int16_table(Op::kLog),
    int16_table(Op::kRsqrt), int16_table(Op::kCeil), int16_table(Op::kFloor),
    int16_table(Op::kRound),
};

}  // namespace

bool lower_as_table(Builder& builder, std::span<const int> run, size_t least_nodes) {
  std::optional<Excerpt> function = find_byte_function(builder, run);
  if (!function || function->graph.nodes.size() < least_nodes) return false;
  Graph& graph = function->graph;
  for (Tensor& tensor : graph.tensors) tensor.shape = {tensor.is_constant() ? 1 : 256};
  const TensorId x = function->inputs[0];
  const TensorId y = function->outputs[0];
  const TensorId outer_x = builder.outer_input(x);
  const TensorId outer_y = builder.outer(y);
  // A table takes and gives the caller's form at no cost.
  const auto flip = [&](TensorId id, TensorId outer) {
    return outer != kNoTensor ? 0 : storage_offset(builder.tensor(id).type);
  };
  std::vector<uint8_t> identity(256);
  std::iota(identity.begin(), identity.end(), 0);
  std::vector<uint8_t> table = identity;
  for (uint8_t& entry : table) entry ^= flip(x, outer_x);
  const void* const arguments[] = {table.data()};
  const Result<std::vector<Tensor>> results = evaluate(reference_device(), graph, arguments, {});
  if (!results.ok()) return false;
  for (size_t i = 0; i < table.size(); ++i) {
    table[i] = results->front().values<uint8_t>()[i] ^ flip(y, outer_y);
  }

  for (const int index : run.subspan(1, graph.nodes.size() - 1)) builder.absorb(index);
  const bool is_inside = outer_x == kNoTensor && outer_y == kNoTensor;
  if (is_inside && table == identity && builder.view(y, x, 0)) return true;
  add_table(builder, outer_x != kNoTensor ? outer_x : x, outer_y != kNoTensor ? outer_y : y, table);
  if (outer_y != kNoTensor) builder.set_outer_written(y);
  return true;
}

std::span<const Lowering> table_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
