// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/support_table.h"

#include <algorithm>

#include "generated_tests/harness/suites.h"

namespace linnet::conformance {
namespace {

constexpr char kPreface[] = R"(# NNAPI operations by device

This page is the output of `nn-conformance --table`, which asks each device about the suite's models.
The types are those that the suite tests; `relaxed` is float32 that may be computed as float16. A type
marked `*` is claimed in some forms only. Weights that arrive as inputs may narrow a claim further.

)";

// Whether the model counts toward the table. One with an empty result needs no kernel, so it says
// nothing about the device.
bool counts(const Model& model) {
  return model.outcome == Outcome::Success && !model.fed && !model.main().output(0).data->empty();
}

std::string join(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}

std::vector<std::string> tested_types(const Spec& spec) {
  std::vector<std::string> types;
  for (const Model& model : spec.models) {
    if (counts(model) && std::find(types.begin(), types.end(), model.data_type) == types.end()) {
      types.push_back(model.data_type);
    }
  }
  return types;
}

std::string cell(const Library& nn, const Device& device, const Spec& spec,
                 const std::vector<std::string>& types) {
  std::vector<std::string> claimed;
  for (const std::string& type : types) {
    bool some = false;
    bool all = true;
    for (const Model& model : spec.models) {
      if (!counts(model) || model.data_type != type) continue;
      const bool taken = claims(nn, device, model);
      some = some || taken;
      all = all && taken;
    }
    if (some) claimed.push_back(all ? type : type + "\\*");
  }
  if (claimed.empty()) return "none";
  return claimed == types ? "all" : join(claimed);
}

}  // namespace

std::string support_table(const Library& nn, std::span<const Device> devices,
                          std::span<const Spec> specs) {
  std::string heading = "| Operation | Types |";
  std::string rule = "| --- | --- |";
  for (const Device& device : devices) {
    heading += " `" + device.name + "` |";
    rule += " --- |";
  }
  std::vector<std::string> rows;
  for (const Spec& spec : specs) {
    if (spec.is_chains) continue;
    const std::vector<std::string> types = tested_types(spec);
    std::string& row = rows.emplace_back("| " + spec.operation + " | " + join(types) + " |");
    for (const Device& device : devices) row += " " + cell(nn, device, spec, types) + " |";
  }
  std::sort(rows.begin(), rows.end());
  std::string page = kPreface + heading + "\n" + rule + "\n";
  for (const std::string& row : rows) page += row + "\n";
  return page;
}

}  // namespace linnet::conformance
