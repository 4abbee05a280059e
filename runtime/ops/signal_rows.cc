// SPDX-License-Identifier: Apache-2.0

#include <bit>

#include "runtime/ops/recurrent_attributes.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/ops/signal_attributes.h"

namespace linnet {
namespace {

Status rfft2d_shapes(ShapeRule& rule) {
  constexpr int64_t kMaxPoints = 1 << 26;  // Bounds the kernel's working memory.
  const Shape& x = rule.shape(0);
  LINNET_CHECK(x.rank() >= 2, "the input has shape ", x, ", but needs rank 2 or more");
  LINNET_TRY(rule.expect_shape(1, {2}));
  const std::vector<int64_t> lengths = rule.integers(1);
  for (const int64_t length : lengths) {
    LINNET_CHECK(length > 0 && std::has_single_bit(static_cast<uint64_t>(length)), "FFT length ",
                 length, " is not a power of two");
  }
  if (lengths[0] > kMaxPoints / lengths[1]) {
    return unsupported("an FFT has more than ", kMaxPoints, " points");
  }
  std::vector<int64_t> dimensions(x.begin(), x.end() - 2);
  dimensions.insert(dimensions.end(), {lengths[0], lengths[1] / 2 + 1});
  return rule.set_output_dimensions(0, dimensions);
}

// A random operation's optional last input is its starting position in the random stream. Its
// optional last output is the position for the next run.
Status stream_position_shapes(ShapeRule& rule, size_t input) {
  if (rule.has_input(input)) LINNET_TRY(rule.expect_shape(input, {1}));
  return rule.output_count() > 1 ? rule.set_output(1, {1}) : Status();
}

Status random_shapes(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 1));
  LINNET_TRY(stream_position_shapes(rule, 1));
  return rule.set_output_dimensions(0, rule.integers(0));
}

Status multinomial_shapes(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 2));
  LINNET_CHECK(rule.shape(0)[1] > 0, "there is no class to draw");
  LINNET_TRY(rule.expect_shape(1, {2}));
  LINNET_TRY(stream_position_shapes(rule, 2));
  return rule.set_output(0, {rule.shape(0)[0], rule.get<Multinomial>().samples});
}

Status random_bits_shapes(ShapeRule& rule) {
  const Shape& state = rule.shape(0);
  const bool is_philox = rule.get<BitGenerator>().kind == BitGenerator::Kind::kPhilox;
  LINNET_CHECK(state == Shape{2} || (is_philox && state == Shape{3}), "the state has shape ",
               state);
  const DType type = rule.output(1).type;
  if (!is_integer(type) || element_size(type) < 4) return unsupported("the bits cannot be ", type);
  LINNET_TRY(rule.set_output(0, state));
  return rule.set_output_dimensions(1, rule.integers(1));
}

Status hadamard_shape(ShapeRule& rule) {
  const int32_t size = rule.get<BlockSize>().size;
  LINNET_CHECK(size > 0 && std::has_single_bit(static_cast<uint32_t>(size)) &&
                   rule.shape(0).back() % size == 0,
               "block size ", size, " is no power of two that divides the last axis of ",
               rule.shape(0));
  return same_shape_as_input(rule);
}

Status mel_filters_shapes(ShapeRule& rule) {
  const auto& bands = rule.get<MelBands>();
  LINNET_CHECK(rule.shape(0) == Shape{3} && rule.shape(1).elements() == 1,
               "it needs a spectrogram of rank 3 and one sample rate");
  LINNET_CHECK(rule.output(0).type == DType::kFloat32 && rule.output(3).type == DType::kFloat32,
               "the weights and biases must be float32");
  const int64_t count = rule.integers(0)[2];
  const int64_t rate = rule.integers(1)[0];
  LINNET_CHECK(
      count >= 2 && rate > 0 && bands.lowest_hertz >= 0 && bands.lowest_hertz < bands.highest_hertz,
      "bands from ", bands.lowest_hertz, " to ", bands.highest_hertz, " Hz do not fit ", count,
      " bins at a sample rate of ", rate);
  LINNET_TRY(rule.set_output(0, {bands.count, std::max(MelBins(bands, count, rate).count, 1)}));
  LINNET_TRY(rule.set_output(1, {3}));
  LINNET_TRY(rule.set_output(2, {3}));
  return rule.set_output(3, {bands.count});
}

Status numeric_verify_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_shape(1, rule.shape(0)));
  return same_shape_as_input(rule);
}

constexpr OpRow complex_part(Op op, const char* name) {
  return {.op = op, .name = name, .signature = "C -> F", .shape_rule = same_shape_as_input};
}

constexpr OpRow random_numbers(Op op, const char* name) {
  return {.op = op,
          .name = name,
          .signature = "I I? -> T I?",
          .types = type_bit(DType::kFloat32),
          .attributes = attribute_type<Seeds>(),
          .shape_rule = random_shapes,
          .shape_inputs = inputs_at(0),
          .traits = kStateful};
}

constexpr OpRow kRows[] = {
    {.op = Op::kRfft2d,
     .name = "RFFT2D",
     .signature = "F I -> C",
     .shape_rule = rfft2d_shapes,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kHadamard,
     .name = "HADAMARD",
     .signature = "T -> T",
     .types = type_bit(DType::kFloat32),
     .attributes = attribute_type<BlockSize>(),
     .shape_rule = hadamard_shape},
    {.op = Op::kMelFilters,
     .name = "MEL_FILTERS",
     .signature = "T T -> F T T F",
     .types = type_bit(DType::kInt32),
     .attributes = attribute_type<MelBands>(),
     .shape_rule = mel_filters_shapes,
     .shape_inputs = inputs_at(0, 1)},
    {.op = Op::kNumericVerify,
     .name = "NUMERIC_VERIFY",
     .signature = "T T -> T",
     .types = type_bit(DType::kFloat32),
     .attributes = attribute_type<Tolerance>(),
     .shape_rule = numeric_verify_shape,
     .traits = kStateful},
    {.op = Op::kRandomBits,
     .name = "RANDOM_BITS",
     .signature = "T I -> T *",
     .types = type_bit(DType::kUInt64),
     .attributes = attribute_type<BitGenerator>(),
     .shape_rule = random_bits_shapes,
     .shape_inputs = inputs_at(1)},
    complex_part(Op::kComplexAbs, "COMPLEX_ABS"),
    complex_part(Op::kImag, "IMAG"),
    complex_part(Op::kReal, "REAL"),
    {.op = Op::kRandomMultinomial,
     .name = "RANDOM_MULTINOMIAL",
     .signature = "F I I? -> I I?",
     .attributes = attribute_type<Multinomial>(),
     .shape_rule = multinomial_shapes,
     .traits = kStateful},
    random_numbers(Op::kRandomNormal, "RANDOM_STANDARD_NORMAL"),
    random_numbers(Op::kRandomUniform, "RANDOM_UNIFORM"),
};

}  // namespace

std::span<const OpRow> signal_rows() { return kRows; }

}  // namespace linnet
