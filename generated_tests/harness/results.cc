// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/results.h"

#include <algorithm>
#include <iomanip>
#include <set>
#include <sstream>

namespace linnet::conformance {
namespace {

using Operations = std::map<std::string, Tally>;

constexpr char kHead[] = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><title>NNAPI conformance</title>
<style>
body { font: 14px system-ui, sans-serif; margin: 2em; }
table { border-collapse: collapse; }
th, td { border: 1px solid #ccc; padding: 2px 8px; text-align: right; }
tr > :first-child { text-align: left; }
thead th { position: sticky; top: 0; background: white; }
thead th + th { writing-mode: vertical-rl; }
pre { white-space: pre-wrap; }
.passed { background: #cfebd3; } .partly { background: #f5efc9; }
.unsupported { color: #777; } .failed { background: #f3b9b3; font-weight: bold; }
</style>
<h1>NNAPI conformance</h1>
<p>A cell gives the models that passed and, if some are not supported or failed, how many there were.
)";

Tally total(const Operations& operations) {
  Tally sum;
  for (const auto& [name, tally] : operations) {
    sum.passed += tally.passed;
    sum.failed += tally.failed;
    sum.unsupported += tally.unsupported;
    sum.split += tally.split;
    sum.failures += tally.failures;
  }
  return sum;
}

std::string escaped(const std::string& text) {
  std::string html;
  for (const char c : text) {
    html += c == '&' || c == '<' ? "&#" + std::to_string(c) + ";" : std::string(1, c);
  }
  return html;
}

void write_cell(std::ostream& page, const Tally& tally) {
  const size_t all = tally.passed + tally.failed + tally.unsupported;
  const char* kind = tally.passed == 0 ? "unsupported" : tally.passed == all ? "passed" : "partly";
  page << "<td class=" << (tally.failed > 0 ? "failed" : kind) << ">";
  if (all > 0) page << tally.passed;
  if (tally.passed < all) page << "/" << all;
  if (tally.failed > 0) page << " ✗";
}

void write_device(std::ostream& page, const std::map<std::string, Operations>& suites) {
  std::set<std::string> names;
  page << "<table><thead><tr><th>Operation";
  for (const auto& [suite, operations] : suites) {
    page << "<th>" << suite;
    for (const auto& [name, tally] : operations) names.insert(name);
  }
  page << "<tbody><tr><th>All";
  for (const auto& [suite, operations] : suites) write_cell(page, total(operations));
  for (const std::string& name : names) {
    page << "\n<tr><td>" << name;
    for (const auto& [suite, operations] : suites) {
      write_cell(page, operations.contains(name) ? operations.at(name) : Tally());
    }
  }
  page << "</table>\n";
  for (const auto& [suite, operations] : suites) {
    const std::string failures = total(operations).failures;
    if (failures.empty()) continue;
    page << "<h3>Failures in " << suite << "</h3><pre>" << escaped(failures) << "</pre>\n";
  }
}

}  // namespace

std::string group_name(const std::string& suite, std::string device) {
  std::ranges::replace(device, '-', '_');
  return suite + "/" + device;
}

std::string summary(const Results& results) {
  std::ostringstream text;
  for (const auto& [device, suites] : results) {
    for (const auto& [suite, operations] : suites) {
      const Tally sum = total(operations);
      text << std::left << std::setw(44) << group_name(suite, device) << std::right << std::setw(7)
           << sum.passed << " models passed, " << sum.failed << " failed, " << sum.unsupported
           << " not supported";
      if (sum.split > 0) text << ", " << sum.split << " split across devices";
      text << "\n";
    }
  }
  return text.str();
}

std::string html_page(const Results& results, const std::string& library) {
  std::ostringstream page;
  page << kHead << "The library is <code>" << escaped(library) << "</code>.\n";
  for (const auto& [device, suites] : results) {
    page << "<h2>" << escaped(device) << "</h2>\n";
    write_device(page, suites);
  }
  return page.str();
}

}  // namespace linnet::conformance
