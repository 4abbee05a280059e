// SPDX-License-Identifier: Apache-2.0

// Single-pass kernels for the element-wise programs that are one 8-bit operation.
#include "backends/cpu/kernels/byte_arithmetic.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// `combine` takes and gives stored bytes. With kHasScalar, it must ignore its second argument.
template <bool kHasScalar, typename Combine>
LINNET_INLINE void combine_bytes(const ByteOperation& operation, Combine combine) {
  const auto [program, a, b, scalar, y, count] = operation;
  const U8 flips[] = {splat(program[0].flip), splat(program[1].flip), splat(program[2].flip)};
  const U8 low = splat(static_cast<uint8_t>(program[2].min));
  const U8 high = splat(static_cast<uint8_t>(program[2].max));
  const auto result = [&](U8 left, U8 right) {
    return min(max(combine(left ^ flips[0], right ^ flips[1]), low), high) ^ flips[2];
  };
  int64_t at = 0;
  for (; at + kVectorBytes <= count; at += kVectorBytes) {
    store(y + at, result(load<U8>(a + at), kHasScalar ? U8{} : load<U8>(b + at)));
  }
  if (const int rest = static_cast<int>(count - at); rest > 0) {
    const U8 right = kHasScalar ? U8{} : load_partial_bytes(b + at, rest);
    store_part<1, 0>(y + at, result(load_partial_bytes(a + at, rest), right), rest);
  }
}

// `function` takes the stored values as floats, and returns the stored result as a float.
template <bool kHasScalar, typename Function>
LINNET_INLINE void combine_as_floats(const ByteOperation& operation, Function function) {
  combine_bytes<kHasScalar>(operation, [&](U8 a, U8 b) {
    I32 left[4];
    I32 right[4];
    interleave_in_blocks(a, U8{}, U8{}, U8{}, left);
    interleave_in_blocks(b, U8{}, U8{}, U8{}, right);
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) {
      left[i] = round_to_int(function(to_float(left[i]), to_float(right[i])));
    }
    return narrow_in_blocks(left[0], left[1], left[2], left[3]);
  });
}

LINNET_INLINE float zero_of(const Instruction& x) { return static_cast<float>(x.zero_point); }

template <bool kHasScalar>
void add(const ByteOperation& operation) {
  const Instruction& a = operation.program[0];
  const Instruction& b = operation.program[1];
  const Instruction& y = operation.program[2];
  const float a_factor = (b.opcode == Opcode::kSubtractFrom ? -a.scale : a.scale) / y.scale;
  const float b_factor = (b.opcode == Opcode::kSubtract ? -b.scale : b.scale) / y.scale;
  const F32 offset = splat(zero_of(y) - a_factor * zero_of(a) - b_factor * zero_of(b));
  const F32 scalar =
      splat(kHasScalar ? static_cast<float>(load<uint8_t>(operation.b) ^ b.flip) : 0);
  combine_as_floats<kHasScalar>(operation, [&](F32 left, F32 right) {
    return fma(left, splat(a_factor), fma(kHasScalar ? scalar : right, splat(b_factor), offset));
  });
}

template <bool kHasScalar>
void multiply(const ByteOperation& operation) {
  const Instruction& b = operation.program[1];
  const F32 factor = splat(operation.program[0].scale * b.scale / operation.program[2].scale);
  const F32 zeros[] = {splat(zero_of(operation.program[0])), splat(zero_of(b)),
                       splat(zero_of(operation.program[2]))};
  const F32 scalar =
      splat(kHasScalar ? static_cast<float>(load<uint8_t>(operation.b) ^ b.flip) : 0);
  combine_as_floats<kHasScalar>(operation, [&](F32 left, F32 right) {
    return fma(left - zeros[0], ((kHasScalar ? scalar : right) - zeros[1]) * factor, zeros[2]);
  });
}

// MAXIMUM or MINIMUM, of operands that have the output's quantization.
template <bool kHasScalar, bool kLargest>
void choose(const ByteOperation& operation) {
  const Instruction& y = operation.program[2];
  const F32 quantized = splat(kHasScalar ? operation.scalar / y.scale + zero_of(y) : 0);
  const U8 scalar =
      splat(static_cast<uint8_t>(round_to_int(clamp(quantized, F32{}, splat(255.F)))[0]));
  combine_bytes<kHasScalar>(operation, [&](U8 left, U8 right) {
    return kLargest ? max(left, kHasScalar ? scalar : right)
                    : min(left, kHasScalar ? scalar : right);
  });
}

