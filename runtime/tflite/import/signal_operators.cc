// SPDX-License-Identifier: Apache-2.0

// The custom operators that LiteRT has built in for audio and for quantized models.
#include <bit>
#include <cmath>
#include <numbers>

#include "runtime/ops/signal_attributes.h"
#include "runtime/ops/window_attributes.h"
#include "runtime/tflite/import/custom_options.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

template <typename Element>
TensorId add_table(const Operation& op, const Shape& shape, const Element& element) {
  std::vector<float> values(shape.elements());
  for (int32_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(element(i));
  return op.add(constant_tensor(DType::kFloat32, shape, values.data()));
}

// From [samples, channels] to [channels, frames, bins], under a periodic Hann window.
Status spectrogram(Operation& op) {
  constexpr int32_t kLongestWindow = 1 << 20;
  LINNET_TRY(op.expect(1, 1));
  NumberMap options(op.source.custom_options);
  const int32_t size = options.integer("window_size");
  const int32_t stride = options.integer("stride");
  LINNET_TRY(options.status());
  LINNET_CHECK(size >= 2 && size <= kLongestWindow && stride > 0, "it cannot have windows of ",
               size, " samples, every ", stride);
  LINNET_TRY(op.scope.builder().charge_table(size));
  const TensorId x = op.compute(Op::kTranspose, {op.inputs[0], op.ints({1, 0})});
  const TensorId shape = op.shape_of(x);
  const TensorId room =
      op.compute(Op::kSub, {op.compute(Op::kGather, {shape, op.integer(1)}), op.integer(size - 1)});
  const TensorId starts =
      op.compute(Op::kRange, {op.integer(0), op.compute(Op::kRelu, {room}), op.integer(stride)});
  const TensorId sizes =
      op.compute(Op::kPack, {op.compute(Op::kGather, {shape, op.integer(0)}), op.integer(size)});
  TensorId y =
      op.compute(Op::kGatherSlices, {x, op.compute(Op::kExpandDims, {starts}, Axis{1}), sizes},
                 Slices{.indexed_axes = {1}, .depth = 1});
  y = op.compute(Op::kTranspose, {y, op.ints({1, 0, 2})});
  y = op.compute(Op::kMul, {y, add_table(op, {size}, [&](int32_t i) {
                              return 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / size);
                            })});
  const auto points = static_cast<int32_t>(std::bit_ceil(static_cast<uint32_t>(size)));
  y = op.compute(DType::kComplex64, Op::kRfft2d,
                 {op.compute(Op::kExpandDims, {y}, Axis{2}), op.ints({1, points})});
  y = op.compute(Op::kSqueeze, {op.compute(DType::kFloat32, Op::kComplexAbs, {y}), op.ints({2})});
  return op.set_output(options.integer("magnitude_squared", 0) != 0 ? op.compute(Op::kSquare, {y})
                                                                    : y);
}

// The discrete cosine transform of the logarithms of a squared spectrogram's mel bands.
Status mfcc(Operation& op) {
  constexpr int32_t kMostBands = 1 << 10;
  constexpr float kSilence = 1e-12F;
  LINNET_TRY(op.expect(2, 2));
  NumberMap options(op.source.custom_options);
  // TFLite drops the fractions of the limits.
  const MelBands bands{static_cast<float>(options.integer("lower_frequency_limit")),
                       static_cast<float>(options.integer("upper_frequency_limit")),
                       options.integer("filterbank_channel_count")};
  const int32_t coefficients = options.integer("dct_coefficient_count");
  LINNET_TRY(options.status());
  LINNET_CHECK(coefficients > 0 && coefficients <= bands.count && bands.count <= kMostBands,
               "it cannot make ", coefficients, " coefficients of ", bands.count, " bands");
  LINNET_TRY(op.scope.builder().charge_table(int64_t{coefficients} * bands.count));
  const std::vector filters = {op.temporary(DType::kFloat32), op.temporary(DType::kInt32),
                               op.temporary(DType::kInt32), op.temporary(DType::kFloat32)};
  LINNET_TRY(op.emit(Op::kMelFilters, {op.shape_of(op.inputs[0]), op.inputs[1]}, filters, bands));
  constexpr FullyConnected kPerFrame{.keep_dims = true};
  TensorId y =
      op.compute(Op::kSqrt, {op.compute(Op::kSlice, {op.inputs[0], filters[1], filters[2]})});
  y = op.compute(Op::kFullyConnected, {y, filters[0], filters[3]}, kPerFrame);
  y = op.compute(Op::kLog, {op.compute(Op::kMaximum, {y, op.real(kSilence)})});
  const TensorId cosines = add_table(op, {coefficients, bands.count}, [&](int32_t i) {
    const auto [coefficient, band] = std::div(i, bands.count);
    return std::sqrt(2.0 / bands.count) *
           std::cos(std::numbers::pi * coefficient * (band + 0.5) / bands.count);
  });
  return op.set_output(op.compute(Op::kFullyConnected, {y, cosines}, kPerFrame));
}

// As in LiteRT, the option `random_binary_vector` has no effect.
Status hadamard_rotation(Operation& op) {
  NumberMap options(op.source.custom_options);
  const BlockSize block{options.integer("hadamard_size")};
  LINNET_TRY(options.status());
  return op.emit(block);
}

// Outputs a quantized tensor's error against a float reference. The tolerance is in LSBs; one below
// 0.1 turns the check off.
Status numeric_verify(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  NumberMap options(op.source.custom_options);
  const double lsbs = options.number("tolerance", 0);
  const bool may_fail = options.integer("log_if_failed", 0) != 0 && lsbs >= 0.1;
  const float scale = op.tensor(op.inputs[0]).quantization.scale;
  op.inputs[0] = op.compute(DType::kFloat32, Op::kDequantize, {op.inputs[0]});
  if (!may_fail) return op.emit(Op::kSub, op.inputs, op.outputs);
  return op.emit(Tolerance{static_cast<float>(lsbs) * scale});
}

constexpr OperatorRow kRows[] = {
    custom("AudioSpectrogram", Op::kRfft2d, spectrogram),
    custom("Mfcc", Op::kMelFilters, mfcc),
    custom("NumericVerify", Op::kNumericVerify, numeric_verify),
    custom("aeq.hadamard_rotation", Op::kHadamard, hadamard_rotation),
};

}  // namespace

std::span<const OperatorRow> signal_operators() { return kRows; }

}  // namespace linnet::tflite
