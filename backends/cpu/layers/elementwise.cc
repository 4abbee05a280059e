// SPDX-License-Identifier: Apache-2.0

// Turns a run of element-wise nodes into one program, unless a lookup table can replace it.

#include <cmath>
#include <memory_resource>
#include <unordered_map>

#include "backends/cpu/layers/elementwise_layer.h"
#include "backends/cpu/layers/fused_output.h"
#include "backends/cpu/layers/tables.h"
#include "backends/cpu/lowerings.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

using Kind = ElementwiseProgram::Operand::Kind;

// A node needs at most four operands: two inputs, an output and a temporary.
constexpr size_t kMostNodes = ElementwiseProgram::kMostOperands / 4;

Format format_of(DType type) {
  if (is_8_bit(type)) return Format::kBytes;
  if (type == DType::kInt16) return Format::kInt16;
  return type == DType::kFloat16 ? Format::kFloat16 : Format::kFloat32;
}

double scalar_of(const Tensor& tensor) { return load_real(tensor, tensor.data.get(), 0); }

bool is_square_or_cube(const Graph& graph, const Node& power) {
  const Tensor& exponent = graph.input_of(power, 1);
  return is_scalar_constant(exponent) && (scalar_of(exponent) == 2 || scalar_of(exponent) == 3);
}

// Whether the operation has no instruction that finds its second operand in the accumulator.
bool is_irreversible(Op op) {
  return op == Op::kAtan2 || op == Op::kFloorDiv || op == Op::kFloorMod || op == Op::kPow ||
         op == Op::kPrelu;
}

// A CAST reads stored bytes, not real values. And at a discontinuity of CEIL, FLOOR or ROUND, the
// rounding error of a dequantized value could move the result by many LSBs. At the start of a run
// such a node becomes a table, which is exact.
bool must_start_run(const Graph& graph, const Node& node) {
  const bool is_discontinuous =
      node.op == Op::kCeil || node.op == Op::kFloor || node.op == Op::kRound;
  return node.op == Op::kCast || (is_discontinuous && is_8_bit(graph.input_of(node, 0).type));
}

Status check(const Graph& graph, const Node& node) {
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& y = graph.output_of(node);
  if (node.op == Op::kCast) {
    if (is_8_bit(x.type) && y.type == DType::kFloat32) return {};
    return unsupported("there is no tuned cast from ", x.type, " to ", y.type);
  }
  for (const auto* side : {&node.inputs, &node.outputs}) {
    for (const TensorId id : *side) {
      const Tensor& tensor = graph.tensors[id];
      const bool is_real = tensor.type == DType::kFloat32 || tensor.type == DType::kFloat16;
      if (is_real || is_quantized_8_bit(tensor) || is_quantized_int16(tensor)) continue;
      return unsupported("there is no tuned kernel for ", tensor);
    }
  }
  // These are discontinuous, so the rounding error of a dequantized value could change the result.
  const bool is_discontinuous = node.op == Op::kAtan2 || node.op == Op::kFloorDiv ||
                                node.op == Op::kFloorMod ||
                                (node.op == Op::kPow && !is_square_or_cube(graph, node));
  if (is_discontinuous && !is_float(x.type))
    return unsupported("there is no tuned quantized ", node.op);
  const bool cancels = node.op == Op::kAdd || node.op == Op::kSub;
  if (cancels && y.type == DType::kInt16) {
    return check_int16_gain((x.quantization.scale + graph.input_of(node, 1).quantization.scale) /
                            y.quantization.scale);
  }
  return {};
}

bool is_elementwise(const Graph& graph, int node) {
  const Lowering* lowering = node != kNoNode ? find_lowering(graph, graph.nodes[node]) : nullptr;
  return lowering != nullptr && lowering->check == check;
}

// The leaky ReLU's kernel may differ from the table by an LSB. So it is used only where the node
// cannot fuse into a table, and results do not depend on fusion.
bool is_lone_leaky_relu_of_bytes(const Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const auto may_fuse = [&](int other) { return is_elementwise(graph, other); };
  return node.op == Op::kLeakyRelu && is_8_bit(graph.output_of(node).type) &&
         builder.kernels().elementwise.has_leaky_relu_of_bytes &&
         !may_fuse(builder.topology().producer(node.inputs[0])) &&
         std::ranges::none_of(builder.topology().readers(node.outputs[0]), may_fuse);
}

