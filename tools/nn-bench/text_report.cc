// SPDX-License-Identifier: Apache-2.0

#include <unistd.h>

#include "tools/nn-bench/reports.h"
#include "tools/nn-bench/tables.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

std::string heading(const std::string& text) {
  const bool bold = isatty(STDOUT_FILENO) != 0;
  return cat(bold ? "\033[1m" : "", printable(text), bold ? "\033[0m\n" : "\n");
}

std::string paragraph(const std::string& text) {
  return text.empty() ? "" : cat("  ", printable(text), "\n");
}

std::string details(const Results& results, const Trial& trial, const std::string& suffix,
                    const Flags& flags) {
  std::string text;
  const auto section = [&](const char* title, const std::string& body) {
    text += cat("\n", heading(title + suffix), body);
  };
  section("Where it ran", to_text(partition_table(trial)));
  for (const std::string& failure : trial.failures) text += paragraph(failure_text(failure));
  if (const Table refusals = refusal_table(trial); !refusals.rows.empty()) {
    text += "\n" + to_text(refusals);
  }
  if (flags.enable_op_profiling) {
    Table layers = layer_table(trial);
    layers.rows.push_back({"Total", "", duration_text(trial.layer_time())});
    section("Layers", to_text(layers));
  }
  if (trial.verdict) section("Check", paragraph(verdict_text(*trial.verdict)));
  if (!trial.predictions.empty()) section("Top five", to_text(prediction_table(trial)));
  if (trial.detections)
    section("Boxes", to_text(detection_table(*trial.detections, *results.picture)));
  return text;
}

// The summary lines of TFLite's benchmark_model, word for word, since scripts parse them. The
// simulator's caveat goes on the same line, which is often quoted alone.
std::string benchmark_model_lines(const Timing& timing, const std::string& caveat,
                                  const Flags& flags) {
  std::string text = format(
      "Inference timings in us: Init: %.0f, First inference: %.0f, Warmup (avg): %g, "
      "Inference (avg): %g",
      timing.startup, timing.first_run, timing.warmup.mean(), timing.steady.mean());
  text += caveat.empty() ? "\n" : paragraph(caveat);
  if (flags.report_peak_memory_footprint) {
    text += format("Memory footprint delta from the start of the tool (MB): init=%g overall=%g\n",
                   timing.startup_megabytes, timing.peak_megabytes);
  }
  return text;
}

// Quotes a cell, and puts an apostrophe wherever a spreadsheet could see a formula start. That
// includes after a semicolon: many locales split cells there, and converters put it between names.
std::string csv_text(std::string_view text) {
  std::string cell = "\"";
  bool starts_cell = true;
  for (const char letter : text) {
    const auto is_one_of = [&](std::string_view set) { return set.find(letter) != set.npos; };
    if (starts_cell && is_one_of("=+-@")) cell += '\'';
    cell.append(letter == '"' ? 2 : 1, letter);
    starts_cell = is_one_of(";\t\r\n") || (starts_cell && is_one_of(" \""));
  }
  return cell + '"';
}

}  // namespace

std::string text_report(const Results& results, const Flags& flags) {
  std::string text =
      cat(heading(results.model), to_text(overview_table(results)), "\n", heading("Speed"),
          paragraph(results.caveat), to_text(timing_table(results)));
  for (const Trial& trial : results.trials) {
    text += details(results, trial, results.trials.size() > 1 ? ", with " + trial.name : "", flags);
  }
  text += "\n";
  for (const Trial& trial : results.trials) {
    text += benchmark_model_lines(trial.timing, results.caveat, flags);
  }
  return text;
}

std::string signature_list(const tflite::SourceModel& model) {
  const auto names = [](std::span<const tflite::Signature::Binding> bindings) {
    std::vector<std::string> all;
    for (const tflite::Signature::Binding& binding : bindings) all.emplace_back(binding.name);
    return join(all, ", ");
  };
  Table table{"lll", {"Signature", "Inputs", "Outputs"}};
  for (const tflite::Signature& signature : model.signatures) {
    table.rows.push_back(
        {std::string(signature.key), names(signature.inputs), names(signature.outputs)});
  }
  return to_text(table) + "\n";
}

std::string device_list(const std::string& caveat, std::span<const std::string> npu_problems) {
  Table table{"lll", {"Device", "Kind", "Version"}};
  for (const Device* device : all_devices()) {
    const DeviceInfo& info = device->info();
    table.rows.push_back(
        {info.name, info.kind == DeviceKind::kCpu ? "CPU" : "accelerator", info.version});
  }
  std::string text = to_text(table) + paragraph(caveat);
  if (!npu_problems.empty()) text += "\n" + heading("The NPU cannot be used");
  for (const std::string& problem : npu_problems) text += paragraph(problem);
  return text;
}

std::string csv_report(const Results& results) {
  std::string text =
      "trial,device,first_operation,last_operation,kernel,output,time_us,macs,gmacs_per_second,"
      "caveat\r\n";
  for (const Trial& trial : results.trials) {
    for (const LayerProfile& layer : trial.layers) {
      const std::vector<int>& operations = layer.operations;
      text += cat(csv_text(trial.name), ",", csv_text(layer.device), ",",
                  operations.empty() ? "," : cat(operations.front(), ",", operations.back()), ",",
                  csv_text(layer.kernel), ",", csv_text(layer.output), format(",%.3f,", layer.time),
                  layer.macs, format(",%.3f,", layer.gmacs_per_second()), csv_text(results.caveat),
                  "\r\n");
    }
  }
  return text;
}

}  // namespace linnet::bench
