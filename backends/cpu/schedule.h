// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/builder.h"
#include "backends/cpu/pipeline.h"

namespace linnet::cpu {

// Moves a layer whose output is larger than its input to just before its first reader, past a short
// side branch, so that the two can share a pipeline.
void sink_expansions(Network& network);

// Groups the layers, in order, into the pipelines that are estimated to be fastest, and decides how
// many threads each one gets.
std::vector<Pipeline> schedule(const Network& network, const Target& target, int threads);

}  // namespace linnet::cpu
