#pragma once

#include <span>

#include "backends/cpu/builder.h"

namespace linnet::cpu {

// `run` lists element-wise nodes, from the current one on. If it starts with a function of one
// 8-bit tensor, of `least_nodes` or more, lowers the longest such start as a table. Otherwise
// returns false.
bool lower_as_table(Builder& builder, std::span<const int> run, size_t least_nodes);

}  // namespace linnet::cpu
