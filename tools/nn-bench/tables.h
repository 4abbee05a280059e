// SPDX-License-Identifier: Apache-2.0

// The results as people read them, on a terminal or in a browser.
#pragma once

#include "tools/nn-bench/results.h"

namespace linnet::bench {

// Cells of plain text, for the terminal and for HTML alike.
struct Table {
  // A letter for each column: l or r.
  std::string alignment;
  // May be empty.
  std::vector<std::string> header = {};
  std::vector<std::vector<std::string>> rows = {};
};

// Indented, with the columns lined up.
std::string to_text(const Table& table);

Table overview_table(const Results& results);
// A column for each trial.
Table timing_table(const Results& results);
// Each row of these three starts with a device.
Table partition_table(const Trial& trial);
Table refusal_table(const Trial& trial);
Table layer_table(const Trial& trial);  // The slowest come first.
// In the pixels of the picture as it was given.
Table detection_table(std::span<const Detection> detections, const Picture& picture);
Table prediction_table(const Trial& trial);

std::string failure_text(const std::string& failure);
std::string verdict_text(const Verdict& verdict);

}  // namespace linnet::bench
