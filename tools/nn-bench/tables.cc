// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/tables.h"

#include <map>

#include "runtime/ops/op.h"
#include "runtime/plan/ranges.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

// Counts the bytes that start a UTF-8 character.
size_t width_of(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

// Each graph's placement, with the words that go before the numbers of its operations.
std::vector<std::pair<std::string, const Placement*>> placements_of(const Trial& trial) {
  std::vector<std::pair<std::string, const Placement*>> placements = {{"", &trial.placement.entry}};
  for (const auto& [index, placement] : trial.placement.subgraphs) {
    placements.emplace_back(cat("subgraph ", index, ": "), &placement);
  }
  return placements;
}

// Cuts the middle out of long text, between characters.
std::string shortened(const std::string& text, size_t limit) {
  if (text.size() <= limit) return text;
  const auto boundary = [&](size_t at) {
    while (at < text.size() && (text[at] & 0xC0) == 0x80) ++at;
    return at;
  };
  return cat(text.substr(0, boundary(limit / 3)), "…",
             text.substr(boundary(text.size() - limit + limit / 3 + 1)));
}

std::string percentage(double part, double whole) {
  return whole > 0 ? format("%.1f%%", 100 * part / whole) : "";
}

void add_tensors(Table& table, const char* heading, const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) {
    table.rows.push_back({std::exchange(heading, ""),
                          cat(tensor.type, tensor.shape, "  ", shortened(tensor.name, 60))});
  }
}

}  // namespace

