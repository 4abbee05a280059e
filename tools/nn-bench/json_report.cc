// SPDX-License-Identifier: Apache-2.0

#include <nlohmann/json.hpp>

#include "tools/nn-bench/reports.h"

namespace linnet::bench {
namespace {

using Json = nlohmann::json;

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_of(const Tensor& tensor) {
  return {{"name", tensor.name},
          {"type", to_string(tensor.type)},
          {"shape", std::vector<int>(tensor.shape.begin(), tensor.shape.end())}};
}

Json json_of(const LayerProfile& layer) {
  return {{"device", layer.device},
          {"kernel", layer.kernel},
          {"operations", layer.operations},
          {"output", layer.output},
          {"macs", layer.macs},
          {"calls", layer.calls},
          {"time_us", layer.time},
          {"gmacs_per_second", layer.gmacs_per_second()}};
}

Json json_of(const Prediction& prediction) {
  return {{"class", prediction.index}, {"label", prediction.label}, {"score", prediction.score}};
}

Json json_of(const Detection& box) {
  Json json = json_of(box.prediction);
  json["box"] = {box.left, box.top, box.right, box.bottom};
  return json;
}

Json json_of(const Distribution& times) {
  return {{"runs", times.sorted().size()},  {"mean", times.mean()},
          {"deviation", times.deviation()}, {"min", times.percentile(0)},
          {"p50", times.median()},          {"p90", times.percentile(90)},
          {"p99", times.percentile(99)},    {"max", times.percentile(100)}};
}

Json json_of(const NpuNode& node) {
  return {{"name", node.name},
          {"compatible", node.compatible},
          {"enabled", node.is_enabled},
          {"driver", node.driver}};
}

Json json_of(const Check& check) {
  return {{"name", check.name}, {"passed", check.fault.empty()}, {"fault", check.fault}};
}

Json json_of(const Trial& trial);
Json json_of(const Results& results);

template <typename Item>
Json array_of(const std::vector<Item>& items) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(json_of(item));
  return array;
}

Json json_of(const Trial& trial) {
  const Timing& timing = trial.timing;
  Json json = {{"name", trial.name},
               {"threads", trial.threads},
               {"isa", trial.isa},
               {"startup_us", timing.startup},
               {"first_run_us", timing.first_run},
               {"warmup_us", json_of(timing.warmup)},
               {"latency_us", json_of(timing.steady)},
               {"startup_memory_mb", timing.startup_megabytes},
               {"peak_memory_mb", timing.peak_megabytes},
               {"placement", Json::parse(to_json(trial.placement))},
               {"failures", trial.failures},
               {"layers", array_of(trial.layers)},
               {"top_five", array_of(trial.predictions)}};
  if (trial.detections) json["boxes"] = array_of(*trial.detections);
  if (const std::optional<Verdict>& verdict = trial.verdict) {
    json["verification"] = {{"passed", verdict->fault.empty()},
                            {"layers", verdict->layers},
                            {"partitions", verdict->partitions},
                            {"fault", verdict->fault}};
  }
  return json;
}

Json json_of(const Results& results) {
  return {{"version", LINNET_VERSION},
          {"model", results.model},
          {"interface", results.interface},
          {"caveat", results.caveat},
          {"inputs", array_of(results.inputs)},
          {"picture_scaling", results.picture ? results.picture->scaling : ""},
          {"outputs", array_of(results.outputs)},
          {"trials", array_of(results.trials)}};
}

Json naming_event(const char* kind, size_t process, size_t thread, const std::string& name) {
  return {
      {"ph", "M"}, {"name", kind}, {"pid", process}, {"tid", thread}, {"args", {{"name", name}}}};
}

}  // namespace

std::string json_report(const Results& results) { return dump(json_of(results), 2); }

std::string board_report(const BoardCheck& check) {
  const Board& board = check.board;
  const auto bytes = [](int64_t count) { return count >= 0 ? Json(count) : Json(); };
  Json devices = Json::object();
  for (const Device* device : all_devices()) devices[device->info().name] = device->info().version;
  return dump({{"version", LINNET_VERSION},
               {"caveat", check.caveat},
               {"hardware",
                {{"model", board.model},
                 {"compatible", board.compatible},
                 {"kernel", board.kernel},
                 {"memory_bytes", bytes(board.memory_bytes)},
                 {"contiguous_bytes", bytes(board.contiguous_bytes)},
                 {"free_contiguous_bytes", bytes(board.free_contiguous_bytes)},
                 {"npu_nodes", array_of(board.npu_nodes)}}},
               {"devices", devices},
               {"problems", check.problems},
               {"unfinished", check.unfinished},
               {"passed", check.unfinished.empty() && check.failures() == 0},
               {"checks", array_of(check.checks)},
               {"models", array_of(check.models)},
               {"log", check.log}},
              2);
}

// A trial shows as a process, and a device as a thread.
std::string trace_report(const Results& results) {
  Json events = Json::array();
  size_t process = 0;
  size_t last_thread = 0;
  for (const Trial& trial : results.trials) {
    const std::string title =
        cat(results.caveat, results.caveat.empty() ? "" : " ", results.model, ", ", trial.name);
    events.push_back(naming_event("process_name", ++process, 0, title));
    std::map<std::string, size_t> threads;
    for (const TraceSpan& span : trial.trace) {
      const LayerProfile& layer = trial.layers[span.layer];
      size_t& thread = threads[layer.device];
      if (thread == 0) {
        thread = results.trials.size() + ++last_thread;
        events.push_back(naming_event("thread_name", process, thread, layer.device));
      }
      events.push_back({{"ph", "X"},
                        {"name", layer.kernel},
                        {"pid", process},
                        {"tid", thread},
                        {"ts", span.start},
                        {"dur", span.duration},
                        {"args", json_of(layer)}});
    }
  }
  return dump({{"traceEvents", events}, {"displayTimeUnit", "ns"}}, -1);
}

}  // namespace linnet::bench
