// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "backends/cpu/builder.h"

namespace linnet::cpu {

// `run` lists element-wise nodes, from the current one on. Lowers as a lookup table the longest
// prefix that is a function of one 8-bit tensor. Returns false if that has fewer than `least_nodes`
// nodes.
bool lower_as_table(Builder& builder, std::span<const int> run, size_t least_nodes);

}  // namespace linnet::cpu
