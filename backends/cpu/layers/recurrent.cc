// The plain sequence LSTM that converters emit: four gates, without peepholes, projection or
// normalization. The input's products for all steps are taken first, as matrix products.

#include "backends/cpu/kernels/recurrent.h"

#include <atomic>
#include <cmath>

#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/layers/matrix.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/integer_gates.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/base/buffer.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/op.h"
#include "runtime/ops/recurrent_attributes.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

constexpr int kGates = 4;

// Rows are batches. The inputs are the two states, then the four gates' products with the input.
class LstmLayer : public Layer {
 public:
  LstmLayer(Builder& builder, const Node& node)
      : attributes_(node.get<Recurrent>()), cells_(builder.graph().output_of(node).shape.back()) {
    const Graph& graph = builder.graph();
    const Shape& x = graph.input_of(node, kLstmX).shape;
    const Tensor& state = graph.input_of(node, kLstmOutputState);
    element_bytes_ = element_size(state.type);
    memory_bytes_ = cells_ * element_size(graph.input_of(node, kLstmCellState).type);
    name = "lstm";
    rows = x[attributes_.time_major ? 1 : 0];
    steps_ = x[attributes_.time_major ? 0 : 1];
    inputs = {builder.stored(node.inputs[kLstmOutputState]), node.inputs[kLstmCellState]};
    const TensorId stored_x = builder.stored(node.inputs[kLstmX]);
    const auto filter = [&](int weights, int operand, TensorId bias) {
      const Tensor& tensor = graph.input_of(node, weights);
      return Filter{.weights = node.inputs[weights],
                    .encoding = {.type = tensor.type},
                    .is_stored_form = !tensor.is_constant(),
                    .bias = bias,
                    .input_zero_point = stored_zero_point(graph.input_of(node, operand))};
    };
    for (int gate = 0; gate < kGates; ++gate) {
      const auto pixels = static_cast<int32_t>(rows * steps_);
      inputs.push_back(builder.temporary(DType::kInt32, {pixels, cells_}));
      add_matrix_product(
          builder, stored_x,
          filter(kLstmInputWeights + gate, kLstmX, node.inputs[kLstmGateBiases + gate]),
          {pixels, x[2], cells_}, {.y = inputs.back(), .stores_sums = true});
    }
    double total_ns = 20.0 * static_cast<double>(rows * steps_ * cells_) / builder.kernels().lanes;
    for (int gate = 0; gate < kGates; ++gate) {
      gemms_.emplace_back(
          builder, filter(kLstmRecurrentWeights + gate, kLstmOutputState, kNoTensor),
          Gemm::Size{1, cells_, 1, cells_, 1}, Destination{.y = kNoTensor, .stores_sums = true});
      gemms_.back().attach(*this, rows * steps_);
      total_ns += ns;
    }
    ns = total_ns;
    outputs = node.outputs;
    writes_rows = false;
    slot_bytes_ = round_up(sizeof(float) * cells_ + kArenaSlack, kBufferAlignment);
    scratch_bytes = kSlots * slot_bytes_;
  }

  void run(const Memory& memory, Range range) const override {
    const auto slot = [&](int index) { return memory.scratch() + index * slot_bytes_; };
    const int64_t state_bytes = cells_ * element_bytes_;
    for (int64_t batch = range.begin; batch < range.end; ++batch) {
      const std::byte* state = memory.at<std::byte>(inputs[0], batch * state_bytes);
      std::memcpy(slot(kMemorySlot), memory.at<std::byte>(inputs[1], batch * memory_bytes_),
                  memory_bytes_);
      for (int64_t time = 0; time < steps_; ++time) {
        const int64_t row = attributes_.time_major ? time * rows + batch : batch * steps_ + time;
        if (gemms_[0].widens()) {
          gemms_[0].widen(state, slot(kWideSlot), cells_);
          state = slot(kWideSlot);
        }
        Products products;
        for (int gate = 0; gate < kGates; ++gate) {
          gemms_[gate].multiply(memory, dense_rows(state, 1, 0), 0, {0, cells_},
                                {.pixel = 0, .channels = cells_, .elsewhere = slot(gate)});
          products.from_input[gate] = memory.at<int32_t>(inputs[2 + gate], row * cells_);
          products.from_state[gate] = slot(gate);
        }
        auto* output = memory.at<std::byte>(outputs[0], row * state_bytes);
        step(products, slot(kMemorySlot), output);
        state = output;
      }
      if (outputs.size() > 1)
        std::memcpy(memory.at<std::byte>(outputs[1], batch * state_bytes), state, state_bytes);
      if (outputs.size() > 2)
        std::memcpy(memory.at<std::byte>(outputs[2], batch * memory_bytes_), slot(kMemorySlot),
                    memory_bytes_);
    }
  }

