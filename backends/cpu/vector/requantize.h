// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/epilogue_params.h"
#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {

// Requantizes int32 sums to stored bytes, within one LSB of the fixed-point reference.
class Requantizer {
 public:
  LINNET_INLINE explicit Requantizer(const EpilogueParams& epilogue)
      : zero_point_(splat(epilogue.zero_point)),
        zero_point_in_int16_(
            reinterpret<I16>(splat(static_cast<int32_t>(epilogue.zero_point) * 0x10001))),
        min_(splat(static_cast<uint8_t>(epilogue.min))),
        max_(splat(static_cast<uint8_t>(epilogue.max))) {}

  LINNET_INLINE I32 scale(I32 sum, F32 factor) const {
    return round_to_int(fma(to_float(sum), factor, zero_point_));
  }
  LINNET_INLINE U8 clamp(U8 bytes) const { return min(max(bytes, min_), max_); }

  // Four vectors of sums as bytes, in the order of narrow_in_blocks, for factors of any size.
  LINNET_INLINE U8 in_blocks_saturating(const I32 (&sums)[4], const F32 (&factors)[4]) const {
    const auto scaled = [&](int i) __attribute__((always_inline)) {
      const F32 value = fma(to_float(sums[i]), factors[i], zero_point_);
      return round_to_int(min(value, splat(255.F)));
    };
    return clamp(narrow_in_blocks(scaled(0), scaled(1), scaled(2), scaled(3)));
  }

  // `unclamped` and `in_blocks` are faster forms, valid unless EpilogueParams::may_overflow.
#ifdef LINNET_NEON
  // NEON converts to and from float32 slowly, so it scales in fixed point. With 31 bits of
  // fraction, rounding the multiplier moves even the largest sum by at most half an LSB.
  using Multiplier = I32;
  LINNET_INLINE static I32 multiplier(F32 factor) { return round_to_int(factor * 0x1p31F); }
  LINNET_INLINE U8 unclamped(const I32 (&sums)[4], const I32 (&multipliers)[4]) const {
    const auto pair = [&](int i) {
      return vqaddq_s16(narrow_pair(vqrdmulhq_s32(sums[i], multipliers[i]),
                                    vqrdmulhq_s32(sums[i + 1], multipliers[i + 1])),
                        zero_point_in_int16_);
    };
    return narrow_pair(pair(0), pair(2));
  }
#else
  using Multiplier = F32;
  LINNET_INLINE static F32 multiplier(F32 factor) { return factor; }
  LINNET_INLINE U8 unclamped(const I32 (&sums)[4], const F32 (&factors)[4]) const {
    return narrow_in_blocks(scale(sums[0], factors[0]), scale(sums[1], factors[1]),
                            scale(sums[2], factors[2]), scale(sums[3], factors[3]));
  }
#endif
  LINNET_INLINE U8 in_blocks(const I32 (&sums)[4], const Multiplier (&multipliers)[4]) const {
    return clamp(unclamped(sums, multipliers));
  }
  // Converters fit the output's range to a ReLU6, so saturation alone usually does the clamping.
  LINNET_INLINE static bool needs_clamp(const EpilogueParams& epilogue) {
    return epilogue.min > 0 || epilogue.max < 255;
  }

 private:
  F32 zero_point_;
  [[maybe_unused]] I16 zero_point_in_int16_;
  U8 min_;
  U8 max_;
};

}  // namespace linnet::cpu::LINNET_ISA
