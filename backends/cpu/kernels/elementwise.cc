#include "backends/cpu/kernels/elementwise.h"

#include "backends/cpu/vector/activations.h"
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
      if (instruction.reads_bytes) {
        LINNET_UNROLL
        for (int i = 0; i < kVectors; ++i)
          others[i] = dequantized(widen_bytes(data + i * kLanes), instruction);
      } else {
        LINNET_UNROLL
        for (int i = 0; i < kVectors; ++i) {
          others[i] = kVectors > 1 ? load<F32>(data + i * kVectorBytes) : load_partial(data, lanes);
        }
      }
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
        LINNET_EACH(gelu(x));
      case Opcode::kGeluByTanh:
        LINNET_EACH(gelu_by_tanh(x));
      case Opcode::kHardSwish:
        LINNET_EACH(hard_swish(x));
      case Opcode::kLog:
        LINNET_EACH(log(x));
      case Opcode::kLogistic:
        LINNET_EACH(logistic(x));
      case Opcode::kRequantize:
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
      case Opcode::kStore:
        LINNET_UNROLL
        for (int i = 0; i < kVectors; ++i) {
          kVectors > 1 ? store(data + i * kVectorBytes, values[i])
                       : store_partial(data, values[i], lanes);
        }
        break;
      default:
        LINNET_UNROLL
        for (int i = 0; i < kVectors; i += 4) {
          I32 stored[4];
          LINNET_UNROLL
          for (int j = 0; j < 4; ++j)
            stored[j] = quantized(values[(i + j) % kVectors], instruction);
          const U8 bytes = narrow(stored[0], stored[1], stored[2], stored[3]);
          kVectors > 1 ? store(data + i * kLanes, bytes) : store_part<4, 0>(data, bytes, lanes);
        }
    }
  }
}

// The residual addition of quantized networks is common enough to skip the interpreter.
bool adds_bytes(const Instruction* program, size_t length) {
  return length == 3 && program[0].opcode == Opcode::kLoad && program[0].reads_bytes &&
         program[1].opcode == Opcode::kAdd && program[1].reads_bytes &&
         program[2].opcode == Opcode::kStoreBytes &&
         // Beyond this, folding the zero points into one term would lose too many bits.
         program[0].scale + program[1].scale < 64 * program[2].scale;
}

void add_bytes(const Instruction* program, const Operand* operands, int64_t count) {
  const Instruction& result = program[2];
  const float a_scale = program[0].scale / result.scale;
  const float b_scale = program[1].scale / result.scale;
  const F32 offset = splat(static_cast<float>(result.zero_point) -
                           a_scale * static_cast<float>(program[0].zero_point) -
                           b_scale * static_cast<float>(program[1].zero_point));
  const U8 low = splat(static_cast<uint8_t>(result.min));
  const U8 high = splat(static_cast<uint8_t>(result.max));
  const std::byte* a = operands[program[0].operand].data;
  const std::byte* b = operands[program[1].operand].data;
  std::byte* y = operands[result.operand].data;
  for (int64_t at = 0; at < count; at += kVectorBytes) {
    I32 sums[4];
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) {
      const auto part = [&](const std::byte* x) {
        return to_float(widen_bytes(x + at + i * kLanes));
      };
      sums[i] = round_to_int(fma(part(a), splat(a_scale), fma(part(b), splat(b_scale), offset)));
    }
    store_part<1, 0>(y + at, min(max(narrow(sums[0], sums[1], sums[2], sums[3]), low), high),
                     static_cast<int>(min<int64_t>(kVectorBytes, count - at)));
  }
}

void run(const Instruction* program, size_t length, const Operand* operands, int64_t count) {
  if (adds_bytes(program, length)) return add_bytes(program, operands, count);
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
