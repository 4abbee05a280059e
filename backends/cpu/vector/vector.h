// SPDX-License-Identifier: Apache-2.0

#pragma once

// The thin vector layer. Each file of backends/cpu/kernels is compiled once per instruction set,
// into the namespace LINNET_ISA. Such files must use no inline function from outside that
// namespace, the standard library's included: the linker would keep one copy, perhaps for an
// instruction set that the processor lacks.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#define LINNET_INLINE [[gnu::always_inline]] inline
// g++ keeps an array of vectors in registers only if each loop over it is unrolled early.
#define LINNET_UNROLL _Pragma("GCC unroll 32")

namespace linnet::cpu::LINNET_ISA {

constexpr int kVectorBytes = LINNET_VECTOR_BYTES;
constexpr int kLanes = kVectorBytes / 4;

using F32 = float __attribute__((vector_size(kVectorBytes)));
using I32 = int32_t __attribute__((vector_size(kVectorBytes)));
using U32 = uint32_t __attribute__((vector_size(kVectorBytes)));
using U64 = uint64_t __attribute__((vector_size(kVectorBytes)));
using I16 = int16_t __attribute__((vector_size(kVectorBytes)));
using U16 = uint16_t __attribute__((vector_size(kVectorBytes)));
using U8 = uint8_t __attribute__((vector_size(kVectorBytes)));

template <typename V>
LINNET_INLINE V load(const void* address) {
  V value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <typename V>
LINNET_INLINE void store(void* address, V value) {
  __builtin_memcpy(address, &value, sizeof value);
}

template <typename To, typename From>
LINNET_INLINE To reinterpret(From value) {
  return __builtin_bit_cast(To, value);
}

LINNET_INLINE F32 splat(float value) { return value - F32{}; }
LINNET_INLINE I32 splat(int32_t value) { return value - I32{}; }
LINNET_INLINE U8 splat(uint8_t value) { return value - U8{}; }

// Of scalars or vectors. If either is NaN, the result is `b`.
template <typename V>
LINNET_INLINE V min(V a, V b) {
  return a < b ? a : b;
}
template <typename V>
LINNET_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

LINNET_INLINE F32 to_float(I32 value) { return __builtin_convertvector(value, F32); }

// Hides where a value comes from. The compiler then neither loads it once per use nor precomputes
// more addresses than it has registers for.
template <typename T>
LINNET_INLINE T in_register(T value) {
  if constexpr (std::is_pointer_v<T>) {
    asm("" : "+r"(value));
  } else {
#if defined(__x86_64__)
    asm("" : "+v"(value));
#elif defined(__aarch64__)
    asm("" : "+w"(value));
#endif
  }
  return value;
}

// Forces a vector to be loaded or computed at this point of the source, for in-order Arm cores.
template <typename V>
LINNET_INLINE V materialize(V value) {
#ifdef LINNET_NEON
  asm volatile("" : "+w"(value));
#endif
  return value;
}

// Keeps g++ from regrouping a chain of integer additions into a tree, which runs out of registers.
LINNET_INLINE I32 no_reassociate(I32 sum) {
#ifdef __x86_64__
  asm("" : "+v"(sum));
#endif
  return sum;
}

// An inline memcpy of fewer than kVectorBytes.
LINNET_INLINE void copy_short(void* to, const void* from, int bytes) {
  int done = 0;
  LINNET_UNROLL
  for (int size = kVectorBytes / 2; size > 0; size /= 2) {
    if ((bytes & size) == 0) continue;
    __builtin_memcpy(static_cast<char*>(to) + done, static_cast<const char*>(from) + done, size);
    done += size;
  }
}

}  // namespace linnet::cpu::LINNET_ISA

// Each of the headers below defines:
//   kRegisters                    how many vector registers there are
//   kDotDepth                     4 if `dot` multiplies bytes, 2 if it multiplies int16
//   dot(sum, a, w)                adds each lane's kDotDepth products of a and w; never saturates.
//                                 Bytes of `a` come from dot_operand, those of `w` are signed.
//   kDotOffset                    what dot_operand subtracts from each unsigned byte: 0 or 128
//   fma(a, b, c), sqrt(a), floor(a)
//   at_least(x, low), at_most(x, high)
//                                 keep NaN
//   round_to_int(a)               to nearest, ties to even; INT32_MIN or saturated on overflow
//   load_partial(p, n)            n floats from 0 to kLanes, then zeros; touches nothing further
//   store_partial(p, v, n)
//   load_partial_bytes(p, n)      likewise, n from 0 to kVectorBytes
//   store_part<parts, i>(p, v, n) the first n bytes of the i-th of 1, 2 or 4 equal parts of v
//   widen_bytes(p)                kLanes unsigned bytes as I32
//   widen_signed_bytes(p)         half a vector of signed bytes as I16
//   widen_halves(p)               kLanes float16 as F32
//   narrow_in_blocks(a, b, c, d)  four I32 as bytes, saturated to 0..255: each 16-byte block of the
//                                 result comes from the same block of a, b, c and d in turn
//   interleave_in_blocks(a, b, c, d, out)
//                                 words {a[i], b[i], c[i], d[i]}, in the lanes that
//                                 narrow_in_blocks takes byte i from
//   to_block_order(v), from_block_order(v)
//                                 permutations that make those two work in element order
//   lookup(table, v)              table[v[i]], from 256 bytes (on x86, as a ByteTable)
#if defined(__AVX2__)
#include "backends/cpu/vector/x86.h"
#elif defined(LINNET_NEON)
#include "backends/cpu/vector/neon.h"
#else
#include "backends/cpu/vector/generic.h"
#endif

#include "backends/cpu/vector/shuffles.h"

namespace linnet::cpu::LINNET_ISA {

LINNET_INLINE F32 clamp(F32 x, F32 low, F32 high) { return at_most(at_least(x, low), high); }

// Stored bytes as `dot` takes them. The packed biases compensate for the offset.
template <typename V>
LINNET_INLINE V dot_operand(V bytes) {
  return reinterpret<V>(reinterpret<U8>(bytes) ^ kDotOffset);
}

// Faster than load_partial where most vectors are whole.
LINNET_INLINE F32 load_lanes(const void* p, int lanes) {
  return lanes == kLanes ? load<F32>(p) : load_partial(p, lanes);
}

}  // namespace linnet::cpu::LINNET_ISA
