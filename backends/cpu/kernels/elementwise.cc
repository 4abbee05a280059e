// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/elementwise.h"

#include "backends/cpu/kernels/byte_arithmetic.h"
#include "backends/cpu/vector/activations.h"
#include "backends/cpu/vector/halves.h"
#include "backends/cpu/vector/values.h"
#include "backends/cpu/vector/wide_math.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

constexpr int64_t kBlock = kElementwiseBlockBytes / sizeof(float);
// An iteration takes this many vectors of floats, which narrow to one vector of bytes.
constexpr int kGroupVectors = 4;
constexpr int64_t kGroup = int64_t{kGroupVectors} * kLanes;
using Group = F32[kGroupVectors];

// Floats in rows that are `stride` elements apart.
struct Rows {
  float* first;
  ptrdiff_t stride;
};

// One instruction over one block, which has `rows` rows of `count` elements.
struct Pass {
  Rows x;
  Rows y;
  bool has_scalars;  // y has one element in each row.
  Rows result;
  int64_t count;
  int64_t rows;
};

// Runs one pass. function(values, other) updates an array of x's vectors in place, and other(v)
// loads the matching vector of y.
template <typename Function>
[[gnu::noinline]] void update(const Pass& pass, Function function) {
  auto [x, y, has_scalars, result, count, rows] = pass;
  const ptrdiff_t y_stride = has_scalars ? 0 : 1;
  alignas(F32) float scalars[kGroup];
  for (; rows > 0;
       --rows, x.first += x.stride, y.first += y.stride, result.first += result.stride) {
    LINNET_UNROLL
    for (int v = 0; v < kGroupVectors; ++v) {
      if (has_scalars) store(scalars + v * kLanes, splat(*y.first));
    }
    const float* other = has_scalars ? scalars : y.first;
    int64_t i = 0;
    for (; i + kGroup <= count; i += kGroup, other += kGroup * y_stride) {
      Group values;
      LINNET_UNROLL
      for (int v = 0; v < kGroupVectors; ++v) values[v] = load<F32>(x.first + i + v * kLanes);
      function(values, [&](int v) { return load<F32>(other + v * kLanes); });
      LINNET_UNROLL
      for (int v = 0; v < kGroupVectors; ++v) store(result.first + i + v * kLanes, values[v]);
    }
    for (; i < count; i += kLanes, other += kLanes) {
      const int lanes = lanes_for(count - i);
      F32 values[] = {load_partial(x.first + i, lanes)};
      function(values, [&](int) { return load_partial(other, lanes); });
      store_partial(result.first + i, values[0], lanes);
    }
  }
}

// Sets each vector `x` of the accumulator. `y` is the operand's.
#define LINNET_EACH(expression)                                                                \
  return update(                                                                               \
      pass, [=]<int kCount>(F32(&values)[kCount], auto other) __attribute__((always_inline)) { \
        LINNET_UNROLL                                                                          \
        for (int v = 0; v < kCount; ++v) {                                                     \
          const F32 x = values[v];                                                             \
          [[maybe_unused]] const F32 y = other(v);                                             \
          values[v] = (expression);                                                            \
        }                                                                                      \
      })

class Quantizer {
 public:
  LINNET_INLINE explicit Quantizer(const Instruction& encoding)
      : scale_(encoding.scale),
        inverse_scale_(1 / encoding.scale),
        zero_point_(static_cast<float>(encoding.zero_point)),
        min_(encoding.min),
        max_(encoding.max) {}

  // In stored units, not rounded, and clamped only from above.
  LINNET_INLINE F32 scaled_and_capped(F32 x) const {
    return min(fma(is_nan(x) ? F32{} : x, splat(inverse_scale_), splat(zero_point_)), splat(max_));
  }
  LINNET_INLINE I32 quantize(F32 x) const {
    return round_to_int(max(scaled_and_capped(x), splat(min_)));
  }
  LINNET_INLINE F32 dequantize(F32 stored) const { return (stored - zero_point_) * scale_; }

 private:
  float scale_;
  float inverse_scale_;
  float zero_point_;
  float min_;
  float max_;
};

LINNET_INLINE F32 rounded_to_float16(F32 x) {
  uint16_t halves[kLanes];
  store_halves(halves, x);
  return widen_halves(halves);
}

