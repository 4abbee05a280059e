// SPDX-License-Identifier: Apache-2.0

// The LSTM with int8 activations and int16 gates. GEMMs first multiply the whole input sequence.

#include <atomic>
#include <cmath>

#include "backends/cpu/layers/gemm.h"
#include "backends/cpu/layers/matrix.h"
#include "backends/cpu/layers/recurrent.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/integer_gates.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/base/buffer.h"
#include "runtime/graph/elements.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

constexpr int kMostCellStateBits = 15;

// The fixed-point functions are slow, and a whole table of one would delay start-up by
// milliseconds. So each result is memoized, for the whole process, when it is first needed.
template <typename Function>
int32_t memoized(size_t table, int16_t x, Function function) {
  constexpr size_t kTables = kMostCellStateBits + 2;
  static uint16_t results[kTables][1 << 16];
  const std::atomic_ref entry(results[table][static_cast<uint16_t>(x)]);
  uint16_t biased = entry.load(std::memory_order_relaxed);
  if (biased == 0) entry.store(biased = function(x) + 0x8000, std::memory_order_relaxed);
  return biased - 0x8000;
}

int32_t sigmoid(int16_t x) { return memoized(kMostCellStateBits + 1, x, fixed_sigmoid); }
int32_t tanh(int16_t x, int integer_bits) {
  return memoized(integer_bits, x, [=](int16_t value) { return fixed_tanh(value, integer_bits); });
}

int cell_state_exponent(const Tensor& cell_state) {
  return static_cast<int>(std::lround(std::log2(cell_state.quantization.scale)));
}

uint8_t stored_byte(int64_t value) {
  return static_cast<uint8_t>(std::clamp<int64_t>(value + storage_offset(DType::kInt8), 0, 255));
}

// Rows are batches, and the first inputs are the two states. The arithmetic is exactly the
// reference's, since an error of one LSB would be fed back and grow.
class IntegerLstmLayer final : public Layer {
 public:
  IntegerLstmLayer(Builder& builder, const Node& node)
      : attributes_(node.get<Recurrent>()),
        sequence_(builder.graph(), node, false),
        cells_(builder.graph().input_of(node, kLstmCellState).shape.back()),
        width_(builder.graph().input_of(node, kLstmOutputState).shape.back()),
        exponent_(cell_state_exponent(builder.graph().input_of(node, kLstmCellState))),
        to_hidden_(Multiplier::from(0x1p-30F / attributes_.hidden_scale)),
        hidden_zero_point_(attributes_.hidden_zero_point) {
    const Graph& graph = builder.graph();
    const RecurrentPass pass = recurrent_pass(node.op, attributes_, 0);
    name = "lstm";
    rows = sequence_.batches;
    inputs = {builder.stored(node.inputs[kLstmOutputState]), node.inputs[kLstmCellState]};
    cell_limit_ = clip_limit(attributes_.cell_clip, graph.input_of(node, kLstmCellState));
    ns = 20.0 * static_cast<double>(rows * sequence_.steps * cells_);
    for (int index = 0; index < kGateCount; ++index) {
      if (is_given(graph, node, kLstmInputWeights + index)) add_gate(builder, node, pass, index);
    }
    if (is_given(graph, node, kLstmProjectionWeights)) add_projection(builder, node);
    outputs = outputs_of(node, pass, 2);
    writes_rows = false;
    slot_bytes_ =
        round_up(sizeof(int32_t) * std::max(cells_, width_) + kArenaSlack, kBufferAlignment);
    scratch_bytes = kSlots * slot_bytes_;
  }

