#pragma once

#include "runtime/plan/options.h"

namespace linnet {

// Compiles a partition. With Settings::cache_dir, hands the device what it saved when it last
// compiled the very same partition, weights included, and otherwise stores what it saves now, if
// anything. A missing or damaged entry is rebuilt; one that cannot be written costs a warning.
Result<std::unique_ptr<Executable>> compile_cached(const Device& device, Graph partition,
                                                   const CompileOptions& options,
                                                   CompileContext context);

}  // namespace linnet
