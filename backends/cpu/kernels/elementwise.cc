#include "backends/cpu/kernels/elementwise.h"

#include "backends/cpu/vector/activations.h"
#include "backends/cpu/vector/halves.h"
#include "backends/cpu/vector/wide_math.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

constexpr int kBlockVectors = kRegisters / 4;
static_assert(size_t{kBlockVectors} * kVectorBytes <= kElementwiseBlockBytes);

// Sets each vector `x` of the accumulator; `y` is the operand's.
#define LINNET_EACH(expression)                \
  LINNET_UNROLL                                \
  for (int i = 0; i < kVectors; ++i) {         \
    [[maybe_unused]] const F32 x = values[i];  \
    [[maybe_unused]] const F32& y = others[i]; \
    values[i] = (expression);                  \
  }                                            \
  break

LINNET_INLINE I32 quantized(F32 x, const Instruction& encoding) {
  const F32 stored = fma(is_nan(x) ? F32{} : x, splat(1 / encoding.scale),
                         splat(static_cast<float>(encoding.zero_point)));
  return round_to_int(clamp(stored, splat(encoding.min), splat(encoding.max)));
}

LINNET_INLINE F32 dequantized(I32 stored, const Instruction& encoding) {
  return to_float(stored - encoding.zero_point) * encoding.scale;
}

using Shorts = int16_t __attribute__((vector_size(kVectorBytes / 2)));

LINNET_INLINE I32 widen_shorts(const void* address) {
#if defined(__AVX2__) && LINNET_VECTOR_BYTES == 64
  return reinterpret<I32>(_mm512_cvtepi16_epi32(load<__m256i>(address)));
#elif defined(__AVX2__)
  return reinterpret<I32>(_mm256_cvtepi16_epi32(load<__m128i>(address)));
#else
  return __builtin_convertvector(load<Shorts>(address), I32);
#endif
}

LINNET_INLINE F32 rounded_to_float16(F32 x) {
  uint16_t halves[kLanes];
  store_halves(halves, x);
  return widen_halves(halves);
}

constexpr int bytes_of(Format format) {
  return format == Format::kFloat32 ? 4 : format == Format::kBytes ? 1 : 2;
}

// Sets each vector `i` of an operand.
#define LINNET_READ(expression)                                \
  LINNET_UNROLL                                                \
  for (int i = 0; i < kVectors; ++i) values[i] = (expression); \
  return

template <int kVectors>
LINNET_INLINE void read_vectors(const Instruction& how, const std::byte* data,
                                F32 (&values)[kVectors]) {
  if (how.format == Format::kFloat32) {
    LINNET_READ(load<F32>(data + i * kVectorBytes));
  }
  if (how.format == Format::kBytes) {
    LINNET_READ(dequantized(widen_bytes(data + i * kLanes) ^ how.flip, how));
  }
  if (how.format == Format::kInt16) {
    LINNET_READ(dequantized(widen_shorts(data + 2 * i * kLanes), how));
  }
  LINNET_READ(widen_halves(data + 2 * i * kLanes));
}

// One vector, of which only the first lanes are in memory.
LINNET_INLINE F32 read_lanes(const Instruction& how, const std::byte* data, int lanes) {
  if (how.format == Format::kFloat32) return load_partial(data, lanes);
  const U8 bytes = load_partial_bytes(data, lanes * bytes_of(how.format));
  F32 values[1];
  read_vectors(how, reinterpret_cast<const std::byte*>(&bytes), values);
  return values[0];
}

template <int kVectors>
LINNET_INLINE void read(const Instruction& how, const std::byte* data, int lanes,
                        F32 (&values)[kVectors]) {
  if (how.is_scalar) {
    const F32 value =
        splat(how.format == Format::kFloat32 ? load<float>(data) : read_lanes(how, data, 1)[0]);
    LINNET_READ(value);
  }
  if constexpr (kVectors == 1) {
    values[0] = read_lanes(how, data, lanes);
  } else {
    read_vectors(how, data, values);
  }
}

template <int kVectors>
LINNET_INLINE void write(const Instruction& how, std::byte* data, int lanes,
                         const F32 (&values)[kVectors]) {
  if (how.format == Format::kFloat32) {
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      kVectors > 1 ? store(data + i * kVectorBytes, values[i])
                   : store_partial(data, values[i], lanes);
    }
    return;
  }
  if (how.format == Format::kBytes) {
    LINNET_UNROLL
    for (int i = 0; i < kVectors; i += 4) {
      I32 stored[4];
      LINNET_UNROLL
      for (int j = 0; j < 4; ++j) stored[j] = quantized(values[(i + j) % kVectors], how);
      const U8 bytes = narrow(stored[0], stored[1], stored[2], stored[3]) ^ how.flip;
      kVectors > 1 ? store(data + i * kLanes, bytes) : store_part<4, 0>(data, bytes, lanes);
    }
    return;
  }
  uint16_t whole[kLanes];
  uint16_t* const target = kVectors > 1 ? reinterpret_cast<uint16_t*>(data) : whole;
  if (how.format == Format::kInt16) {
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      store(target + i * kLanes, __builtin_convertvector(quantized(values[i], how), Shorts));
    }
  } else {
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) store_halves(target + i * kLanes, values[i]);
  }
  if (kVectors == 1) copy_short(data, whole, 2 * lanes);
}

