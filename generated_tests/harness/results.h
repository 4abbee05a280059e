// SPDX-License-Identifier: Apache-2.0

// The counts of a run, as text and as a web page.
#pragma once

#include <map>
#include <string>

namespace linnet::conformance {

struct Tally {
  size_t passed = 0;
  size_t failed = 0;
  size_t unsupported = 0;
  size_t split = 0;           // Of those that passed.
  std::string failures = {};  // The first few, a line each.
};

// By device, suite and operation.
using Results = std::map<std::string, std::map<std::string, std::map<std::string, Tally>>>;

// As "Sync/linnet_cpu". In --gtest_filter, a hyphen would start the exclusions.
std::string group_name(const std::string& suite, std::string device);

std::string summary(const Results& results);
std::string html_page(const Results& results, const std::string& library);

}  // namespace linnet::conformance
