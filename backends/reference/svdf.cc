// SPDX-License-Identifier: Apache-2.0

// SVDF. Each filter's state is its latest results, oldest first. As in NNAPI, the state is stored
// already shifted, with a zero where the next result will go.

#include "backends/reference/cell_arithmetic.h"
#include "backends/reference/recurrent_cell.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::reference {
namespace {

struct Sizes {
  explicit Sizes(const Call& call)
      : batches(call.input(kSvdfX).shape()[0]),
        features(call.input(kSvdfX).shape()[1]),
        filters(call.input(kSvdfTimeWeights).shape()[0]),
        memory(call.input(kSvdfTimeWeights).shape()[1]),
        rank(call.get<Svdf>().rank),
        units(filters / rank) {}

  int64_t batches;
  int64_t features;
  int64_t filters;
  int64_t memory;
  int64_t rank;
  int64_t units;
};

// Shifts each filter's history by one, and calls store(index, value) with one batch's next state.
template <typename T, typename Store>
void shift_history(std::span<T> history, int64_t memory, int64_t batch, const Store& store) {
  const int64_t size = std::ssize(history);
  for (int64_t i = 0; i < size; ++i) {
    store(batch * size + i, (i + 1) % memory == 0 ? T{0} : history[i + 1]);
  }
}

void float_svdf(Call& call, const Sizes& sizes) {
  const Svdf& attributes = call.get<Svdf>();
  const FloatMatrix feature_weights(call, kSvdfFeatureWeights, attributes.asymmetric_inputs);
  const std::span<const float> x = call.reals(call.input(kSvdfX));
  const std::span<const float> time_weights = call.reals(call.input(kSvdfTimeWeights));
  const std::span<const float> bias = optional_reals(call, kSvdfBias);
  const std::span<const float> state = call.reals(call.input(kSvdfState));
  const std::span<float> newest = call.scratch<float>(sizes.filters);
  const std::span<float> history = call.scratch<float>(std::ssize(time_weights));
  const int64_t taps = sizes.rank * sizes.memory;
  for (int64_t batch = 0; batch < sizes.batches; ++batch) {
    std::copy_n(&state[batch * history.size()], history.size(), history.begin());
    std::fill(newest.begin(), newest.end(), 0.0F);
    feature_weights.accumulate(&x[batch * sizes.features], newest);
    for (int64_t filter = 0; filter < sizes.filters; ++filter) {
      history[(filter + 1) * sizes.memory - 1] = newest[filter];
    }
    for (int64_t unit = 0; unit < sizes.units; ++unit) {
      double sum = bias.empty() ? 0 : bias[unit];
      for (int64_t i = unit * taps; i < (unit + 1) * taps; ++i) {
        sum += double{time_weights[i]} * history[i];
      }
      call.output(1).set_real(batch * sizes.units + unit,
                              activate(attributes.activation, static_cast<float>(sum)));
    }
    shift_history(history, sizes.memory, batch,
                  [&](int64_t at, float value) { call.output(0).set_real(at, value); });
  }
}

// As in TFLite, there is no activation beyond saturating to the output's range.
void integer_svdf(Call& call, const Sizes& sizes) {
  const View x = call.input(kSvdfX);
  const View feature_weights = call.input(kSvdfFeatureWeights);
  const View time_weights = call.input(kSvdfTimeWeights);
  const View state = call.input(kSvdfState);
  const View y = call.output(1);
  const Multiplier to_state = Multiplier::from(x.scale() * feature_weights.scale() / state.scale());
  const Multiplier to_y = Multiplier::from(state.scale() * time_weights.scale() / y.scale());
  const std::span<int16_t> history = call.scratch<int16_t>(time_weights.size());
  const int64_t taps = sizes.rank * sizes.memory;
  for (int64_t batch = 0; batch < sizes.batches; ++batch) {
    std::copy_n(state.as<int16_t>() + batch * history.size(), history.size(), history.begin());
    for (int64_t filter = 0; filter < sizes.filters; ++filter) {
      const int64_t sum =
          integer_dot(feature_weights.as<int8_t>() + filter * sizes.features,
                      x.as<int8_t>() + batch * sizes.features, sizes.features, x.zero_point());
      history[(filter + 1) * sizes.memory - 1] = saturate_to_int16(rescale(sum, to_state));
    }
    for (int64_t unit = 0; unit < sizes.units; ++unit) {
      const int64_t sum =
          integer_dot(time_weights.as<int16_t>() + unit * taps, &history[unit * taps], taps) +
          integer_bias(call, kSvdfBias, unit);
      const int64_t value = int64_t{rescale(sum, to_y)} + y.zero_point();
      y.set_integer(batch * sizes.units + unit, std::clamp<int64_t>(value, INT8_MIN, INT8_MAX));
    }
    shift_history(history, sizes.memory, batch,
                  [&](int64_t at, int16_t value) { call.output(0).set_integer(at, value); });
  }
}

}  // namespace

Status svdf(Call& call) {
  if (is_float(call.input(kSvdfX).type())) {
    float_svdf(call, Sizes(call));
  } else {
    integer_svdf(call, Sizes(call));
  }
  return {};
}

}  // namespace linnet::reference