// widen(address) gives one vector, from elements of kBytes each.
template <int kBytes, typename Widen>
LINNET_INLINE void read_with(const std::byte* data, float* result, int64_t count, Widen widen) {
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kLanes <= count; i += kLanes) store(result + i, widen(data + i * kBytes));
  if (const int rest = static_cast<int>(count - i); rest > 0) {
    std::byte copy[kVectorBytes];
    store(copy, load_partial_bytes(data + i * kBytes, rest * kBytes));
    store_partial(result + i, widen(copy), rest);
  }
}

// Converts `count` elements of any format but float32 to floats.
void read(const Instruction& how, const std::byte* data, float* result, int64_t count) {
  const auto zero_point = static_cast<float>(how.zero_point);
  if (how.format == Format::kBytes) {
    read_with<1>(data, result, count, [=, flip = how.flip, scale = how.scale](const void* x) {
      return (to_float(widen_bytes(x) ^ flip) - zero_point) * scale;
    });
  } else if (how.format == Format::kInt16) {
    read_with<2>(data, result, count, [=, scale = how.scale](const void* x) {
      return (load_values(static_cast<const int16_t*>(x)) - zero_point) * scale;
    });
  } else {
    read_with<2>(data, result, count, [](const void* x) { return widen_halves(x); });
  }
}

LINNET_INLINE float read_scalar(const Instruction& how, const std::byte* data) {
  if (how.format == Format::kFloat32) return load<float>(data);
  if (how.format == Format::kBytes) {
    return static_cast<float>((load<uint8_t>(data) ^ how.flip) - how.zero_point) * how.scale;
  }
  float value = 0;
  read(how, data, &value, 1);
  return value;
}

void write_bytes(const Instruction& how, const float* x, std::byte* data, int64_t count) {
  const Quantizer quantizer(how);
  const U8 low = splat(static_cast<uint8_t>(how.min));
  const U8 flip = splat(how.flip);
  const auto narrowed = [&](auto vector) {
    const auto at = [&](int v) { return round_to_int(quantizer.scaled_and_capped(vector(v))); };
    return max(narrow(at(0), at(1), at(2), at(3)), low) ^ flip;
  };
  int64_t i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    store(data + i, narrowed([&](int v) { return load<F32>(x + i + v * kLanes); }));
  }
  if (const int rest = static_cast<int>(count - i); rest > 0) {
    const auto vector = [&](int v) {
      return rest > v * kLanes ? load_partial(x + i + v * kLanes, lanes_for(rest - v * kLanes))
                               : F32{};
    };
    store_part<1, 0>(data + i, narrowed(vector), rest);
  }
}

// store_vector(address, values) stores kLanes elements of 16 bits.
template <typename Store>
LINNET_INLINE void write_with(const float* x, std::byte* data, int64_t count, Store store_vector) {
  auto* y = reinterpret_cast<uint16_t*>(data);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store_vector(y + i, load<F32>(x + i));
  if (const int rest = static_cast<int>(count - i); rest > 0) {
    uint16_t whole[kLanes];
    store_vector(whole, load_partial(x + i, rest));
    copy_short(y + i, whole, 2 * rest);
  }
}

void write(const Instruction& how, const float* x, std::byte* data, int64_t count) {
  using Shorts = int16_t __attribute__((vector_size(kVectorBytes / 2)));
  switch (how.format) {
    case Format::kFloat32:
      __builtin_memmove(data, x, count * sizeof(float));
      return;
    case Format::kBytes:
      return write_bytes(how, x, data, count);
    case Format::kInt16:
      return write_with(x, data, count, [quantizer = Quantizer(how)](uint16_t* y, F32 values) {
        store(y, __builtin_convertvector(quantizer.quantize(values), Shorts));
      });
    case Format::kFloat16:
      return write_with(x, data, count, [](uint16_t* y, F32 values) { store_halves(y, values); });
  }
}

// Runs an instruction that has an operand.
LINNET_INLINE void combine(Opcode opcode, const Pass& pass) {
  switch (opcode) {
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
      LINNET_EACH(floored_quotient(x, y));
    case Opcode::kFloorModulo:
      LINNET_EACH(floored_remainder(x, y));
    case Opcode::kPower:
      LINNET_EACH(power(x, y));
    case Opcode::kAtan2:
      LINNET_EACH(atan2(x, y));
    default:
      LINNET_EACH(x < 0 ? x * y : x);
  }
}