// An 8-bit MAXIMUM or MINIMUM without requantization. Alone, it beats a table, and is as exact.
bool chooses_among_bytes(const Graph& graph, const Node& node) {
  const Tensor& y = graph.output_of(node);
  const auto is_like_y = [&](TensorId id) { return same_encoding(graph.tensors[id], y); };
  return (node.op == Op::kMaximum || node.op == Op::kMinimum) && is_8_bit(y.type) &&
         std::ranges::all_of(node.inputs, is_like_y);
}

// The current node and those right after it that are element-wise on as many elements.
std::vector<int> find_run(const Builder& builder) {
  const Graph& graph = builder.graph();
  const auto significant = [&](int index) {
    const Shape& shape = graph.output_of(graph.nodes[index]).shape;
    return Shape(std::find_if(shape.begin(), shape.end(), [](int32_t size) { return size != 1; }),
                 shape.end());
  };
  std::vector<int> run = {builder.current_node()};
  for (int index = run[0] + 1; index < std::ssize(graph.nodes) && run.size() < kMostNodes;
       ++index) {
    if (builder.is_absorbed(index) || !is_elementwise(graph, index) ||
        must_start_run(graph, graph.nodes[index]) || significant(index) != significant(run[0])) {
      break;
    }
    run.push_back(index);
  }
  return run;
}

// Compiles a run of nodes into an ElementwiseProgram.
class Compiler {
 public:
  Compiler(Builder& builder, std::span<const int> run)
      : builder_(builder), graph_(builder.graph()), run_(run) {}

  ElementwiseProgram compile() {
    program_.instructions.reserve(4 * run_.size());
    program_.operands.reserve(4 * run_.size());
    for (int index = run_.front(); index <= run_.back(); ++index) {
      const Node& node = graph_.nodes[index];
      const Shape& shape = graph_.output_of(node).shape;
      if (index == run_[0] || shape.rank() == 4) program_.shape = shape;
      if (index < run_.back() && silu_product_of(builder_, node) == index + 1) {
        unary(node, {Opcode::kSilu});
        ++index;
      } else {
        compute(node);
      }
      keep_result(index);
    }
    return std::move(program_);
  }

  // The outputs that the program writes in the caller's form.
  const std::vector<TensorId>& outer_outputs() const { return outer_outputs_; }

 private:
  uint8_t add_operand(ElementwiseProgram::Operand operand) {
    program_.operands.push_back(operand);
    return static_cast<uint8_t>(program_.operands.size() - 1);
  }
  void emit(const Instruction& instruction) {
    std::vector<Instruction>& all = program_.instructions;
    if (instruction.opcode != Opcode::kClamp || all.back().opcode != Opcode::kClamp)
      return all.push_back(instruction);
    for (float* bound : {&all.back().min, &all.back().max})
      *bound = std::clamp(*bound, instruction.min, instruction.max);
  }
  void emit_with_constant(Opcode opcode, double value) {
    emit({opcode, add_operand({Kind::kConstant, kNoTensor, static_cast<float>(value)})});
  }

  void emit_with(Opcode opcode, TensorId id, bool ignores_quantization = false) {
    if (const auto temporary = temporaries_.find(id); temporary != temporaries_.end()) {
      return emit({opcode, temporary->second});
    }
    const Tensor& tensor = graph_.tensors[id];
    if (is_scalar_constant(tensor) && !ignores_quantization)
      return emit_with_constant(opcode, scalar_of(tensor));
    const auto [input, is_new] = inputs_.try_emplace(id);
    const TensorId outer = builder_.outer_input(id);
    if (is_new) {
      input->second = add_operand({Kind::kInput, outer != kNoTensor ? outer : builder_.stored(id)});
    }
    emit({.opcode = opcode,
          .operand = input->second,
          .format = format_of(tensor.type),
          .flip = flip_of(tensor, outer),
          .scale = ignores_quantization ? 1 : tensor.quantization.scale,
          .zero_point =
              ignores_quantization ? storage_offset(tensor.type) : stored_zero_point(tensor)});
  }

