// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/bench.h"

#include <cstdlib>

#include "backends/cpu/target.h"
#include "runtime/abi/hosting.h"
#include "runtime/ops/op.h"
#include "tools/nn-bench/board_check.h"
#include "tools/nn-bench/classify.h"
#include "tools/nn-bench/detect.h"
#include "tools/nn-bench/measure.h"
#include "tools/nn-bench/picture.h"
#include "tools/nn-bench/profile.h"
#include "tools/nn-bench/reports.h"
#include "tools/nn-bench/text.h"
#include "tools/nn-bench/verify.h"

namespace linnet::bench {
namespace {

// The device that each trial prefers. Null leaves it to the settings.
Result<std::vector<const Device*>> trial_devices(const Flags& flags) {
  if (flags.compare_devices == "all") {
    return std::vector<const Device*>(all_devices().begin(), all_devices().end());
  }
  std::vector<std::string> names = split(flags.compare_devices, ',');
  if (!flags.nnapi_accelerator_name.empty()) names = {flags.nnapi_accelerator_name};
  std::vector<const Device*> devices;
  for (const std::string& name : names) {
    LINNET_ASSIGN(const Device* device, find_device(name));
    devices.push_back(device);
  }
  if (devices.empty()) devices.push_back(nullptr);
  return devices;
}

// Sets the variables that the libraries read, and returns the options that result.
Result<CompileOptions> configure(const Flags& flags, const Device* preferred) {
  if (flags.num_threads >= 0) {
    setenv("LINNET_THREADS", cat(std::max(flags.num_threads, 1)).c_str(), 1);
  }
  if (preferred != nullptr) {
    std::string names = preferred->info().name;
    for (const Device* device : all_devices()) {
      if (device != preferred && device->info().kind == DeviceKind::kCpu) {
        names += cat(",", device->info().name);
      }
    }
    setenv("LINNET_DEVICES", names.c_str(), 1);
  }
  return default_options();
}

// Turns the log off while it lives.
class SilentLog {
 public:
  SilentLog() {
    if (const char* level = std::getenv("LINNET_LOG")) level_ = level;
    setenv("LINNET_LOG", "off", 1);
  }
  SilentLog(const SilentLog&) = delete;
  SilentLog& operator=(const SilentLog&) = delete;
  ~SilentLog() { setenv("LINNET_LOG", level_.c_str(), 1); }

 private:
  std::string level_;
};

Status check_full_delegation(const Trial& trial, const CompileOptions& options) {
  LINNET_CHECK(trial.failures.empty(), "--require_full_delegation: ", trial.failures[0]);
  const Report& report = trial.placement;
  const bool is_named =
      options.devices_named || std::string_view(options.devices[0]->info().name) == kDelegateDevice;
  std::vector<const Placement*> placements = {&report.entry};
  for (const auto& [index, placement] : report.subgraphs) placements.push_back(&placement);
  for (const Placement* placement : placements) {
    for (const Refusal& refusal : placement->refusals) {
      // Unless a device was named, any but the reference will do.
      const auto falls_back = [&](const Placement::Partition& partition) {
        return (is_named ? &partition.device->info() != &options.devices[0]->info()
                         : partition.device == &reference_device()) &&
               std::count(partition.operations.begin(), partition.operations.end(),
                          refusal.operation) > 0;
      };
      LINNET_CHECK(
          std::none_of(placement->partitions.begin(), placement->partitions.end(), falls_back),
          "--require_full_delegation: ", refusal.device->info().name, " refuses operation ",
          refusal.operation, " (", refusal.op, "): ", refusal.reason);
    }
  }
  return {};
}

std::vector<Tensor> without_values(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) tensor.data = nullptr;
  return tensors;
}

// Loads one model, runs a trial for each choice of devices, and writes the reports.
class Bench {
 public:
  explicit Bench(const Flags& flags, const BuiltInModel& built_in = kBuiltInModels[0])
      : flags_(flags), built_in_(built_in) {}

