// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "runtime/base/status.h"

namespace linnet {
struct CoreKind;
}

namespace linnet::cpu {

// The kernels to use, and what layers need to know of the processor.
struct Target {
  const char* isa;
  const Kernels* kernels;
  // The same operations on vectors of half the size, or null.
  const Kernels* narrow_kernels;
  // The time of a half-width vector operation, relative to a full-width one.
  double narrow_cost;
  size_t l2_bytes;
  // The caller has relaxed precision, and the processor has float16 arithmetic.
  bool may_use_float16;

  // The full- or half-width kernels, whichever are faster once `channels` is rounded up to vectors.
  const Kernels& kernels_for(int64_t channels) const;
};

// The best target that the processor has, up to the instruction set `limit` unless that is empty.
Result<Target> select_target(std::string_view limit, bool is_relaxed = false);

// The cache size that one thread can count on: Target::l2_bytes.
size_t cache_bytes_of(const CoreKind& core);

// The instruction sets that the processor has, lowest first.
std::vector<std::string> available_isas();

}  // namespace linnet::cpu