  void run(const Memory& memory, Range range) const override {
    auto* cell_state = slot<int16_t>(memory, kCellStateSlot);
    for (int64_t batch = range.begin; batch < range.end; ++batch) {
      const uint8_t* state = memory.at<uint8_t>(inputs[0], batch * width_);
      std::copy_n(memory.at<int16_t>(inputs[1], batch * cells_), cells_, cell_state);
      for (int64_t time = 0; time < sequence_.steps; ++time) {
        const int64_t row = sequence_.row(batch, time);
        auto* y = memory.at<uint8_t>(outputs[0], row * width_);
        step(memory, row, std::exchange(state, y), y);
      }
      if (outputs.size() == 1) continue;
      std::copy_n(state, width_, memory.at<uint8_t>(outputs[1], batch * width_));
      std::copy_n(cell_state, cells_, memory.at<int16_t>(outputs[2], batch * cells_));
    }
  }

 private:
  enum { kCellStateSlot = kGateCount, kSumSlot, kRowSlot, kHiddenSlot, kSlots };

  // A GEMM, and the multiplier that requantizes its sums.
  struct ScaledGemm {
    Gemm gemm;
    Multiplier multiplier;
  };
  struct Gate {
    TensorId input_sums;
    Multiplier from_input;
    ScaledGemm from_state;
    TensorId peephole;
    Multiplier from_cell_state = {};
    // With layer normalization, the bias is added after normalizing.
    TensorId normalization;
    float normalization_scale = 0;
    TensorId bias;
  };

  static int32_t clip_limit(float threshold, const Tensor& tensor) {
    return static_cast<int32_t>(
        saturate(threshold / tensor.quantization.scale, range_of(tensor.type)));
  }

  static Filter filter_for(const Graph& graph, const Node& node, int weights, int32_t zero_point) {
    return {.weights = node.inputs[weights],
            .encoding = {.type = DType::kInt8},
            .is_stored_form = !graph.input_of(node, weights).is_constant(),

            .input_zero_point = zero_point};
  }

  TensorId read_if_given(const Graph& graph, const Node& node, int input) {
    return is_given(graph, node, input) ? inputs.emplace_back(node.inputs[input]) : kNoTensor;
  }

  // Biases are added in 64 bits, so that none makes a sum wrap.
  static int64_t bias_at(const Memory& memory, TensorId bias, int32_t index) {
    return bias != kNoTensor ? *memory.at<int32_t>(bias, index) : 0;
  }

  ScaledGemm add_scaled_gemm(Builder& builder, const Filter& filter, int64_t columns, int64_t depth,
                             float multiplier) {
    const Gemm gemm(builder, filter, {1, columns, 1, depth, 1},
                    {.y = kNoTensor, .stores_sums = true});
    gemm.attach(*this, rows * sequence_.steps);
    return {gemm, Multiplier::from(multiplier)};
  }

  void add_gate(Builder& builder, const Node& node, const RecurrentPass& pass, int index) {
    const Graph& graph = builder.graph();
    const auto scale = [&](int input) { return graph.input_of(node, input).quantization.scale; };
    const auto filter = [&](int weights, int operand) {
      return filter_for(graph, node, weights + index,
                        stored_zero_point(graph.input_of(node, operand)));
    };

    const int normalization = pass.normalization_weights + index;
    const int peephole = pass.peephole_weights(index);
    const bool normalizes = is_given(graph, node, normalization);
    const float gate_scale = normalizes ? attributes_.gate_scales[index] : kGateScale;
    const auto pixels = static_cast<int32_t>(rows * sequence_.steps);
    const TensorId sums = inputs.emplace_back(builder.temporary(DType::kInt32, {pixels, cells_}));
    add_gemm(builder, builder.stored(node.inputs[kLstmX]), filter(kLstmInputWeights, kLstmX),
             {pixels, graph.input_of(node, kLstmX).shape.back(), cells_},
             {.y = sums, .stores_sums = true});
    Gate& gate = gates_[index].emplace(
        Gate{.input_sums = sums,
             .from_input =
                 Multiplier::from(scale(kLstmInputWeights + index) * scale(kLstmX) / gate_scale),
             .from_state = add_scaled_gemm(
                 builder, filter(kLstmRecurrentWeights, kLstmOutputState), cells_, width_,
                 scale(kLstmRecurrentWeights + index) * scale(kLstmOutputState) / gate_scale),
             .peephole = read_if_given(graph, node, peephole),
             .normalization = read_if_given(graph, node, normalization),
             .normalization_scale = normalizes ? scale(normalization) : 0,
             .bias = read_if_given(graph, node, kLstmGateBiases + index)});
    if (gate.peephole != kNoTensor) {
      gate.from_cell_state = Multiplier::from(std::ldexp(scale(peephole), exponent_) / gate_scale);
    }
  }

