// SPDX-License-Identifier: Apache-2.0

// The operations of random graphs that compute new values.

#include <cmath>

#include "backends/tests/random_model.h"
#include "runtime/ops/recurrent_attributes.h"

namespace linnet {
namespace {

int any_axis(RandomModel& m, TensorId x) {
  return m.chance(50) ? m.shape(x).rank() - 1 : m.between(0, m.shape(x).rank() - 1);
}

// An earlier result or new values, which broadcast with x.
TensorId second_operand(RandomModel& m, TensorId x) {
  const Shape whole = m.shape(x);
  const TensorId earlier =
      m.partner(x, [&](const Shape& other) { return broadcast(whole, other).ok(); });
  if (earlier != kNoTensor) return earlier;
  Shape shape(whole.begin() + m.pick({0, 0, whole.rank() - 1, m.between(0, whole.rank())}),
              whole.end());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (m.chance(25)) shape[axis] = shape[axis] > 1 ? 1 : m.between(1, 3);
  }
  return m.operand(m.noise({m.type(x), shape}, -1.5F, 1.5F), 40);
}

void unary(RandomModel& m, TensorId x) {
  const Op op = m.pick({Op::kAbs, Op::kElu, Op::kExp, Op::kFloor, Op::kGelu, Op::kHardSwish,
                        Op::kLeakyRelu, Op::kLogistic, Op::kNeg, Op::kRelu, Op::kRelu0To1,
                        Op::kRelu1, Op::kRelu6, Op::kSquare, Op::kTanh});
  const Attributes attributes =
      op == Op::kGelu ? Attributes(Gelu{m.chance(50)}) : Alpha{m.pick({0.2F, 1.5F})};
  m.compute(op, {x}, attributes.type() == attribute_type_of(op) ? attributes : Attributes());
}

// An activation that passes or kernels may fuse into the node before.
void activate(RandomModel& m, TensorId x) {
  m.append(m.pick({Op::kRelu, Op::kRelu1, Op::kRelu6, Op::kHardSwish, Op::kLeakyRelu}), {x},
           {m.like(x)}, Alpha{0.1F});
}

void of_positive_numbers(RandomModel& m, TensorId x) {
  const TensorId positive = m.compute(m.pick({Op::kLogistic, Op::kExp}), {x});
  const Op op = m.pick({Op::kLog, Op::kSqrt, Op::kRsqrt, Op::kDiv, Op::kPow});
  if (op == Op::kDiv) {
    m.compute(op, {second_operand(m, x), positive});
  } else if (op == Op::kPow) {
    const float exponent = m.pick({2.F, 3.F, 0.7F});
    m.compute(op, {positive, m.operand(m.noise({m.type(x), {1}}, exponent, exponent))});
  } else {
    m.compute(op, {positive});
  }
}

void binary(RandomModel& m, TensorId x) {
  const Op op = m.pick({Op::kAdd, Op::kAdd, Op::kAdd, Op::kAdd, Op::kSub, Op::kMul, Op::kMul,
                        Op::kMaximum, Op::kMinimum, Op::kPrelu, Op::kSquaredDifference});
  TensorId other = second_operand(m, x);
  if (op != Op::kPrelu && m.chance(50)) std::swap(x, other);
  const bool activates = op == Op::kAdd || op == Op::kSub || op == Op::kMul;
  m.compute(op, {x, other}, activates ? Attributes(FusedActivation{m.activation()}) : Attributes());
}

void convert(RandomModel& m, TensorId x) {
  if (is_8_bit(m.type(x)) && m.chance(60)) {
    m.append(Op::kDequantize, {x}, {Tensor()});
  } else {
    m.append(Op::kQuantize, {x}, {m.encoding_for(x, m.pick({DType::kInt8, DType::kUInt8}))});
  }
}

// Weights that keep the results about as large as 1, and perhaps a bias.
std::vector<TensorId> with_weights(RandomModel& m, TensorId x, const Shape& shape, int axis,
                                   bool may_be_dynamic_range = true) {
  const int32_t channels = shape[axis];
  const auto terms = static_cast<float>(shape.elements()) / static_cast<float>(channels);
  const float size = 3 / (std::sqrt(terms) * m.magnitude(x));
  const Tensor encoding = m.like(x);
  Tensor form{encoding.type, shape};
  if (!encoding.is_quantized()) {
    form.type = m.chance(85) ? form.type : DType::kFloat16;
    if (may_be_dynamic_range && m.chance(8)) form.type = DType::kInt8;
  }
  if (form.type == DType::kInt8) form.quantization.scale = size / 127;
  if (form.type == DType::kInt8 && m.chance(60)) {
    form.quantization = {.channel_axis = axis};
    form.quantization.channel_scales =
        Scales::generate(channels, [&](size_t) { return size / m.between(60.F, 127.F); });
  }
  const Tensor weights = m.noise(form, -size, size);
  std::vector<TensorId> operands = {x, m.operand(weights, 10)};
  if (m.chance(15)) return operands;
  Tensor bias{.shape = {channels}};
  if (encoding.is_quantized()) {
    bias = {DType::kInt32, {channels}, weights.quantization};
    bias.quantization.zero_point = bias.quantization.channel_axis = 0;
    bias.quantization.multiply_scales(encoding.quantization.scale);
  }
  operands.push_back(m.operand(m.noise(bias, -0.5F, 0.5F), 5));
  return operands;
}

Window any_window(RandomModel& m, int height, int width, bool dilates) {
  Window window{m.pick({Padding::kSame, Padding::kSame, Padding::kValid, Padding::kExplicit})};
  if (m.chance(50)) return {Padding::kSame};
  const auto along = [&](int taps) -> WindowAxis {
    return {m.pick({1, 1, 2, 2, 3}), dilates && m.chance(20) ? m.between(2, 3) : 1,
            m.between(0, taps - 1), m.between(0, taps - 1)};
  };
  window.y = along(height);
  window.x = height == width && m.chance(60) ? window.y : along(width);
  return window;
}

void convolve(RandomModel& m, TensorId x) {
  require(m.shape(x).rank() == 4);
  const Op op = m.pick({Op::kConv2d, Op::kConv2d, Op::kConv2d, Op::kConv2d, Op::kDepthwiseConv2d,
                        Op::kDepthwiseConv2d, Op::kDepthwiseConv2d, Op::kGroupedConv2d,
                        Op::kTransposeConv2d});
  const int32_t inputs = m.shape(x)[3];
  const int height = m.pick({1, 1, 2, 3, 3, 3, 5});
  const int width = m.chance(80) ? height : m.between(1, 4);
  const bool transposed = op == Op::kTransposeConv2d;
  const Convolution attributes{any_window(m, height, width, !transposed), m.activation()};
  if (op == Op::kDepthwiseConv2d) {
    const Shape filter{1, height, width, inputs * m.pick({1, 1, 1, 1, 2, 3})};
    m.compute(op, with_weights(m, x, filter, 3), attributes);
    return;
  }
  const int groups = op == Op::kGroupedConv2d ? m.between(2, 5) : 1;
  require(inputs % groups == 0);
  const Shape filter{m.chance(40) ? inputs : groups * m.channels(), height, width, inputs / groups};
  const TensorId y = m.compute(op, with_weights(m, x, filter, 0, !transposed), attributes);
  if (m.shape(y) == m.shape(x) && m.chance(50)) {
    m.compute(Op::kAdd, {y, x}, FusedActivation{m.activation()});
  }
}

void pad_and_convolve(RandomModel& m, TensorId x) {
  const int32_t amounts[] = {0, 0, m.between(0, 1),     m.between(0, 2), m.between(0, 1),
                             1, 0, m.pick({0, 0, 0, 3})};
  convolve(m, m.move(Op::kPad, {x, m.add(constant_tensor(DType::kInt32, {4, 2}, amounts))}));
}

void fully_connect(RandomModel& m, TensorId x) {
  const Shape shape = m.shape(x);
  const int first = m.chance(70) ? shape.rank() - 1 : m.between(0, shape.rank() - 1);
  const Shape weights{m.channels(), static_cast<int32_t>(shape.product(first, shape.rank()))};
  const bool keep_dims = first == shape.rank() - 1 && m.chance(70);
  const FullyConnected attributes{m.activation(), keep_dims};
  m.compute(Op::kFullyConnected, with_weights(m, x, weights, 0), attributes);
}

void multiply_matrices(RandomModel& m, TensorId x) {
  Shape shape = m.shape(x);
  const int last = shape.rank() - 1;
  require(last >= 1);
  const BatchMatmul attributes{m.chance(30), m.chance(50)};
  const int32_t depth = shape[attributes.transpose_a ? last - 1 : last];
  const int depth_from_end = attributes.transpose_b ? 1 : 2;
  TensorId other = m.partner(
      x, [&](const Shape& b) { return b.rank() >= 2 && b[b.rank() - depth_from_end] == depth; });
  if (other == kNoTensor) {
    shape[last] = shape[last - 1] = m.channels();
    shape[shape.rank() - depth_from_end] = depth;
    shape = Shape(shape.begin() + m.between(0, last - 1), shape.end());
    const float size = 3 / (std::sqrt(static_cast<float>(depth)) * m.magnitude(x));
    other = m.operand(m.noise({m.type(x), shape}, -size, size), 40);
  }
  m.compute(Op::kBatchMatmul, {x, other}, attributes);
}

void pool(RandomModel& m, TensorId x) {
  const Shape shape = m.shape(x);
  require(shape.rank() == 4);
  const int height = m.between(1, 4);
  const int width = m.chance(70) ? height : m.between(1, 4);
  Pool pool{any_window(m, height, width, false), height, width, m.activation()};
  if (m.chance(10)) pool = {{Padding::kValid}, shape[1], shape[2]};
  m.append(m.pick({Op::kAveragePool2d, Op::kMaxPool2d}), {x}, {m.like(x)}, pool);
}

void resize(RandomModel& m, TensorId x) {
  const Shape shape = m.shape(x);
  require(shape.rank() == 4);
  const int mode = m.between(0, 2);
  const auto size = [&](int axis) { return m.pick({2 * shape[axis], m.between(1, 20)}); };
  const std::vector<TensorId> operands = {x, m.integers({size(1), size(2)})};
  const Resize attributes{.align_corners = mode == 1, .half_pixel_centers = mode == 2};
  m.chance(50) ? m.move(Op::kResizeNearestNeighbor, operands, attributes)
               : m.append(Op::kResizeBilinear, operands, {m.like(x)}, attributes);
}

void reduce(RandomModel& m, TensorId x) {
  std::vector<int32_t> axes = {any_axis(m, x)};
  if (m.chance(40)) axes = {1, 2};
  const Op op = m.pick({Op::kMean, Op::kMean, Op::kReduceSum, Op::kReduceMax, Op::kReduceMin});
  const std::vector<TensorId> operands = {x, m.integers(axes)};
  const Reduction attributes{m.chance(70)};
  const TensorId y = op == Op::kMean || op == Op::kReduceSum ? m.compute(op, operands, attributes)
                                                             : m.move(op, operands, attributes);
  if (attributes.keep_dims && m.chance(60)) m.compute(m.pick({Op::kSub, Op::kMul}), {x, y});
}

// With the scales that TFLite prescribes.
void normalize(RandomModel& m, TensorId x) {
  const auto append = [&](Op op, float scale, int zero_point, const Attributes& attributes) {
    Tensor form{m.type(x)};
    const auto lowest = static_cast<int32_t>(form.type == DType::kInt8 ? INT8_MIN : 0);
    if (is_8_bit(form.type)) form.quantization = {scale, lowest + zero_point};
    m.append(op, {x}, {form}, attributes);
  };
  const Softmax softmax{m.pick({1.F, 2.F}), any_axis(m, x)};
  if (m.chance(40)) return append(Op::kSoftmax, 0x1p-8F, 0, softmax);
  if (m.chance(40)) return append(Op::kLogSoftmax, 0x1p-4F, 255, Softmax{1, softmax.axis});
  append(Op::kL2Normalization, 0x1p-7F, 128, Axis{softmax.axis});
}

void select_by_mask(RandomModel& m, TensorId x) {
  const auto mask = [&](Op op, const std::vector<TensorId>& operands) {
    return m.append(op, operands, {Tensor{DType::kBool}});
  };
  const auto compare = [&] {
    const Op op = m.pick(
        {Op::kLess, Op::kLessEqual, Op::kGreater, Op::kGreaterEqual, Op::kEqual, Op::kNotEqual});
    return mask(op, {x, second_operand(m, x)});
  };
  TensorId condition = compare();
  if (m.chance(30)) condition = mask(Op::kLogicalNot, {condition});
  if (m.chance(40)) {
    const Op op = m.pick({Op::kLogicalAnd, Op::kLogicalOr});
    condition = mask(op, {condition, compare()});
  }
  Tensor form = m.like(x);
  form.shape = m.chance(50) ? m.shape(x) : Shape{1};
  m.move(Op::kSelect, {condition, x, m.operand(m.noise(form, -1, 1))}, {}, 1, 1);
}

// Indices that the graph computes.
void search_and_look_up(RandomModel& m, TensorId x) {
  const int axis = any_axis(m, x);
  const Tensor form{m.pick({DType::kInt32, DType::kInt64})};
  const TensorId indices =
      m.append(m.pick({Op::kArgMax, Op::kArgMin}), {x}, {form}, ArgReduction{axis});
  const Shape table{m.shape(x)[axis], m.channels()};
  m.move(Op::kGather, {m.operand(m.noise({m.type(x), table}, -2, 2)), indices});
}

void spectrogram(RandomModel& m, TensorId x) {
  require(m.type(x) == DType::kFloat32);
  const TensorId frames = m.move(Op::kReshape, {x, m.integers({-1, 1, m.shape(x).back()})});
  const TensorId length = m.integers({1, 1 << m.between(2, 5)});
  m.append(Op::kComplexAbs, {m.append(Op::kRfft2d, {frames, length}, {Tensor{DType::kComplex64}})},
           {Tensor()});
}

void lstm(RandomModel& m, TensorId x) {
  require(m.type(x) == DType::kFloat32 && m.shape(x).rank() == 4);
  const int32_t steps = m.shape(x)[2];
  const int32_t depth = m.shape(x)[3];
  const int32_t cells = m.channels();
  const auto operand = [&](const Shape& shape) {
    const float size = 1 / std::sqrt(static_cast<float>(shape.back()));
    return m.operand(m.noise({.shape = shape}, -size, size));
  };
  std::vector<TensorId> operands(kLstmInputCount, kNoTensor);
  operands[kLstmX] = m.move(Op::kReshape, {x, m.integers({-1, steps, depth})});
  for (int gate = 0; gate < 4; ++gate) {
    operands[kLstmInputWeights + gate] = operand({cells, depth});
    operands[kLstmRecurrentWeights + gate] = operand({cells, cells});
    operands[kLstmGateBiases + gate] = operand({cells});
  }
  for (const int state : {kLstmOutputState, kLstmCellState}) {
    operands[state] = operand({m.shape(operands[kLstmX])[0], cells});
  }
  m.append(Op::kUnidirectionalSequenceLstm, operands, {Tensor()}, Recurrent{});
}

// Rarer operations, which a device may refuse, and so split the graph.
void rare_operation(RandomModel& m, TensorId x) {
  const int axis = any_axis(m, x);
  switch (m.between(0, 4)) {
    case 0:
      m.compute(Op::kL2Pool2d, {x}, Pool{{Padding::kSame}, 2, 3});
      break;
    case 1:
      m.compute(Op::kLocalResponseNormalization, {x}, LocalResponse{.radius = 2, .axis = axis});
      break;
    case 2:
      m.compute(Op::kCumsum, {x}, Cumsum{axis});
      break;
    default:
      m.compute(m.pick({Op::kSin, Op::kCos, Op::kCeil}), {x});
  }
}

constexpr Recipe kRecipes[] = {
    {40, unary},
    {25, activate},
    {10, of_positive_numbers},
    {70, binary},
    {20, convert},
    {100, convolve},
    {15, pad_and_convolve},
    {15, fully_connect},
    {12, multiply_matrices},
    {30, pool},
    {20, resize},
    {25, reduce},
    {15, normalize},
    {15, select_by_mask},
    {8, search_and_look_up},
    {4, spectrogram},
    {4, lstm},
    {80, rare_operation},
};

}  // namespace

std::span<const Recipe> arithmetic_recipes() { return kRecipes; }

}  // namespace linnet