 protected:
  // Floats or int32 sums.
  struct Products {
    const void* from_input[kGates];
    const void* from_state[kGates];
  };
  virtual void step(const Products& products, void* cell_memory, void* output) const = 0;

  Recurrent attributes_;
  int32_t cells_;

 private:
  enum { kMemorySlot = kGates, kWideSlot, kSlots };
  std::vector<Gemm> gemms_;
  int64_t steps_;
  int64_t element_bytes_;
  int64_t memory_bytes_;
  size_t slot_bytes_;
};

class FloatLstmLayer final : public LstmLayer {
 public:
  FloatLstmLayer(Builder& builder, const Node& node)
      : LstmLayer(builder, node), kernels_(builder.kernels().recurrent) {}

 private:
  void step(const Products& products, void* cell_memory, void* output) const override {
    LstmStep task{.memory = static_cast<float*>(cell_memory),
                  .output = static_cast<float*>(output),
                  .cells = cells_,
                  .memory_limit = attributes_.cell_clip > 0 ? attributes_.cell_clip : INFINITY};
    for (int gate = 0; gate < kGates; ++gate) {
      task.from_input[gate] = static_cast<const float*>(products.from_input[gate]);
      task.from_state[gate] = static_cast<const float*>(products.from_state[gate]);
    }
    kernels_.lstm_step(task);
  }

  const RecurrentKernels& kernels_;
};

// The fixed-point functions are slow, and a whole table of one would delay start-up by
// milliseconds. So the process remembers each result as it is first needed.
template <typename Function>
int32_t remembered(size_t table, int16_t x, Function function) {
  constexpr size_t kTables = 8;
  static uint16_t results[kTables][1 << 16];
  const std::atomic_ref entry(results[table][static_cast<uint16_t>(x)]);
  uint16_t biased = entry.load(std::memory_order_relaxed);
  if (biased == 0) entry.store(biased = function(x) + 0x8000, std::memory_order_relaxed);
  return biased - 0x8000;
}

int32_t sigmoid(int16_t x) { return remembered(0, x, fixed_sigmoid); }
int32_t tanh(int16_t x, int integer_bits) {
  return remembered(integer_bits, x,
                    [=](int16_t value) { return fixed_tanh(value, integer_bits); });
}

int memory_exponent(const Tensor& memory) {
  return static_cast<int>(std::lround(std::log2(memory.quantization.scale)));
}

// Exactly the reference's arithmetic, since a step of error would be fed back and grow.
class IntegerLstmLayer final : public LstmLayer {
 public:
  IntegerLstmLayer(Builder& builder, const Node& node)
      : LstmLayer(builder, node),
        to_output_(Multiplier::from(0x1p-30F / attributes_.hidden_scale)) {
    const auto scale = [&](int input) {
      return builder.graph().input_of(node, input).quantization.scale;
    };
    for (int gate = 0; gate < kGates; ++gate) {
      from_input_[gate] =
          Multiplier::from(scale(kLstmInputWeights + gate) * scale(kLstmX) / kGateScale);
      from_state_[gate] = Multiplier::from(scale(kLstmRecurrentWeights + gate) *
                                           scale(kLstmOutputState) / kGateScale);
    }
    exponent_ = memory_exponent(builder.graph().input_of(node, kLstmCellState));
    limit_ = static_cast<int32_t>(
        saturate(attributes_.cell_clip / scale(kLstmCellState), range_of(DType::kInt16)));
  }