  void add_projection(Builder& builder, const Node& node) {
    const Graph& graph = builder.graph();
    const Tensor& y = graph.input_of(node, kLstmOutputState);
    // Android and TFLite both give this inner tensor the negated zero point.
    hidden_zero_point_ = -hidden_zero_point_;
    projection_.emplace(
        add_scaled_gemm(builder,
                        filter_for(graph, node, kLstmProjectionWeights,
                                   hidden_zero_point_ + storage_offset(y.type)),
                        width_, cells_,
                        graph.input_of(node, kLstmProjectionWeights).quantization.scale *
                            attributes_.hidden_scale / y.quantization.scale));
    projection_bias_ = read_if_given(graph, node, kLstmProjectionBias);
    output_zero_point_ = y.quantization.zero_point;
    output_limit_ = clip_limit(attributes_.projection_clip, y);
  }

  template <typename T>
  T* slot(const Memory& memory, int index) const {
    return reinterpret_cast<T*>(memory.scratch() + index * slot_bytes_);
  }

  const int32_t* sums_of(const Memory& memory, const Gemm& gemm, const uint8_t* x,
                         int32_t depth) const {
    // The GEMM reads past a row's end, where another thread may be writing its batch.
    auto* row = slot<std::byte>(memory, kRowSlot);
    gemm.copy_input(reinterpret_cast<const std::byte*>(x), row, depth);
    gemm.multiply(
        memory, dense_rows(row, 1, 0), 0, {0, gemm.columns()},
        {.pixel = 0, .channels = gemm.columns(), .elsewhere = slot<int32_t>(memory, kSumSlot)});
    return slot<int32_t>(memory, kSumSlot);
  }

  // A gate before its activation, or null if there is no such gate.
  const int16_t* evaluate(const Memory& memory, LstmGate index, int64_t row,
                          const uint8_t* state) const {
    if (!gates_[index]) return nullptr;
    const Gate& gate = *gates_[index];
    const std::span values(slot<int16_t>(memory, index), cells_);
    const int32_t* from_input = memory.at<int32_t>(gate.input_sums, row * cells_);
    const int32_t* from_state = sums_of(memory, gate.from_state.gemm, state, width_);
    const TensorId bias = gate.normalization == kNoTensor ? gate.bias : kNoTensor;
    for (int32_t i = 0; i < cells_; ++i) {
      const int64_t first =
          saturate_to_int16(rescale(from_input[i] + bias_at(memory, bias, i), gate.from_input));
      values[i] = saturate_to_int16(first + multiply(from_state[i], gate.from_state.multiplier));
    }
    for (int32_t i = 0; gate.peephole != kNoTensor && i < cells_; ++i) {
      const int32_t product =
          *memory.at<int16_t>(gate.peephole, i) * slot<int16_t>(memory, kCellStateSlot)[i];
      values[i] = saturate_to_int16(int64_t{values[i]} + multiply(product, gate.from_cell_state));
    }
    if (gate.normalization == kNoTensor) return values.data();
    const GateNormalization normalization(values, gate.normalization_scale);
    for (int32_t i = 0; i < cells_; ++i) {
      values[i] = normalization(values[i], *memory.at<int16_t>(gate.normalization, i),
                                bias_at(memory, gate.bias, i));
    }
    return values.data();
  }