  void load(TensorId id) {
    if (id != accumulated_) emit_with(Opcode::kLoad, id);
  }
  void unary(const Node& node, const Instruction& instruction) {
    load(node.inputs[0]);
    emit(instruction);
  }
  void binary(const Node& node, Opcode opcode, Opcode reversed) {
    if (node.inputs[1] == accumulated_) return emit_with(reversed, node.inputs[0]);
    // Loading a scalar would fill the accumulator.
    const auto width = [&](size_t input) { return graph_.input_of(node, input).shape.back(); };
    if (node.inputs[0] == accumulated_ || width(0) >= width(1)) return binary(node, opcode);
    load(node.inputs[1]);
    emit_with(reversed, node.inputs[0]);
  }
  void binary(const Node& node, Opcode opcode) {
    load(node.inputs[0]);
    emit_with(opcode, node.inputs[1]);
  }
  // MAXIMUM or MINIMUM. With a constant it is a clamp, which may merge with a neighbouring clamp.
  void extremum(const Node& node, Opcode opcode) {
    const Tensor& other = graph_.input_of(node, 1);
    if (!is_float(other.type) || !is_scalar_constant(other) || std::isnan(scalar_of(other)))
      return binary(node, opcode, opcode);
    Instruction clamp{.opcode = Opcode::kClamp, .min = -INFINITY, .max = INFINITY};
    (opcode == Opcode::kMaximum ? clamp.min : clamp.max) = static_cast<float>(scalar_of(other));
    unary(node, clamp);
  }
  void with_constant(const Node& node, Opcode opcode, double value) {
    load(node.inputs[0]);
    emit_with_constant(opcode, value);
  }

  // Emits the instructions that leave the node's result in the accumulator.
  void compute(const Node& node) {
    switch (node.op) {
      case Op::kAbs:
        return unary(node, {Opcode::kAbs});
      case Op::kAdd:
        return binary(node, Opcode::kAdd, Opcode::kAdd);
      case Op::kAtan2:
        return binary(node, Opcode::kAtan2);
      case Op::kCast:
        return emit_with(Opcode::kLoad, node.inputs[0], true);
      case Op::kCeil:
        return unary(node, {Opcode::kCeil});
      case Op::kCos:
        return unary(node, {Opcode::kCos});
      case Op::kDiv:
        return binary(node, Opcode::kDivide, Opcode::kDivideInto);
      case Op::kElu:
        return unary(node, {.opcode = Opcode::kElu, .scale = node.get<Alpha>().alpha});
      case Op::kExp:
        return unary(node, {Opcode::kExp});
      case Op::kFloor:
        return unary(node, {Opcode::kFloor});
      case Op::kFloorDiv:
        return binary(node, Opcode::kFloorDivide);
      case Op::kFloorMod:
        return binary(node, Opcode::kFloorModulo);
      case Op::kGelu:
        return unary(node, {node.get<Gelu>().approximate ? Opcode::kGeluByTanh : Opcode::kGelu});
      case Op::kHardSwish:
        return unary(node, {Opcode::kHardSwish});
      case Op::kLeakyRelu:
        return with_constant(node, Opcode::kPrelu, node.get<Alpha>().alpha);
      case Op::kLog:
        return unary(node, {Opcode::kLog});
      case Op::kLogistic:
        return unary(node, {Opcode::kLogistic});
      case Op::kMaximum:
        return extremum(node, Opcode::kMaximum);
      case Op::kMinimum:
        return extremum(node, Opcode::kMinimum);
      case Op::kMul:
        if (node.inputs[0] == node.inputs[1]) return unary(node, {Opcode::kSquare});
        return binary(node, Opcode::kMultiply, Opcode::kMultiply);
      case Op::kNeg:
        return with_constant(node, Opcode::kMultiply, -1);
      case Op::kPow:
        if (!is_square_or_cube(graph_, node)) return binary(node, Opcode::kPower);
        return unary(node,
                     {scalar_of(graph_.input_of(node, 1)) == 2 ? Opcode::kSquare : Opcode::kCube});
      case Op::kPrelu:
        return binary(node, Opcode::kPrelu);
      case Op::kRelu0To1:
        return unary(node, {.opcode = Opcode::kClamp, .min = 0, .max = 1});
      case Op::kRound:
        return unary(node, {Opcode::kRound});
      case Op::kRsqrt:
        return unary(node, {Opcode::kRsqrt});
      case Op::kSign:
        return unary(node, {Opcode::kSign});
      case Op::kSin:
        return unary(node, {Opcode::kSin});
      case Op::kSqrt:
        return unary(node, {Opcode::kSqrt});
      case Op::kSquare:
        return unary(node, {Opcode::kSquare});
      case Op::kSquaredDifference:
        return binary(node, Opcode::kSquaredDifference, Opcode::kSquaredDifference);
      case Op::kSub:
        return binary(node, Opcode::kSubtract, Opcode::kSubtractFrom);
      case Op::kTanh:
        return unary(node, {Opcode::kTanh});
      default:  // For the ReLUs, QUANTIZE and DEQUANTIZE, keep_result does the work.
        return load(node.inputs[0]);
    }
  }

