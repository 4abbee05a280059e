// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/vector.h"
#include "runtime/base/half.h"

namespace linnet::cpu::LINNET_ISA {

// Stores kLanes float16, rounded to nearest with ties to even.
LINNET_INLINE void store_halves(uint16_t* address, F32 value) {
#if defined(__AVX2__)
  store(address, LINNET_MM(cvtps_ph)(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(LINNET_NEON)
  store(address, vcvt_f16_f32(value));
#else
  for (int lane = 0; lane < kLanes; ++lane) address[lane] = float_to_half(value[lane]);
#endif
}

}  // namespace linnet::cpu::LINNET_ISA