  Result<Results> results() && {
    LINNET_ASSIGN(const std::vector<const Device*> devices, trial_devices(flags_));
    LINNET_TRY(load());
    for (const Device* device : devices) LINNET_TRY(run_trial(device));
    return std::move(results_);
  }

  Status run() {
    LINNET_ASSIGN(const std::vector<const Device*> devices, trial_devices(flags_));
    LINNET_TRY(load());
    if (flags_.list_signatures && workload_.source != nullptr)
      print(signature_list(*workload_.source));
    if (flags_.dry_run) return dry_run(devices[0]);
    for (const Device* device : devices) LINNET_TRY(run_trial(device));
    print(text_report(results_, flags_));
    using Writer = std::string (*)(const Results&);
    for (const auto& [path, writer] : {std::pair<std::string, Writer>{flags_.json, json_report},
                                       {flags_.csv, csv_report},
                                       {flags_.trace, trace_report},
                                       {flags_.html, html_report}}) {
      if (!path.empty()) LINNET_TRY(write_file(path, writer(results_)));
    }
    for (const Trial& trial : results_.trials) {
      if (trial.verdict && !trial.verdict->fault.empty()) {
        return error(Code::kFailed, trial.verdict->fault);
      }
    }
    return {};
  }

 private:
  Status load() {
    LINNET_ASSIGN(workload_, load_workload(flags_, built_in_));
    if (!flags_.labels.empty()) {
      LINNET_ASSIGN(labels_, read_labels(flags_.labels));
    }
    results_.model = workload_.name;
    results_.caveat = simulation_caveat();
    results_.inputs = without_values(workload_.inputs);
    results_.picture = workload_.picture;
    results_.interface = "TFLite C API";
    if (!flags_.use_nnapi) return {};
    LINNET_TRY(workload_.missing_operators.within("--use_nnapi"));
    Result<NnapiModel> expressed = express_in_nnapi(*workload_.model, workload_.entry);
    if (!expressed.ok()) return expressed.status().within("--use_nnapi");
    nnapi_model_ = std::move(*expressed);
    workload_.model = std::make_shared<Model>(Model{nnapi_model_.graphs});
    workload_.inputs.insert(workload_.inputs.end(), nnapi_model_.states.begin(),
                            nnapi_model_.states.end());
    workload_.entry = 0;
    results_.interface = cat("NNAPI, ", flags_.nnapi_mode, " mode");
    return {};
  }

  Status run_trial(const Device* preferred) {
    LINNET_ASSIGN(const CompileOptions options, configure(flags_, preferred));
    Trial& trial = results_.trials.emplace_back();
    trial.name = preferred != nullptr ? preferred->info().name : "default";
    trial.threads = options.settings.threads;
    LINNET_ASSIGN(const cpu::Target target, cpu::select_target(options.settings.isa));
    trial.isa = target.isa;
    Result<Measurement> measured = measure(*make_runner(options), workload_.inputs, flags_);
    if (!measured.ok()) return explain(measured.status(), workload_, flags_);
    trial.timing = std::move(measured->timing);
    const std::vector<Tensor> outputs(measured->outputs.begin(),
                                      measured->outputs.end() - std::ssize(nnapi_model_.states));
    results_.outputs = without_values(outputs);
    if (!flags_.image.empty()) LINNET_TRY(interpret(outputs, trial));
    if (!flags_.output_filepath.empty() && results_.trials.size() == 1) LINNET_TRY(save(outputs));

    // After the timing, so that the replica cannot affect the start-up time or the memory figures.
    return examine(options, measured->outputs, trial);
  }

  Status dry_run(const Device* preferred) {
    LINNET_ASSIGN(const CompileOptions options, configure(flags_, preferred));
    const Status started = make_runner(options)->start();
    if (!started.ok()) return explain(started, workload_, flags_);
    print(cat(printable(workload_.name), " is ready to run.\n"));
    return {};
  }