  // Applies the node's activation and rounding to the accumulator. Stores the result if it is read
  // outside the run, or by any node that cannot take it from the accumulator.
  void keep_result(int index) {
    const Node& node = graph_.nodes[index];
    const TensorId id = accumulated_ = node.outputs[0];
    const Tensor& y = graph_.tensors[id];
    const std::span<const int> readers = builder_.topology().readers(id);
    const auto inside =
        std::upper_bound(readers.begin(), readers.end(), run_.back()) - readers.begin();
    const bool leaves = builder_.topology().is_output(id) || inside < std::ssize(readers);
    const Activation own = as_activation(node.op);
    const Activation activation = own != Activation::kNone ? own : fused_activation(node);
    const EpilogueParams epilogue = epilogue_params_for(y, activation);
    Instruction encoding{.opcode = Opcode::kClamp,
                         .format = format_of(y.type),
                         .scale = y.quantization.scale,
                         .zero_point = stored_zero_point(y),
                         .min = epilogue.min,
                         .max = epilogue.max};
    if (is_float(y.type) && activation != Activation::kNone) emit(encoding);
    if (leaves) {
      const TensorId outer = builder_.outer(id);
      if (outer != kNoTensor) outer_outputs_.push_back(id);
      encoding.opcode = Opcode::kStore;
      encoding.operand = add_operand({Kind::kOutput, outer != kNoTensor ? outer : id});
      encoding.flip = flip_of(y, outer);
      emit(encoding);
    }
    if (inside == 0) return;
    encoding.opcode = Opcode::kRequantize;
    if (y.type != DType::kFloat32) emit(encoding);
    const Node& next = graph_.nodes[index + 1];
    const bool is_second_operand = is_irreversible(next.op) && next.inputs[1] == id;
    if (inside > 1 || readers[0] != index + 1 || is_second_operand) {
      emit({Opcode::kStore, temporaries_[id] = add_operand({Kind::kTemporary})});
    }
  }

  Builder& builder_;
  const Graph& graph_;
  std::span<const int> run_;
  ElementwiseProgram program_;
  std::vector<TensorId> outer_outputs_;
  TensorId accumulated_ = kNoTensor;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<TensorId, uint8_t> inputs_{&memory_};
  std::pmr::unordered_map<TensorId, uint8_t> temporaries_{&memory_};
};

void lower(Builder& builder, const Node& node) {
  std::vector<int> run = find_run(builder);
  const bool is_fast_alone =
      is_lone_leaky_relu_of_bytes(builder, node) || chooses_among_bytes(builder.graph(), node);
  if (lower_as_table(builder, run, is_fast_alone ? 2 : 1)) return;
  if (is_fast_alone) run.resize(1);
  for (const int index : std::span(run).subspan(1)) builder.absorb(index);
  Compiler compiler(builder, run);
  const ElementwiseProgram program = compiler.compile();
  const auto is_output = [](const auto& operand) { return operand.kind == Kind::kOutput; };
  if (std::any_of(program.operands.begin(), program.operands.end(), is_output))
    add_elementwise(builder, program);
  for (const TensorId id : compiler.outer_outputs()) builder.set_outer_written(id);
}

template <typename... Ops>
constexpr auto lowerings_for(Ops... ops) {
  return std::array{Lowering{ops, check, lower}...};
}

constexpr auto kLowerings =
    lowerings_for(Op::kAbs, Op::kAdd, Op::kAtan2, Op::kCast, Op::kCeil, Op::kCos, Op::kDequantize,
                  Op::kDiv, Op::kElu, Op::kExp, Op::kFloor, Op::kFloorDiv, Op::kFloorMod, Op::kGelu,
                  Op::kHardSwish, Op::kLeakyRelu, Op::kLog, Op::kLogistic, Op::kMaximum,
                  Op::kMinimum, Op::kMul, Op::kNeg, Op::kPow, Op::kPrelu, Op::kQuantize, Op::kRelu,
                  Op::kRelu0To1, Op::kRelu1, Op::kRelu6, Op::kRound, Op::kRsqrt, Op::kSign,
                  Op::kSin, Op::kSqrt, Op::kSquare, Op::kSquaredDifference, Op::kSub, Op::kTanh);

}  // namespace

std::span<const Lowering> elementwise_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
