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
  // The time of one of their operations, against a full one's.
  double narrow_cost;
  size_t l2_bytes;
  // The caller has relaxed precision, and the processor has float16 arithmetic.
  bool may_use_float16;

  // The kernels that waste the least on a dimension that is cut into vectors.
  const Kernels& kernels_for(int64_t channels) const;
};

// The best target that the processor has, up to the instruction set `limit` unless that is empty.
Result<Target> select_target(std::string_view limit, bool is_relaxed = false);

// What one thread can keep close at hand: Target::l2_bytes.
size_t cache_bytes_of(const CoreKind& core);

// The instruction sets that the processor has, lowest first.
std::vector<std::string> available_isas();

}  // namespace linnet::cpu
