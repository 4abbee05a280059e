// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-bench/built_in_models.h"
#include "tools/nn-bench/flags.h"
#include "tools/nn-bench/results.h"

namespace linnet::bench {

// Does all that the flags ask for. An error has no message if a library has logged its cause.
Status run(const Flags& flags);

// Times and examines the flags' file, or else the built-in model, and writes no report.
Result<Results> try_model(const Flags& flags, const BuiltInModel& built_in);

// What every report must say if an NPU is simulated, or else nothing.
std::string simulation_caveat();

}  // namespace linnet::bench
