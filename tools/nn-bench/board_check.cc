// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/board_check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/npu/device.h"
#include "runtime/base/unique_fd.h"
#include "tools/nn-bench/bench.h"
#include "tools/nn-bench/built_in_models.h"
#include "tools/nn-bench/reports.h"
#include "tools/nn-bench/tables.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

// The libraries explain failures only on standard error. Returns what `work` writes there.
template <typename Work>
std::string log_of(Work&& work) {
  const UniqueFd file(memfd_create("log", MFD_CLOEXEC));
  const UniqueFd saved(dup(STDERR_FILENO));
  if (saved.valid()) dup2(file.get(), STDERR_FILENO);
  work();
  dup2(saved.get(), STDERR_FILENO);
  const Result<std::string> text = read_file(cat("/proc/self/fd/", file.get()));
  return text.ok() ? *text : "";
}

// Why the trial fails the board check, or empty if it passes.
std::string fault_of(const Trial& trial, const Device& npu, bool must_run_there) {
  if (!trial.failures.empty()) return failure_text(trial.failures[0]);
  if (trial.verdict && !trial.verdict->fault.empty()) return trial.verdict->fault;
  const std::vector<Placement::Partition>& partitions = trial.placement.entry.partitions;
  const bool ran = std::ranges::any_of(partitions, [&](const Placement::Partition& each) {
    return each.device == &npu && each.macs > 0;
  });
  return ran || !must_run_there ? "" : "the NPU took none of its convolutions";
}

class BoardChecker {
 public:
  explicit BoardChecker(const Flags& flags) : flags_(flags) {
    found_.board = read_board(flags.sysroot);
    found_.caveat = simulation_caveat();
  }

  Status run() {
    found_.log = log_of([] { all_devices(); });
    std::fputs(found_.log.c_str(), stderr);
    // At this level, a backend also logs the features that it has disabled.
    setenv("LINNET_LOG", "info", 1);
    LINNET_TRY(begin("finding the NPU"));
    found_.problems = npu_problems(found_.board);
    print(device_list(found_.caveat, found_.problems) + "\n");
    const Device* npu = find_npu();
    note({found_.unfinished, !found_.problems.empty() ? found_.problems[0]
                             : npu != nullptr         ? ""
                                                      : "this machine shows no i.MX 93 or RK3588"});
    if (npu != nullptr) {
      LINNET_TRY(check_known_answers(*npu));
      for (const BuiltInModel& model : kBuiltInModels) LINNET_TRY(check_model(*npu, &model));
      if (!flags_.graph.empty()) LINNET_TRY(check_model(*npu, nullptr));
    }
    LINNET_TRY(begin(""));
    const size_t failures = found_.failures();
    print(cat("\n", found_.checks.size() - failures, " of ",
              count_of(found_.checks.size(), "check"), " passed. The details are in ",
              printable(flags_.check_board), "; attach it to any bug report.\n"));
    return failures == 0 ? Status()
                         : error(Code::kFailed, "the board failed ", count_of(failures, "check"));
  }

 private:
  Status begin(std::string step) {
    found_.unfinished = std::move(step);
    LINNET_TRY(write_file(flags_.check_board, board_report(found_)));
    // The next check may hang the machine, which would lose the page cache.
    fsync(UniqueFd(open(flags_.check_board.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)).get());
    return {};
  }

  void note(Check check) {
    if (!check.fault.empty())
      print(cat("  FAILED: ", printable(check.name), ": ", printable(check.fault), "\n"));
    found_.checks.push_back(std::move(check));
  }

  Status check_known_answers(const Device& npu) {
    const std::vector<std::string> names = npu::trial_names(npu);
    for (size_t index = 0; index < names.size(); ++index) {
      LINNET_TRY(begin(names[index]));
      std::optional<Status> verdict;
      found_.log += log_of([&] { verdict = npu::run_trial(npu, index); });
      if (verdict) note({names[index], verdict->message()});
    }
    return {};
  }

  // Null stands for the user's model.
  Status check_model(const Device& npu, const BuiltInModel* model) {
    Flags flags = flags_;
    if (model != nullptr) {
      flags = with_timing_of(flags_);
      flags.use_nnapi = true;
    }
    flags.verify = true;
    flags.nnapi_accelerator_name.clear();
    flags.compare_devices = cat(npu.info().name, ",linnet-cpu");
    const std::string name =
        model != nullptr ? model->name : flags.graph.substr(flags.graph.rfind('/') + 1);
    LINNET_TRY(begin(name));
    Result<Results> results = Results();
    const std::string log = log_of([&] {
      results = without_exceptions(
          [&] { return try_model(flags, model != nullptr ? *model : kBuiltInModels[0]); });
    });
    found_.log += log;
    if (!results.ok()) {
      // An error without a message has been logged.
      const std::string& message = results.status().message();
      const size_t logged = std::min(log.rfind("linnet: error"), log.size());
      note({name,
            "it did not run: " +
                (message.empty() ? log.substr(logged, log.find('\n', logged) - logged) : message)});
      return {};
    }
    const std::vector<Trial>& trials = results->trials;
    note({name, fault_of(trials[0], npu, model != nullptr)});
    note({name + ", on the CPU", fault_of(trials[1], npu, false)});
    print(cat("  ", printable(name), ": ", duration_text(trials[0].timing.steady.median()),
              found_.caveat.empty() ? " on the NPU, " : " on the simulator, ",
              duration_text(trials[1].timing.steady.median()), " on the CPU\n"));
    found_.models.push_back(std::move(*results));
    return {};
  }

  // The flags about inputs are for the user's model alone.
  static Flags with_timing_of(const Flags& flags) {
    return {.num_threads = flags.num_threads,
            .num_runs = flags.num_runs,
            .min_secs = flags.min_secs,
            .max_secs = flags.max_secs,
            .warmup_runs = flags.warmup_runs,
            .warmup_min_secs = flags.warmup_min_secs};
  }

  const Flags& flags_;
  BoardCheck found_;
};

}  // namespace

size_t BoardCheck::failures() const {
  return std::ranges::count_if(checks, [](const Check& check) { return !check.fault.empty(); });
}

Status check_board(const Flags& flags) { return BoardChecker(flags).run(); }

}  // namespace linnet::bench