[[gnu::noinline]] void run_long_function(Opcode opcode, F32* x, const F32* y, int count) {
  const auto each = [&](auto function) {
    for (int i = 0; i < count; ++i) x[i] = function(i);
  };
  switch (opcode) {
    case Opcode::kFloorDivide:
      return each([&](int i) { return floored_quotient(x[i], y[i]); });
    case Opcode::kFloorModulo:
      return each([&](int i) { return floored_remainder(x[i], y[i]); });
    case Opcode::kPower:
      return each([&](int i) { return power(x[i], y[i]); });
    case Opcode::kCos:
      return each([&](int i) { return sine_or_cosine<true>(x[i]); });
    default:
      return each([&](int i) { return sine_or_cosine<false>(x[i]); });
  }
}

// These may call the C library. They work on copies, so that the accumulator can stay in registers
// for all other instructions.
template <int kVectors>
LINNET_INLINE void call_long_function(Opcode opcode, F32 (&values)[kVectors], const F32* others) {
  F32 x[kVectors];
  F32 y[kVectors];
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i) {
    x[i] = values[i];
    if (others != nullptr) y[i] = others[i];
  }
  run_long_function(opcode, x, others != nullptr ? y : nullptr, kVectors);
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i) values[i] = x[i];
}

template <int kVectors>
LINNET_INLINE float largest_magnitude(const F32 (&values)[kVectors]) {
  LargestMagnitude largest;
  LINNET_UNROLL
  for (const F32 x : values) largest.include(x);
  return largest.value();
}

// A whole block, or with one vector its first `lanes` lanes.
template <int kVectors>
LINNET_INLINE void run_block(const Instruction* __restrict program, size_t length,
                             const Operand* __restrict operands, int64_t position, int lanes) {
  F32 values[kVectors] = {};
  for (const Instruction* next = program; next != program + length; ++next) {
    const Instruction& instruction = *next;
    const Operand& operand = operands[instruction.operand];
    std::byte* const data = operand.data + position * operand.step;
    F32 others[kVectors] = {};
    if (instruction.opcode <= Opcode::kPrelu) {
      read(instruction, data, lanes, others);
      switch (instruction.opcode) {
        case Opcode::kAdd:
          LINNET_EACH(x + y);
        case Opcode::kSubtract:
          LINNET_EACH(x - y);
        case Opcode::kSubtractFrom:
          LINNET_EACH(y - x);
        case Opcode::kMultiply:
          LINNET_EACH(x * y);
        case Opcode::kDivide:
          LINNET_EACH(x / y);
        case Opcode::kDivideInto:
          LINNET_EACH(y / x);
        case Opcode::kMinimum:
          LINNET_EACH(is_nan(y) ? y : min(y, x));
        case Opcode::kMaximum:
          LINNET_EACH(is_nan(y) ? y : max(y, x));
        case Opcode::kSquaredDifference:
          LINNET_EACH((x - y) * (x - y));
        case Opcode::kFloorDivide:
        case Opcode::kFloorModulo:
        case Opcode::kPower:
          call_long_function(instruction.opcode, values, others);
          break;
        case Opcode::kPrelu:
          LINNET_EACH(x < 0 ? x * y : x);
        default:
          LINNET_EACH(y);
      }
      continue;
    }
    switch (instruction.opcode) {
      case Opcode::kAbs:
        LINNET_EACH(abs(x));
      case Opcode::kCeil:
        LINNET_EACH(-floor(-x));
      case Opcode::kClamp:
        LINNET_EACH(clamp(x, splat(instruction.min), splat(instruction.max)));
      case Opcode::kCos:
      case Opcode::kSin:
        if (!(largest_magnitude(values) < kUsualAngles)) {
          call_long_function(instruction.opcode, values, nullptr);
          break;
        }
        if (instruction.opcode == Opcode::kCos) {
          LINNET_EACH(usual_sine_or_cosine<true>(x));
        }
        LINNET_EACH(usual_sine_or_cosine<false>(x));
      case Opcode::kCube:
        LINNET_EACH(x * x * x);
      case Opcode::kElu:
        LINNET_EACH(x < 0 ? instruction.scale * exp_minus_one(max(splat(-20.F), x)) : x);
      case Opcode::kExp:
        LINNET_EACH(exp(x));
      case Opcode::kFloor:
        LINNET_EACH(floor(x));
      case Opcode::kGelu:
        gelu(values);
        break;
      case Opcode::kGeluByTanh:
        LINNET_EACH(gelu_by_tanh(x));
      case Opcode::kHardSwish:
        LINNET_EACH(hard_swish(x));
      case Opcode::kLog:
        LINNET_EACH(log(x));
      case Opcode::kLogistic:
        LINNET_EACH(logistic(x));
      case Opcode::kRequantize:
        if (instruction.format == Format::kFloat16) {
          LINNET_EACH(rounded_to_float16(x));
        }
        LINNET_EACH(dequantized(quantized(x, instruction), instruction));
      case Opcode::kRound:
        LINNET_EACH(nearest(x));
      case Opcode::kRsqrt:
        LINNET_EACH(1 / sqrt(x));
      case Opcode::kSign:
        LINNET_EACH(abs(x) > 0 ? with_sign_of(splat(1.F), x) : abs(x));
      case Opcode::kSqrt:
        LINNET_EACH(sqrt(x));
      case Opcode::kSquare:
        LINNET_EACH(x * x);
      case Opcode::kTanh:
        LINNET_EACH(tanh(x));
      default:
        write(instruction, data, lanes, values);
    }
  }
}

