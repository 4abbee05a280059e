// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-bench/board.h"
#include "tools/nn-bench/flags.h"
#include "tools/nn-bench/results.h"

namespace linnet::bench {

struct Check {
  std::string name;
  // Empty if it passed.
  std::string fault;
};

// All that --check_board has found out so far.
struct BoardCheck {
  Board board;
  std::string caveat;
  std::vector<std::string> problems;
  // The check that is under way, or empty at the end.
  std::string unfinished = {};
  std::vector<Check> checks = {};
  std::vector<Results> models = {};
  std::string log = {};

  size_t failures() const;
};

// Checks the NPU and times it beside the CPU. The report is rewritten before each check, so that it
// names a check that hangs the machine.
Status check_board(const Flags& flags);

}  // namespace linnet::bench
