// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/recurrent.h"

#include "backends/cpu/vector/math.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// One vector's worth of some arrays of floats.
struct Lanes {
  int64_t first;
  int count;

  LINNET_INLINE F32 of(const float* array) const { return load_partial(array + first, count); }
  LINNET_INLINE void set(float* array, F32 value) const {
    store_partial(array + first, value, count);
  }
};

template <typename Visit>
LINNET_INLINE void for_each_vector(int64_t count, Visit visit) {
  for (int64_t first = 0; first < count; first += kLanes) {
    visit(Lanes{first, static_cast<int>(min<int64_t>(kLanes, count - first))});
  }
}

LINNET_INLINE float total_of(F32 sums) {
  return reduce_lanes(sums, [](F32 a, F32 b) { return a + b; })[0];
}

LINNET_INLINE F32 activate(const CellActivation& activation, F32 x) {
  if (activation.kind == Activation::kTanh) return tanh(x);
  if (activation.kind == Activation::kSigmoid) return logistic(x);
  return clamp(x, splat(activation.min), splat(activation.max));
}

LINNET_INLINE F32 sum_of(const CellStep& step, const GateTerms& gate, Lanes at) {
  F32 sum =
      at.of(gate.from_input) + (gate.diagonal != nullptr ? at.of(gate.diagonal) * at.of(step.state)
                                                         : at.of(gate.from_state));
  if (gate.from_auxiliary != nullptr) sum += at.of(gate.from_auxiliary);
  if (gate.peephole != nullptr) sum = fma(at.of(gate.peephole), at.of(step.cell_state), sum);
  return sum;
}

// Layer normalization of a gate. Leaves the input of the gate's activation in `from_state`.
[[gnu::noinline]] void normalize(const CellStep& step, const GateTerms& gate) {
  constexpr float kLeastVariance = 1e-8F;
  float* const values = gate.from_state;
  const auto count = static_cast<float>(step.cells);
  F32 sums{};
  for_each_vector(step.cells, [&](Lanes at) {
    const F32 sum = sum_of(step, gate, at);
    at.set(values, sum);
    sums += sum;
  });
  const float mean = total_of(sums) / count;
  for_each_vector(step.cells, [&](Lanes at) { at.set(values, at.of(values) - mean); });
  F32 squares{};
  for_each_vector(step.cells,
                  [&](Lanes at) { squares = fma(at.of(values), at.of(values), squares); });
  const F32 factor = 1 / sqrt(splat(total_of(squares) / count + kLeastVariance));
  for_each_vector(step.cells, [&](Lanes at) {
    at.set(values, fma(at.of(values) * factor, at.of(gate.normalization), at.of(gate.bias)));
  });
}

void lstm_step(const CellStep& __restrict step) {
  const auto& [input_gate, forget_gate, cell_gate, output_gate] = step.gates;
  const bool is_coupled = input_gate.from_input == nullptr;
  const bool normalizes = output_gate.normalization != nullptr;
  const auto value_of = [&](const GateTerms& gate, Lanes at) {
    return normalizes ? at.of(gate.from_state) : sum_of(step, gate, at);
  };
  for (int gate = is_coupled ? 1 : 0; normalizes && gate < 3; ++gate) {
    normalize(step, step.gates[gate]);
  }
  const F32 limit = splat(step.cell_clip);
  for (int first = 0; first < step.cells; first += kLanes) {
    const Lanes at{first, min(kLanes, step.cells - first)};
    const F32 kept = logistic(value_of(forget_gate, at));
    const F32 admitted = is_coupled ? 1 - kept : logistic(value_of(input_gate, at));
    const F32 added = admitted * activate(step.activation, value_of(cell_gate, at));
    at.set(step.cell_state, clamp(fma(kept, at.of(step.cell_state), added), -limit, limit));
  }
  // The output gate's peephole reads the new cell state.
  if (normalizes) normalize(step, output_gate);
  for (int first = 0; first < step.cells; first += kLanes) {
    const Lanes at{first, min(kLanes, step.cells - first)};
    at.set(step.output,
           logistic(value_of(output_gate, at)) * activate(step.activation, at.of(step.cell_state)));
  }
}

void rnn_step(const CellStep& __restrict step) {
  for_each_vector(step.cells, [&](Lanes at) {
    at.set(step.output, activate(step.activation, sum_of(step, step.gates[0], at)));
  });
}

void filter_in_time(const TimeFilter& __restrict filter) {
  for_each_vector(filter.units, [&](Lanes units) {
    F32 sums[kLanes] = {};
    for (int unit = 0; unit < units.count; ++unit) {
      const int64_t first = (units.first + unit) * filter.taps;
      F32 sum{};
      for_each_vector(filter.taps, [&](Lanes at) {
        sum = fma(at.of(filter.weights + first), at.of(filter.history + first), sum);
      });
      sums[unit] = sum;
    }
    units.set(filter.y, activate(filter.activation, sum_each(sums) + units.of(filter.bias)));
  });
}

}  // namespace

extern constinit const RecurrentKernels recurrent_kernels = {lstm_step, rnn_step, filter_in_time};

}  // namespace linnet::cpu::LINNET_ISA