// One operation on two tensors of bytes, as in the residual addition of quantized networks, is
// common enough to skip the interpreter.
bool combines_bytes(const Instruction* program, size_t length) {
  const auto is_on_bytes = [&](int i) {
    return program[i].format == Format::kBytes && !program[i].is_scalar;
  };
  return length == 3 && is_on_bytes(0) && is_on_bytes(1) && is_on_bytes(2) &&
         program[0].opcode == Opcode::kLoad && program[1].opcode <= Opcode::kPrelu &&
         program[2].opcode == Opcode::kStore;
}

// `combine` takes and gives stored bytes.
template <typename Combine>
LINNET_INLINE void combine_bytes(const Instruction* program, const Operand* operands, int64_t count,
                                 Combine combine) {
  const std::byte* a = operands[program[0].operand].data;
  const std::byte* b = operands[program[1].operand].data;
  std::byte* y = operands[program[2].operand].data;
  const U8 flips[] = {splat(program[0].flip), splat(program[1].flip), splat(program[2].flip)};
  const U8 low = splat(static_cast<uint8_t>(program[2].min));
  const U8 high = splat(static_cast<uint8_t>(program[2].max));
  const auto result = [&](U8 left, U8 right) {
    return min(max(combine(left ^ flips[0], right ^ flips[1]), low), high) ^ flips[2];
  };
  int64_t at = 0;
  for (; at + kVectorBytes <= count; at += kVectorBytes) {
    store(y + at, result(load<U8>(a + at), load<U8>(b + at)));
  }
  if (const int rest = static_cast<int>(count - at); rest > 0) {
    store_part<1, 0>(
        y + at, result(load_partial_bytes(a + at, rest), load_partial_bytes(b + at, rest)), rest);
  }
}

// `function` takes the stored values as floats, and gives the result's.
template <typename Function>
LINNET_INLINE void combine_as_floats(const Instruction* program, const Operand* operands,
                                     int64_t count, Function function) {
  combine_bytes(program, operands, count, [&](U8 a, U8 b) {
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

// Returns false if there is no shortcut for the program.
bool run_on_bytes(const Instruction* program, const Operand* operands, int64_t count) {
  const Instruction& a = program[0];
  const Instruction& b = program[1];
  const Instruction& y = program[2];
  const auto a_zero = static_cast<float>(a.zero_point);
  const auto b_zero = static_cast<float>(b.zero_point);
  const auto y_zero = static_cast<float>(y.zero_point);
  // Beyond this, folding the zero points into one term would lose too many bits.
  if ((b.opcode == Opcode::kAdd || b.opcode == Opcode::kSubtract) &&
      a.scale + b.scale < 64 * y.scale) {
    const F32 a_scale = splat(a.scale / y.scale);
    const F32 b_scale = splat((b.opcode == Opcode::kAdd ? b.scale : -b.scale) / y.scale);
    const F32 offset = y_zero - a_scale * a_zero - b_scale * b_zero;
    combine_as_floats(program, operands, count, [&](F32 left, F32 right) {
      return fma(left, a_scale, fma(right, b_scale, offset));
    });
    return true;
  }
  const auto is_like_y = [&](const Instruction& x) {
    return x.scale == y.scale && x.zero_point == y.zero_point;
  };
  if (!is_like_y(a) || !is_like_y(b)) return false;
  if (b.opcode == Opcode::kMaximum) {
    combine_bytes(program, operands, count, [](U8 left, U8 right) { return max(left, right); });
  } else if (b.opcode == Opcode::kMinimum) {
    combine_bytes(program, operands, count, [](U8 left, U8 right) { return min(left, right); });
  }
  return b.opcode == Opcode::kMaximum || b.opcode == Opcode::kMinimum;
}

void run(const Instruction* program, size_t length, const Operand* operands, int64_t count) {
  if (combines_bytes(program, length) && run_on_bytes(program, operands, count)) return;
  int64_t position = 0;
  for (; position + kBlockVectors * kLanes <= count; position += kBlockVectors * kLanes) {
    run_block<kBlockVectors>(program, length, operands, position, kLanes);
  }
  for (; position < count; position += kLanes) {
    run_block<1>(program, length, operands, position,
                 static_cast<int>(min<int64_t>(kLanes, count - position)));
  }
}

}  // namespace

extern constinit const ElementwiseKernels elementwise_kernels = {run};

}  // namespace linnet::cpu::LINNET_ISA