std::string to_text(const Table& table) {
  std::vector<std::vector<std::string>> rows = table.rows;
  if (!table.header.empty()) rows.insert(rows.begin(), table.header);
  std::vector<size_t> widths(table.alignment.size());
  for (std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], width_of(row[i]));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += table.alignment[i] == 'r' ? cat("  ", padding, row[i]) : cat("  ", row[i], padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

Table overview_table(const Results& results) {
  Table table{"ll"};
  const Trial& trial = results.trials[0];
  table.rows.push_back({"Through", results.interface});
  table.rows.push_back({"CPU", cat(count_of(trial.threads, "thread"), ", ", trial.isa)});
  add_tensors(table, "Input", results.inputs);
  if (const std::optional<Picture>& picture = results.picture) {
    table.rows.push_back(
        {"Picture", cat(picture->width, "×", picture->height, ", fed as ", picture->scaling)});
  }
  add_tensors(table, "Output", results.outputs);
  return table;
}

Table timing_table(const Results& results) {
  Table table{"l" + std::string(results.trials.size(), 'r')};
  if (results.trials.size() > 1) table.header = {""};
  for (const Trial& trial : results.trials) {
    const Timing& timing = trial.timing;
    const Distribution& steady = timing.steady;
    std::vector<std::pair<std::string, std::string>> cells = {
        {"Start-up", duration_text(timing.startup)},
        {"First run", duration_text(timing.first_run)},
        {"Fastest", duration_text(steady.percentile(0))},
        {"Median", duration_text(steady.median())},
        {"90th percentile", duration_text(steady.percentile(90))},
        {"99th percentile", duration_text(steady.percentile(99))},
        {"Slowest", duration_text(steady.percentile(100))},
        {"Runs timed", cat(steady.sorted().size())},
        {"Peak memory added", format("%.1f MB", timing.peak_megabytes)}};
    if (!table.header.empty()) {
      table.header.push_back(trial.name);
      const double ratio = steady.median() / results.trials[0].timing.steady.median();
      cells.emplace_back("Median, relative", format("%.2f×", ratio));
    }
    table.rows.resize(cells.size());
    for (size_t i = 0; i < cells.size(); ++i) {
      if (table.rows[i].empty()) table.rows[i].push_back(cells[i].first);
      table.rows[i].push_back(cells[i].second);
    }
  }
  return table;
}

Table partition_table(const Trial& trial) {
  Table table{"lrrrrl",
              {"Device", "Multiply-adds", "Estimate", "Bytes in", "Bytes out", "Operations"}};
  const auto add_row = [&](const char* name, int64_t macs, const RegionCost& cost,
                           const std::string& operations) {
    const auto count = [](int64_t number) { return magnitude_text(static_cast<double>(number)); };
    table.rows.push_back({name, count(macs), duration_text(cost.ns / 1e3), count(cost.bytes_in),
                          count(cost.bytes_out), operations});
  };
  int64_t macs = 0;
  RegionCost total;
  for (const auto& [prefix, placement] : placements_of(trial)) {
    for (const Placement::Partition& partition : placement->partitions) {
      const RegionCost& cost = partition.cost;
      add_row(partition.device->info().name, partition.macs, cost,
              cat(prefix, shortened(ranges_of(partition.operations), 50),
                  placement->provisional ? " (a forecast)" : ""));
      macs += partition.macs;
      total = {total.ns + cost.ns, total.bytes_in + cost.bytes_in,
               total.bytes_out + cost.bytes_out};
    }
  }
  // A subgraph may run any number of times.
  if (table.rows.size() > 1 && trial.placement.subgraphs.empty()) {
    add_row("Total", macs, total, count_of(table.rows.size(), "partition"));
  }
  return table;
}

Table refusal_table(const Trial& trial) {
  Table table{"llll", {"Refused by", "Type", "Operations", "Reason"}};
  for (const auto& [prefix, placement] : placements_of(trial)) {
    std::map<std::tuple<std::string, std::string, std::string>, std::vector<int>> groups;
    for (const Refusal& refusal : placement->refusals) {
      groups[{refusal.device->info().name, to_string(refusal.op), refusal.reason}].push_back(
          refusal.operation);
    }
    for (const auto& [key, operations] : groups) {
      const auto& [device, type, reason] = key;
      table.rows.push_back({device, type, prefix + shortened(ranges_of(operations), 30), reason});
    }
  }
  return table;
}

Table layer_table(const Trial& trial) {
  Table table{"llrrrrll",
              {"Device", "Operations", "Time", "Share", "Calls", "GMAC/s", "Kernel", "Output"}};
  const double total = trial.layer_time();
  for (const LayerProfile* layer : trial.slowest_first()) {
    table.rows.push_back({layer->device, shortened(ranges_of(layer->operations), 16),
                          duration_text(layer->time), percentage(layer->time, total),
                          cat(layer->calls),
                          layer->macs > 0 ? format("%.1f", layer->gmacs_per_second()) : "",
                          shortened(layer->kernel, 44), shortened(layer->output, 40)});
  }
  return table;
}

Table detection_table(std::span<const Detection> detections, const Picture& picture) {
  Table table{"rrrrrrl", {"Score", "Left", "Top", "Right", "Bottom", "Class"}};
  for (const Detection& box : detections) {
    const auto pixels = [](double edge, int size) { return format("%.0f", edge * size); };
    table.rows.push_back({format("%.3f", box.prediction.score), pixels(box.left, picture.width),
                          pixels(box.top, picture.height), pixels(box.right, picture.width),
                          pixels(box.bottom, picture.height), cat(box.prediction.index),
                          box.prediction.label});
  }
  return table;
}

Table prediction_table(const Trial& trial) {
  Table table{"rrl", {"Score", "Class"}};
  for (const Prediction& prediction : trial.predictions) {
    table.rows.push_back(
        {format("%.3f", prediction.score), cat(prediction.index), prediction.label});
  }
  return table;
}

std::string failure_text(const std::string& failure) { return "The CPU took over from " + failure; }

std::string verdict_text(const Verdict& verdict) {
  if (!verdict.fault.empty()) return "WRONG: " + verdict.fault;
  if (verdict.layers == 0) return "Nothing to compare: no layer ran on another device.";
  return cat("Right: ", count_of(verdict.layers, "layer"), " in ",
             count_of(verdict.partitions, "partition"), verdict.layers == 1 ? " agrees" : " agree",
             " with ", reference_device().info().name, ".");
}

}  // namespace linnet::bench