  // Reads the outputs for --image as boxes, or else as the top five classes.
  Status interpret(std::span<const Tensor> outputs, Trial& trial) {
    const std::vector<std::string>& labels = labels_.empty() ? workload_.metadata.labels : labels_;
    trial.detections = detect(workload_, outputs, labels);
    if (trial.detections && !flags_.html.empty()) {
      LINNET_ASSIGN(results_.picture->thumbnail, thumbnail_of(flags_.image));
    }
    if (trial.detections) return {};
    Result<std::vector<Prediction>> predictions = top_five(outputs, labels);
    // The model's own labels may be those of a segmentation.
    if (!predictions.ok() && labels_.empty()) predictions = top_five(outputs, {});
    LINNET_ASSIGN(trial.predictions, predictions);
    return {};
  }

  // Writes the outputs' raw bytes back to back, as benchmark_model does.
  Status save(std::span<const Tensor> outputs) const {
    std::string bytes;
    for (const Tensor& output : outputs) {
      LINNET_ASSIGN(const std::string own, workload_.bytes_of(output));
      bytes += own;
    }
    return write_file(flags_.output_filepath, bytes);
  }

  // Uses a Replica for what the C APIs cannot tell: placement, failures, --verify and the profile.
  Status examine(const CompileOptions& options, std::span<const Tensor> outputs, Trial& trial) {
    // The replica would repeat each line that the library has logged.
    const SilentLog silence;
    const bool hosts_file = !delegate_setting().empty() && !flags_.use_nnapi;
    std::unique_ptr<Replica> replica;
    if (flags_.verify || !hosts_file) {
      LINNET_TRY(workload_.missing_operators.within("--verify"));
      LINNET_ASSIGN(auto by_layer, GraphReplica::create(workload_, options));
      if (flags_.verify) {
        LINNET_ASSIGN(trial.verdict, verify(*by_layer, outputs));
      }
      replica = std::move(by_layer);
    }
    if (hosts_file) {
      LINNET_ASSIGN(replica, make_hosting_replica(workload_));
    }
    trial.placement = replica->program().report();
    LINNET_ASSIGN(trial.failures, replica->find_failures());
    if (flags_.require_full_delegation) LINNET_TRY(check_full_delegation(trial, options));
    const bool writes_files = !(flags_.json + flags_.csv + flags_.trace + flags_.html).empty();
    return flags_.enable_op_profiling || writes_files ? profile(*replica, trial) : Status();
  }

  std::unique_ptr<Runner> make_runner(const CompileOptions& options) const {
    return flags_.use_nnapi ? make_nnapi_runner(flags_, nnapi_model_, options)
                            : make_tflite_runner(flags_, workload_);
  }

  const Flags& flags_;
  const BuiltInModel& built_in_;
  Workload workload_;
  NnapiModel nnapi_model_;
  std::vector<std::string> labels_;
  Results results_;
};

}  // namespace

std::string simulation_caveat() {
  const char* npu = std::getenv("LINNET_SIMULATED_NPU");
  if (npu == nullptr || *npu == '\0') return {};
  return cat("The ", npu, " is simulated: times are a simulator's, not an NPU's latency.");
}

Result<Results> try_model(const Flags& flags, const BuiltInModel& built_in) {
  return Bench(flags, built_in).results();
}

Status run(const Flags& flags) {
  if (!flags.external_delegate_path.empty()) {
    setenv("LINNET_DELEGATE",
           cat(flags.external_delegate_path, ";", flags.external_delegate_options).c_str(), 1);
  }
  if (!flags.ignored.empty()) print(cat("Without effect here: ", join(flags.ignored, " "), "\n\n"));
  if (!flags.check_board.empty()) return check_board(flags);
  if (!flags.list_devices) return Bench(flags).run();
  print(device_list(simulation_caveat(), npu_problems(read_board(flags.sysroot))));
  return {};
}

}  // namespace linnet::bench