 private:
  void step(const Products& products, void* cell_memory, void* output) const override {
    auto* memory = static_cast<int16_t*>(cell_memory);
    for (int32_t i = 0; i < cells_; ++i) {
      const auto gate = [&](int index) {
        const int64_t first = saturate_to_int16(multiply(
            static_cast<const int32_t*>(products.from_input[index])[i], from_input_[index]));
        return saturate_to_int16(
            first + multiply(static_cast<const int32_t*>(products.from_state[index])[i],
                             from_state_[index]));
      };
      const int32_t kept = rounding_shift_right(sigmoid(gate(1)) * memory[i], 15);
      const int32_t added =
          rounding_shift_right(sigmoid(gate(0)) * tanh(gate(2), kGateIntegerBits), 30 + exponent_);
      memory[i] =
          saturate_to_int16(limit_ > 0 ? std::clamp(kept + added, -limit_, limit_) : kept + added);
      const int64_t hidden =
          multiply(sigmoid(gate(3)) * tanh(memory[i], 15 + exponent_), to_output_);
      static_cast<uint8_t*>(output)[i] = static_cast<uint8_t>(std::clamp<int64_t>(
          hidden + attributes_.hidden_zero_point + storage_offset(DType::kInt8), 0, 255));
    }
  }

  Multiplier from_input_[kGates];
  Multiplier from_state_[kGates];
  Multiplier to_output_;
  int exponent_;
  int32_t limit_;
};

bool has_wide_gates(const Graph& graph, const Node& node) {
  const auto may_wrap = [&](int x, int index, const Tensor* bias) {
    const Tensor& weights = graph.input_of(node, index);
    return weights.shape.is_static() &&
           sums_may_wrap(graph.input_of(node, x), weights, weights.shape.back(), bias);
  };
  for (int gate = 0; gate < kGates; ++gate) {
    if (may_wrap(kLstmX, kLstmInputWeights + gate, &graph.input_of(node, kLstmGateBiases + gate)) ||
        may_wrap(kLstmOutputState, kLstmRecurrentWeights + gate, nullptr)) {
      return true;
    }
  }
  return false;
}

Status check(const Graph& graph, const Node& node) {
  const auto is_given = [&](int index) {
    return node.has_input(index) && graph.input_of(node, index).shape.elements() != 0;
  };
  const DType type = graph.input_of(node, kLstmX).type;
  if (type != DType::kFloat32 && type != DType::kInt8)
    return unsupported("there is no tuned LSTM for ", type);
  for (int index = kLstmInputWeights; index < kLstmInputCount; ++index) {
    const bool is_weights = index < kLstmPeepholeWeights;
    const bool is_bias = index >= kLstmGateBiases && index < kLstmProjectionWeights;
    if (is_given(index) !=
        (is_weights || is_bias || index == kLstmOutputState || index == kLstmCellState)) {
      return unsupported(
          "only the LSTM with four gates and no peepholes, projection or normalization is tuned");
    }
    const DType wanted = is_bias && type == DType::kInt8 ? DType::kInt32 : type;
    if ((is_weights || is_bias) && graph.input_of(node, index).type != wanted) {
      return unsupported("there is no tuned LSTM for ", type, " with ",
                         graph.input_of(node, index).type, " operands");
    }
    if (is_weights && graph.input_of(node, index).shape.rank() == 1) {
      return unsupported("there is no tuned LSTM with diagonal recurrent weights");
    }
  }
  if (type == DType::kInt8) {
    const int bits = 15 + memory_exponent(graph.input_of(node, kLstmCellState));
    if (bits < 0 || bits > 7) return unsupported("the cell state has ", bits, " integer bits");
    if (has_wide_gates(graph, node)) return unsupported("a gate's sums could overflow 32 bits");
  } else if (const DType memory = graph.input_of(node, kLstmCellState).type; memory != type) {
    return unsupported("there is no tuned LSTM with a cell state of ", memory);
  } else if (node.get<Recurrent>().activation != Activation::kTanh) {
    return unsupported("only the LSTM with tanh is tuned");
  }
  const Shape& x = graph.input_of(node, kLstmX).shape;
  if (x.is_static() && x.elements() == 0) return unsupported("the input is empty");
  return {};
}

void lower(Builder& builder, const Node& node) {
  if (builder.graph().input_of(node, kLstmX).type == DType::kFloat32) {
    builder.add(std::make_unique<FloatLstmLayer>(builder, node));
  } else {
    builder.add(std::make_unique<IntegerLstmLayer>(builder, node));
  }
}

constexpr Lowering kLowerings[] = {{Op::kUnidirectionalSequenceLstm, check, lower}};

}  // namespace

std::span<const Lowering> recurrent_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
