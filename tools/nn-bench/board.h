// SPDX-License-Identifier: Apache-2.0

// Describes the board from /sys, /proc and /dev, and diagnoses why its SoC's NPU cannot be used.
#pragma once

#include <string>
#include <vector>

#include "runtime/device/device.h"

namespace linnet::bench {

// A node of the device tree that is an NPU, or a core of one.
struct NpuNode {
  std::string name;
  std::string compatible;
  // Whether Linux has created a platform device for the node.
  bool is_enabled = false;
  // Empty if none is bound.
  std::string driver = {};
};

// What cannot be read is empty, or negative.
struct Board {
  // The prefix of every path that is read: --sysroot, or empty.
  std::string root;
  std::string model;
  std::vector<std::string> compatible;
  std::string kernel;
  int64_t memory_bytes = -1;
  // The kernel's pool of contiguous memory (CMA).
  int64_t contiguous_bytes = -1;
  int64_t free_contiguous_bytes = -1;
  std::vector<NpuNode> npu_nodes;
};

Board read_board(const std::string& root);

// Linnet's device for this machine's NPU, or null.
const Device* find_npu();

// A sentence for each thing that keeps the SoC's NPU from working, with its remedy.
std::vector<std::string> npu_problems(const Board& board);

}  // namespace linnet::bench