#if defined(__AVX2__) && LINNET_VECTOR_BYTES == 32
// In int16, with five bits of fraction. Both slopes must be below 4.
void leaky_relu_in_int16(const ByteOperation& operation, float slope, float negative_slope) {
  const auto fixed = [](float x) {
    return static_cast<int16_t>(round_to_int(splat(x))[0]) - I16{};
  };
  const I16 slopes[] = {fixed(slope * 0x1p13F), fixed(negative_slope * 0x1p13F)};
  const I16 origin = fixed(zero_of(operation.program[0]));
  const I16 offset = fixed(zero_of(operation.program[2]) * 32 + 16);
  const auto activate = [&](Raw widened) {
    const I16 x = (reinterpret<I16>(widened) - origin) * 128;
    const Raw scaled = _mm256_mulhrs_epi16(raw(x), raw(x < 0 ? slopes[1] : slopes[0]));
    return _mm256_srai_epi16(_mm256_adds_epi16(scaled, raw(offset)), 5);
  };
  combine_bytes<true>(operation, [&](U8 x, U8 /*unused*/) {
    return reinterpret<U8>(_mm256_packus_epi16(activate(_mm256_unpacklo_epi8(raw(x), Raw{})),
                                               activate(_mm256_unpackhi_epi8(raw(x), Raw{}))));
  });
}
#endif

void leaky_relu(const ByteOperation& operation) {
  const float slope = operation.program[0].scale / operation.program[2].scale;
  const float negative_slope = slope * operation.scalar;
#if defined(__AVX2__) && LINNET_VECTOR_BYTES == 32
  if (max(slope, __builtin_fabsf(negative_slope)) < 3.99F) {
    return leaky_relu_in_int16(operation, slope, negative_slope);
  }
#endif
  const F32 zeros[] = {splat(zero_of(operation.program[0])), splat(zero_of(operation.program[2]))};
  combine_as_floats<true>(operation, [&](F32 x, F32 /*unused*/) {
    const F32 quantized =
        fma(x - zeros[0], x < zeros[0] ? splat(negative_slope) : splat(slope), zeros[1]);
    return min(quantized, splat(255.F));
  });
}

}  // namespace

ByteKernel find_byte_kernel(const Instruction* program, size_t length) {
  if (length != 3) return nullptr;
  const Instruction& a = program[0];
  const Instruction& b = program[1];
  const Instruction& y = program[2];
  if (a.opcode != Opcode::kLoad || a.format != Format::kBytes || a.is_scalar ||
      y.opcode != Opcode::kStore || y.format != Format::kBytes) {
    return nullptr;
  }
  const auto is_like_y = [&](const Instruction& x) {
    return x.format == y.format && x.scale == y.scale && x.zero_point == y.zero_point;
  };
  // Beyond these scales, sums would lose too many bits, and products would overflow.
  const bool can_add = b.format == Format::kBytes && a.scale + b.scale < 64 * y.scale;
  const bool can_multiply = b.format == Format::kBytes && a.scale * b.scale < 64 * y.scale;
  const bool can_choose = is_like_y(a) && (b.is_scalar || is_like_y(b));
  switch (b.opcode) {
    case Opcode::kAdd:
    case Opcode::kSubtract:
    case Opcode::kSubtractFrom:
      return !can_add ? nullptr : (b.is_scalar ? add<true> : add<false>);
    case Opcode::kMultiply:
      return !can_multiply ? nullptr : (b.is_scalar ? multiply<true> : multiply<false>);
    case Opcode::kMaximum:
      return !can_choose ? nullptr : (b.is_scalar ? choose<true, true> : choose<false, true>);
    case Opcode::kMinimum:
      return !can_choose ? nullptr : (b.is_scalar ? choose<true, false> : choose<false, false>);
    case Opcode::kPrelu:
      return kHasLeakyReluOfBytes && b.is_scalar ? leaky_relu : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace linnet::cpu::LINNET_ISA