  // One time step of one batch.
  void step(const Memory& memory, int64_t row, const uint8_t* state, uint8_t* y) const {
    auto* cell_state = slot<int16_t>(memory, kCellStateSlot);
    const int16_t* input_gate = evaluate(memory, kInputGate, row, state);
    const int16_t* forget_gate = evaluate(memory, kForgetGate, row, state);
    const int16_t* cell_gate = evaluate(memory, kCellGate, row, state);
    for (int32_t i = 0; i < cells_; ++i) {
      const int32_t retention = sigmoid(forget_gate[i]);
      const int32_t admitted =
          input_gate != nullptr ? sigmoid(input_gate[i]) : INT16_MAX - retention;
      const int32_t kept = rounding_shift_right(retention * cell_state[i], 15);
      const int32_t added =
          rounding_shift_right(admitted * tanh(cell_gate[i], kGateIntegerBits), 30 + exponent_);
      cell_state[i] = saturate_to_int16(clip(kept + added, cell_limit_));
    }
    const int16_t* output_gate = evaluate(memory, kOutputGate, row, state);
    uint8_t* hidden = projection_ ? slot<uint8_t>(memory, kHiddenSlot) : y;
    for (int32_t i = 0; i < cells_; ++i) {
      const int64_t quantized =
          multiply(sigmoid(output_gate[i]) * tanh(cell_state[i], 15 + exponent_), to_hidden_);
      hidden[i] = stored_byte(quantized + hidden_zero_point_);
    }
    if (!projection_) return;
    const int32_t* sums = sums_of(memory, projection_->gemm, hidden, cells_);
    for (int32_t i = 0; i < width_; ++i) {
      const int32_t quantized =
          saturate_to_int16(int64_t{rescale(sums[i] + bias_at(memory, projection_bias_, i),
                                            projection_->multiplier)} +
                            output_zero_point_);
      y[i] = stored_byte(clip(quantized, output_limit_));
    }
  }

  Recurrent attributes_;
  Sequence sequence_;
  int32_t cells_;
  int32_t width_;  // Of the output.
  int exponent_;
  Multiplier to_hidden_;
  int32_t hidden_zero_point_;
  std::optional<Gate> gates_[kGateCount];
  std::optional<ScaledGemm> projection_;
  TensorId projection_bias_ = kNoTensor;
  int32_t cell_limit_ = 0;
  int32_t output_limit_ = 0;
  int32_t output_zero_point_ = 0;
  size_t slot_bytes_ = 0;
};

bool sums_are_wide(const Graph& graph, const Node& node) {
  // The zero point that gives the largest sums.
  const Tensor rows{.type = DType::kInt8, .quantization = {1, INT8_MIN}};
  const auto may_wrap = [&](int index) {
    if (!is_given(graph, node, index)) return false;
    const Tensor& weights = graph.input_of(node, index);
    return weights.shape.is_static() && sums_may_wrap(rows, weights, weights.shape.back(), nullptr);
  };
  return may_wrap(kLstmInputWeights + int{kForgetGate}) ||
         may_wrap(kLstmRecurrentWeights + int{kForgetGate}) || may_wrap(kLstmProjectionWeights);
}

DType type_of_input(int index) {
  const bool is_bias =
      (index >= kLstmGateBiases && index < kLstmProjectionWeights) || index == kLstmProjectionBias;
  if (is_bias) return DType::kInt32;
  const bool is_vector =
      (index >= kLstmPeepholeWeights && index < kLstmGateBiases) || index >= kLstmCellState;
  return is_vector ? DType::kInt16 : DType::kInt8;
}

Status check(const Graph& graph, const Node& node) {
  for (int index = 0; index < kLstmInputCount; ++index) {
    if (is_given(graph, node, index) && graph.input_of(node, index).type != type_of_input(index)) {
      return unsupported("there is no tuned integer LSTM for input ", index, " of ",
                         graph.input_of(node, index).type);
    }
  }
  const int bits = 15 + cell_state_exponent(graph.input_of(node, kLstmCellState));
  if (bits < 0 || bits > kMostCellStateBits)
    return unsupported("the cell state has ", bits, " integer bits");
  if (sums_are_wide(graph, node)) return unsupported("a gate's sums could overflow 32 bits");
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
