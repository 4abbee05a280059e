// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {

// `dot`, which on Arm stays in source order and accumulates in place. See add_by_lane.
LINNET_INLINE I32 dot_in_order(I32 sum, I32 a, I32 w) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  asm volatile("usdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(w));
#elif defined(__ARM_FEATURE_DOTPROD)
  asm volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(w));
#else
  sum = dot(sum, a, w);
#endif
  return sum;
}

}  // namespace linnet::cpu::LINNET_ISA
