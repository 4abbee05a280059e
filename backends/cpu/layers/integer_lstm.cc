// The plain integer LSTM that converters emit: four gates, without peepholes, projection or
// normalization. The input's products for all steps are taken first, as matrix products.

#include <atomic>
#include <cmath>

#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/layers/matrix.h"
#include "backends/cpu/layers/recurrent.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/integer_gates.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/base/buffer.h"
#include "runtime/graph/elements.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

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

// Rows are batches. The inputs are the two states, then the four gates' products with the input.
// The arithmetic is exactly the reference's, since a step of error would be fed back and grow.
class IntegerLstmLayer final : public Layer {
 public:
  IntegerLstmLayer(Builder& builder, const Node& node)
      : attributes_(node.get<Recurrent>()),
        sequence_(builder.graph(), node, false),
        cells_(builder.graph().input_of(node, kLstmCellState).shape.back()),
        to_output_(Multiplier::from(0x1p-30F / attributes_.hidden_scale)) {
    name = "lstm";
    rows = sequence_.batches;
    inputs = {builder.stored(node.inputs[kLstmOutputState]), node.inputs[kLstmCellState]};
    add_products(builder, node);
    find_multipliers(builder, node);
    outputs = outputs_of(node, recurrent_pass(node.op, attributes_, 0), 2);
    writes_rows = false;
    slot_bytes_ = round_up(sizeof(int32_t) * cells_ + kArenaSlack, kBufferAlignment);
    scratch_bytes = kSlots * slot_bytes_;
  }

  void run(const Memory& memory, Range range) const override {
    const auto slot = [&](int index) { return memory.scratch() + index * slot_bytes_; };
    auto* cell_memory = reinterpret_cast<int16_t*>(slot(kMemorySlot));
    for (int64_t batch = range.begin; batch < range.end; ++batch) {
      const std::byte* state = memory.at<std::byte>(inputs[0], batch * cells_);
      std::copy_n(memory.at<int16_t>(inputs[1], batch * cells_), cells_, cell_memory);
      for (int64_t time = 0; time < sequence_.steps; ++time) {
        const int64_t first = sequence_.row(batch, time) * cells_;
        if (gemms_[0].widens()) {
          gemms_[0].widen(state, slot(kWideSlot), cells_);
          state = slot(kWideSlot);
        }
        Products products;
        for (int gate = 0; gate < kGateCount; ++gate) {
          gemms_[gate].multiply(memory, dense_rows(state, 1, 0), 0, {0, cells_},
                                {.pixel = 0, .channels = cells_, .elsewhere = slot(gate)});
          products.from_input[gate] = memory.at<int32_t>(inputs[2 + gate], first);
          products.from_state[gate] = reinterpret_cast<const int32_t*>(slot(gate));
        }
        step(products, cell_memory, memory.at<uint8_t>(outputs[0], first));
        state = memory.at<std::byte>(outputs[0], first);
      }
      if (outputs.size() == 1) continue;
      std::copy_n(state, cells_, memory.at<std::byte>(outputs[1], batch * cells_));
      std::copy_n(cell_memory, cells_, memory.at<int16_t>(outputs[2], batch * cells_));
    }
  }

 private:
  enum { kMemorySlot = kGateCount, kWideSlot, kSlots };
  struct Products {
    const int32_t* from_input[kGateCount];
    const int32_t* from_state[kGateCount];
  };

  void add_products(Builder& builder, const Node& node) {
    const Graph& graph = builder.graph();
    const TensorId x = builder.stored(node.inputs[kLstmX]);
    const auto filter = [&](int weights, int operand, TensorId bias) {
      const Tensor& tensor = graph.input_of(node, weights);
      return Filter{.weights = node.inputs[weights],
                    .encoding = {.type = tensor.type},
                    .is_stored_form = !tensor.is_constant(),
                    .bias = bias,
                    .input_zero_point = stored_zero_point(graph.input_of(node, operand))};
    };
    const auto pixels = static_cast<int32_t>(rows * sequence_.steps);
    for (int gate = 0; gate < kGateCount; ++gate) {
      inputs.push_back(builder.temporary(DType::kInt32, {pixels, cells_}));
      add_matrix_product(
          builder, x, filter(kLstmInputWeights + gate, kLstmX, node.inputs[kLstmGateBiases + gate]),
          {pixels, graph.input_of(node, kLstmX).shape.back(), cells_},
          {.y = inputs.back(), .stores_sums = true});
    }
    double total_ns = 20.0 * pixels * cells_;
    for (int gate = 0; gate < kGateCount; ++gate) {
      gemms_.emplace_back(
          builder, filter(kLstmRecurrentWeights + gate, kLstmOutputState, kNoTensor),
          Gemm::Size{1, cells_, 1, cells_, 1}, Destination{.y = kNoTensor, .stores_sums = true});
      gemms_.back().attach(*this, pixels);
      total_ns += ns;
    }
    ns = total_ns;
  }

