// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/builder.h"

namespace linnet::cpu {

// Lets tensors share memory, so that an update moves only the bytes that change:
// - A stream's state that is shifted and appended to becomes a window that advances.
// - A tensor that is updated in part, and not needed again, becomes the result.
// - An output is written over the input that it replaces. If that input is still needed then, the
//   output waits in the workspace until the end.
// The layers must keep their order from here on. Returns a layout for each of `updates`.
std::vector<StateLayout> share_memory(Network& network, std::span<const InPlaceUpdate> updates,
                                      const Kernels& kernels);

}  // namespace linnet::cpu
