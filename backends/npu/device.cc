// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/device.h"

#include <optional>

#include "backends/npu/executable.h"
#include "runtime/base/log.h"
#include "runtime/base/mutex.h"
#include "runtime/base/resident.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/cost.h"

namespace linnet::npu {
namespace {

using Clock = std::chrono::steady_clock;

// After the device itself fails in a trial, no trial runs for this long: each hung job costs half a
// second.
constexpr std::chrono::seconds kRetryDelay(10);

int64_t largest_difference(const Tensor& a, const Tensor& b) {
  int64_t largest = 0;
  for (int64_t i = 0; i < a.shape.elements(); ++i) {
    largest = std::max(largest, std::abs(load_integer(a.type, a.data.get(), i) -
                                         load_integer(b.type, b.data.get(), i)));
  }
  return largest;
}

class NpuDevice final : public MemoryDevice {
 public:
  explicit NpuDevice(const Backend& backend) : backend_(backend) {}

  const DeviceInfo& info() const override { return backend_.info(); }

  Result<double> estimate(const Graph& graph, const Node& node) const override {
    LINNET_ASSIGN(const LayerKind kind, kind_of(graph, node, backend_.takes_int16()));
    LINNET_TRY(backend_.check(kind));
    if (!is_resolved(graph, node)) return 0.0;
    LINNET_ASSIGN(const NpuLayer layer, describe_layer(graph, node));
    LINNET_ASSIGN(const double ns, backend_.estimate(layer));
    LINNET_TRY(check_trials(layer));
    return ns;
  }

  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    return make_executable(*this, backend_, partition, context);
  }

  Result<std::unique_ptr<DeviceMemory>> allocate(const Tensor& form) const override {
    return make_memory(backend_, form);
  }

  std::vector<std::string> trial_names() const {
    std::vector<std::string> names;
    for (TrialState& each : list_trials()) names.push_back(std::move(each.trial.name));
    for (OptionalTrial& each : backend_.optional_trials()) names.push_back(std::move(each.name));
    return names;
  }

  std::optional<Status> run_trial(size_t index) const {
    const std::lock_guard lock(mutex_);
    if (trials_.empty()) trials_ = list_trials();
    if (index >= trials_.size())
      return backend_.optional_trials()[index - trials_.size()].verdict();
    TrialState& each = trials_[index];
    if (std::ranges::none_of(each.trial.graphs(), [&](const Graph& g) { return takes(g); })) {
      return std::nullopt;
    }
    const Status status = each.verdict ? Status() : run_and_record(each);
    return status.ok() ? each.verdict : status;
  }

 private:
  struct TrialState {
    Trial trial;
    std::optional<Status> verdict = {};
  };

  std::vector<TrialState> list_trials() const {
    std::vector<TrialState> trials;
    for (Trial& trial : common_trials()) trials.push_back({std::move(trial)});
    for (Trial& trial : backend_.own_trials()) trials.push_back({std::move(trial)});
    return trials;
  }

  // Runs each trial the first time that a layer depends on it.
  Status check_trials(const NpuLayer& layer) const {
    const std::lock_guard lock(mutex_);
    if (trials_.empty()) trials_ = list_trials();
    for (TrialState& each : trials_) {
      if (!each.trial.covers(layer)) continue;
      if (!each.verdict) LINNET_TRY(run_and_record(each));
      LINNET_TRY(*each.verdict);
    }
    return {};
  }

  // Runs a trial's graphs and records the verdict. If the device itself fails, this returns the
  // error and records none, so that the trial runs again later.
  Status run_and_record(TrialState& each) const {
    if (!fault_.ok() && Clock::now() < retry_time_) return fault_;
    int64_t lsbs = -1;
    for (const Graph& graph : each.trial.graphs()) {
      if (!takes(graph)) continue;
      const Result<int64_t> difference = max_error_on(backend_, graph);
      if (difference.status().code() == Code::kUnsupported) {
        return record_failure(each, cat("this kernel's driver rejects ", each.trial.name, ": ",
                                        difference.status().message()));
      }
      if (!difference.ok()) return note_fault(difference.status());
      lsbs = std::max(lsbs, *difference);
    }
    log(LogLevel::kDebug, cat(info().name, ": the known-answer jobs for ", each.trial.name,
                              " are within ", lsbs, " LSBs"));
    if (lsbs > 1) {
      return record_failure(each, cat("this NPU computes ", each.trial.name,
                                      " wrongly: a known-answer job is off by ", lsbs, " LSBs"));
    }
    each.verdict =
        lsbs < 0 ? unsupported("no known-answer job covers ", each.trial.name) : Status();
    return {};
  }

  // Refuses the trial's layers from now on. The device itself has not failed.
  Status record_failure(TrialState& each, const std::string& reason) const {
    each.verdict = unsupported(reason);
    log(LogLevel::kWarning, cat(info().name, ": ", reason, "; it will refuse them"));
    return {};
  }

  Status note_fault(const Status& status) const {
    const bool is_first = fault_.ok();
    fault_ = status.within("a known-answer job failed");
    retry_time_ = Clock::now() + kRetryDelay;
    if (is_first) {
      log(LogLevel::kWarning, cat(info().name, " is not used for now: ", fault_.message()));
    }
    return fault_;
  }

  bool takes(const Graph& graph) const {
    return std::all_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
      if (!kind_of(graph, node, backend_.takes_int16()).ok()) return false;
      const Result<NpuLayer> layer = describe_layer(graph, node);
      return layer.ok() && backend_.check(layer->kind).ok() && backend_.estimate(*layer).ok();
    });
  }

  const Backend& backend_;
  mutable Mutex mutex_;
  mutable std::vector<TrialState> trials_;
  mutable Status fault_;
  mutable Clock::time_point retry_time_;
};

}  // namespace

std::vector<std::string> trial_names(const Device& device) {
  return dynamic_cast<const NpuDevice&>(device).trial_names();
}

std::optional<Status> run_trial(const Device& device, size_t index) {
  return dynamic_cast<const NpuDevice&>(device).run_trial(index);
}

const Device* make_device(std::unique_ptr<const Backend> backend) {
  stay_resident();
  return new NpuDevice(*backend.release());
}

Result<int64_t> max_error_on(const Backend& backend, const Graph& graph) {
  std::mt19937 random(1);
  std::vector<Tensor> inputs;
  std::vector<const void*> addresses;
  for (const TensorId id : graph.inputs) {
    inputs.push_back(with_random_bytes(graph.tensors[id], random));
    addresses.push_back(inputs.back().data.get());
  }
  const Settings settings{.threads = 1};
  LINNET_ASSIGN(const auto expected, evaluate(reference_device(), graph, addresses, settings));
  LINNET_ASSIGN(const auto actual, evaluate(NpuDevice(backend), graph, addresses, settings));
  int64_t lsbs = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    lsbs = std::max(lsbs, largest_difference(expected[i], actual[i]));
  }
  return lsbs;
}

}  // namespace linnet::npu
