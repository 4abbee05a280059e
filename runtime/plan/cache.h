// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/plan/options.h"

namespace linnet {

// Compiles a partition through the compilation cache, if Settings::cache_dir is set. On a hit the
// device gets what Executable::save returned for an identical partition, weights included. On a
// miss the new result is stored, unless it is empty. A damaged entry counts as a miss, and a failed
// write is only a warning.
Result<std::unique_ptr<Executable>> compile_cached(const Device& device, Graph partition,
                                                   const CompileOptions& options,
                                                   CompileContext context);

}  // namespace linnet
