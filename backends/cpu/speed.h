// SPDX-License-Identifier: Apache-2.0

// How long the CPU needs for a node: what an accelerator has to beat.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/base/cores.h"
#include "runtime/graph/graph.h"

namespace linnet::cpu {

// MACs per cycle, or per nanosecond.
struct MacRates {
  double gemm;
  double depthwise;
};

struct Speed {
  // MACs and bytes per nanosecond, on one thread.
  MacRates floats;
  MacRates eight_bit;
  double bytes;
  int threads;

  double nanoseconds_for(const Graph& graph, const Node& node) const;
};

// The estimate for `threads` threads that use `isa`, on cores of which `core` is the slowest.
Speed speed_of(std::string_view isa, const CoreKind& core, int threads);

// From LINNET_CPU_GMACS, if it is set.
Result<std::optional<Speed>> stated_speed();

// The stated speed, or else this machine's under these settings.
Result<Speed> expected_speed(std::string_view isa_limit, int threads);

}  // namespace linnet::cpu