  void find_multipliers(const Builder& builder, const Node& node) {
    const auto scale = [&](int input) {
      return builder.graph().input_of(node, input).quantization.scale;
    };
    for (int gate = 0; gate < kGateCount; ++gate) {
      from_input_[gate] =
          Multiplier::from(scale(kLstmInputWeights + gate) * scale(kLstmX) / kGateScale);
      from_state_[gate] = Multiplier::from(scale(kLstmRecurrentWeights + gate) *
                                           scale(kLstmOutputState) / kGateScale);
    }
    exponent_ = memory_exponent(builder.graph().input_of(node, kLstmCellState));
    limit_ = static_cast<int32_t>(
        saturate(attributes_.cell_clip / scale(kLstmCellState), range_of(DType::kInt16)));
  }

  void step(const Products& products, int16_t* memory, uint8_t* output) const {
    for (int32_t i = 0; i < cells_; ++i) {
      const auto gate = [&](int index) {
        const int64_t first =
            saturate_to_int16(multiply(products.from_input[index][i], from_input_[index]));
        return saturate_to_int16(first +
                                 multiply(products.from_state[index][i], from_state_[index]));
      };
      const int32_t kept = rounding_shift_right(sigmoid(gate(1)) * memory[i], 15);
      const int32_t added =
          rounding_shift_right(sigmoid(gate(0)) * tanh(gate(2), kGateIntegerBits), 30 + exponent_);
      memory[i] =
          saturate_to_int16(limit_ > 0 ? std::clamp(kept + added, -limit_, limit_) : kept + added);
      const int64_t hidden =
          multiply(sigmoid(gate(3)) * tanh(memory[i], 15 + exponent_), to_output_);
      output[i] = static_cast<uint8_t>(std::clamp<int64_t>(
          hidden + attributes_.hidden_zero_point + storage_offset(DType::kInt8), 0, 255));
    }
  }

  Recurrent attributes_;
  Sequence sequence_;
  int32_t cells_;
  std::vector<Gemm> gemms_;
  size_t slot_bytes_ = 0;
  Multiplier from_input_[kGateCount];
  Multiplier from_state_[kGateCount];
  Multiplier to_output_;
  int exponent_ = 0;
  int32_t limit_ = 0;
};

bool has_wide_gates(const Graph& graph, const Node& node) {
  const auto may_wrap = [&](int x, int index, const Tensor* bias) {
    const Tensor& weights = graph.input_of(node, index);
    return weights.shape.is_static() &&
           sums_may_wrap(graph.input_of(node, x), weights, weights.shape.back(), bias);
  };
  for (int gate = 0; gate < kGateCount; ++gate) {
    if (may_wrap(kLstmX, kLstmInputWeights + gate, &graph.input_of(node, kLstmGateBiases + gate)) ||
        may_wrap(kLstmOutputState, kLstmRecurrentWeights + gate, nullptr)) {
      return true;
    }
  }
  return false;
}

Status check(const Graph& graph, const Node& node) {
  const DType type = graph.input_of(node, kLstmX).type;
  if (type != DType::kInt8) return unsupported("there is no tuned LSTM for ", type);
  for (int index = kLstmInputWeights; index < kLstmInputCount; ++index) {
    const bool is_weights = index < kLstmPeepholeWeights;
    const bool is_bias = index >= kLstmGateBiases && index < kLstmProjectionWeights;
    if (is_given(graph, node, index) !=
        (is_weights || is_bias || index == kLstmOutputState || index == kLstmCellState)) {
      return unsupported(
          "only the integer LSTM with four gates and no peepholes, projection or "
          "normalization is tuned");
    }
    if ((is_weights || is_bias) &&
        graph.input_of(node, index).type != (is_bias ? DType::kInt32 : type)) {
      return unsupported("there is no tuned LSTM for ", type, " with ",
                         graph.input_of(node, index).type, " operands");
    }
  }
  const int bits = 15 + memory_exponent(graph.input_of(node, kLstmCellState));
  if (bits < 0 || bits > 7) return unsupported("the cell state has ", bits, " integer bits");
  if (has_wide_gates(graph, node)) return unsupported("a gate's sums could overflow 32 bits");
  return check_sequence(graph, node);
}

void lower(Builder& builder, const Node& node) {
  builder.add(std::make_unique<IntegerLstmLayer>(builder, node));
  clear_working_memory(builder, node);
}

bool is_on_integers(const Graph& graph, const Node& node) {
  return !is_float(graph.input_of(node, kLstmX).type);
}

constexpr Lowering kLowerings[] = {
    {Op::kLstm, check, lower, is_on_integers},
    {Op::kQuantizedLstm, check, lower},
    {Op::kUnidirectionalSequenceLstm, check, lower, is_on_integers},
};

}  // namespace

std::span<const Lowering> integer_lstm_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