template <bool kCosine>
LINNET_INLINE void take_sines(const Pass& pass) {
  update(
      pass, []<int kCount>(F32(&values)[kCount], auto /*other*/) __attribute__((always_inline)) {
        // Compared as integers, which leaves the FMA ports free.
        I32 largest{};
        LINNET_UNROLL
        for (const F32 x : values) largest = max(largest, reinterpret<I32>(abs(x)));
        if (all_of(largest < reinterpret<I32>(splat(kFastAngleLimit)))) [[likely]] {
          LINNET_UNROLL
          for (F32& x : values) x = fast_sine_or_cosine<kCosine>(x);
        } else {
          LINNET_UNROLL
          for (F32& x : values) x = sine_or_cosine<kCosine>(x);
        }
      });
}

// Runs an instruction that has no operand.
LINNET_INLINE void transform(const Instruction& instruction, const Pass& pass) {
  const float alpha = instruction.scale;
  const float low = instruction.min;
  const float high = instruction.max;
  switch (instruction.opcode) {
    case Opcode::kAbs:
      LINNET_EACH(abs(x));
    case Opcode::kCeil:
      LINNET_EACH(-floor(-x));
    case Opcode::kClamp:
      LINNET_EACH(clamp(x, splat(low), splat(high)));
    case Opcode::kCos:
      return take_sines<true>(pass);
    case Opcode::kCube:
      LINNET_EACH(x * x * x);
    case Opcode::kElu:
      LINNET_EACH(x < 0 ? alpha * exp_minus_one(max(splat(-20.F), x)) : x);
    case Opcode::kExp:
      LINNET_EACH(exp(x));
    case Opcode::kFloor:
      LINNET_EACH(floor(x));
    case Opcode::kGelu:
      return update(pass, [](auto& values, auto /*other*/) { gelu(values); });
    case Opcode::kGeluByTanh:
      LINNET_EACH(gelu_by_tanh(x));
    case Opcode::kHardSwish:
      LINNET_EACH(hard_swish(x));
    case Opcode::kLog:
      LINNET_EACH(log(x));
    case Opcode::kLogistic:
      LINNET_EACH(logistic(x));
    case Opcode::kRequantize: {
      if (instruction.format == Format::kFloat16) LINNET_EACH(rounded_to_float16(x));
      const Quantizer quantizer(instruction);
      LINNET_EACH(quantizer.dequantize(to_float(quantizer.quantize(x))));
    }
    case Opcode::kRound:
      LINNET_EACH(nearest(x));
    case Opcode::kRsqrt:
      LINNET_EACH(reciprocal_sqrt(x));
    case Opcode::kSign:
      LINNET_EACH(abs(x) > 0 ? with_sign_of(splat(1.F), x) : abs(x));
    case Opcode::kSilu:
      return update(pass, [](auto& values, auto /*other*/) { silu(values); });
    case Opcode::kSin:
      return take_sines<false>(pass);
    case Opcode::kSqrt:
      LINNET_EACH(sqrt(x));
    case Opcode::kSquare:
      LINNET_EACH(x * x);
    default:
      LINNET_EACH(tanh(x));
  }
}

[[gnu::noinline]] void run_pass(const Instruction& instruction, const Pass& pass) {
  instruction.opcode > Opcode::kPrelu ? transform(instruction, pass)
                                      : combine(instruction.opcode, pass);
}

LINNET_INLINE std::byte* address_of(const Operand& operand, int64_t row, int64_t position) {
  return operand.data + row * operand.row_stride + position * operand.stride;
}

LINNET_INLINE bool stores_floats(const Instruction& instruction) {
  return instruction.opcode == Opcode::kStore && instruction.format == Format::kFloat32;
}

// Some rows from `row` on, and some of their elements from `position` on.
struct Block {
  int64_t row;
  int64_t rows;
  int64_t position;
  int64_t count;

  LINNET_INLINE Rows floats_of(const Instruction& instruction, const Operand* operands) const {
    const Operand& operand = operands[instruction.operand];
    const bool is_temporary = operand.stride == 0 && !instruction.is_scalar;
    return {reinterpret_cast<float*>(address_of(operand, row, position)),
            is_temporary ? count : operand.row_stride / 4};
  }
};

// Converts an operand's block to floats in `to`, and returns `to`. A scalar is repeated `length`
// times in each row.
[[gnu::noinline]] Rows read_block(const Instruction& how, const Operand& operand,
                                  const Block& block, Rows to, int64_t length) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const std::byte* data = address_of(operand, block.row + row, block.position);
    float* result = to.first + row * to.stride;
    if (!how.is_scalar) {
      read(how, data, result, block.count);
      continue;
    }
    const float value = read_scalar(how, data);
    for (int64_t i = 0; i < length; ++i) result[i] = value;
  }
  return to;
}

// Runs the program on one block. The accumulator is only a pointer, so float32 inputs are not
// copied, and a result that is stored next is computed straight into the output.
void run_block(const Instruction* program, const Instruction* end, const Operand* operands,
               const Block& block) {
  alignas(F32) float own[kBlock];
  alignas(F32) float other[kBlock];
  Rows accumulator{own, block.count};
  for (const Instruction* next = program; next != end;) {
    const Instruction& instruction = *next++;
    const Operand& operand = operands[instruction.operand];
    const bool is_float32 = instruction.format == Format::kFloat32;
    const Rows floats = block.floats_of(instruction, operands);
    if (instruction.opcode == Opcode::kStore) {
      if (is_float32 && floats.first == accumulator.first) continue;
      for (int64_t row = 0; row < block.rows; ++row) {
        write(instruction, accumulator.first + row * accumulator.stride,
              is_float32 ? reinterpret_cast<std::byte*>(floats.first + row * floats.stride)
                         : address_of(operand, block.row + row, block.position),
              block.count);
      }
      continue;
    }
    Rows result = next != end && stores_floats(*next) ? block.floats_of(*next, operands)
                                                      : Rows{own, block.count};
    if (instruction.opcode > Opcode::kPrelu) {
      run_pass(instruction, {accumulator, accumulator, false, result, block.count, block.rows});
    } else if (instruction.opcode != Opcode::kLoad) {
      const Rows y =
          is_float32 ? floats : read_block(instruction, operand, block, {other, block.count}, 1);
      run_pass(instruction,
               {accumulator, y, instruction.is_scalar, result, block.count, block.rows});
    } else {
      result = is_float32 && !instruction.is_scalar
                   ? floats
                   : read_block(instruction, operand, block, result, block.count);
    }
    accumulator = result;
  }
}

// Whether the program is a single loop without intermediates, and so need not be cut into blocks.
bool is_one_pass(const Instruction* program, size_t length, const Operand* operands) {
  const auto is_floats = [&](size_t i) {
    return program[i].format == Format::kFloat32 && !program[i].is_scalar;
  };
  const Instruction& last = program[length - 1];
  if (program[0].is_scalar || last.opcode != Opcode::kStore || operands[last.operand].stride == 0) {
    return false;
  }
  if (length == 2) return is_floats(0) || is_floats(1);
  return length == 3 && is_floats(0) && is_floats(2) && program[1].format == Format::kFloat32 &&
         program[1].opcode != Opcode::kStore;
}

void run(const Instruction* program, size_t length, const Operand* operands, int64_t count,
         int64_t rows) {
  if (const ByteKernel kernel = find_byte_kernel(program, length)) {
    for (int64_t row = 0; row < rows; ++row) {
      const auto at = [&](int i) { return address_of(operands[program[i].operand], row, 0); };
      kernel({program, at(0), at(1), program[1].is_scalar ? read_scalar(program[1], at(1)) : 0,
              at(2), count});
    }
    return;
  }
  if (count * rows <= kBlock || is_one_pass(program, length, operands)) {
    return run_block(program, program + length, operands, {0, rows, 0, count});
  }
  const int64_t height = max<int64_t>(kBlock / count, 1);
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t position = 0; position < count; position += kBlock) {
      run_block(program, program + length, operands,
                {row, min(height, rows - row), position, min(kBlock, count - position)});
    }
  }
}

void apply(const Instruction& instruction, const float* x, const float* y, float* result,
           int64_t count) {
  run_pass(instruction, {{const_cast<float*>(x), 0},
                         {const_cast<float*>(y), 0},
                         instruction.is_scalar,
                         {result, 0},
                         count,
                         1});
}

}  // namespace

extern constinit const ElementwiseKernels elementwise_kernels = {run, apply, kHasLeakyReluOfBytes};

}  // namespace linnet::cpu::LINNET_ISA
