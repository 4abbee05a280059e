// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/measure.h"

#include <malloc.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <thread>

namespace linnet::bench {
namespace {

// A bar on standard error, if that is a terminal. It leaves nothing behind.
class ProgressBar {
 public:
  explicit ProgressBar(const char* label) : label_(label) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (filled_ >= 0) std::fputs("\r\033[K", stderr);
  }

  void show(double fraction) {
    constexpr int kWidth = 30;
    const int filled = static_cast<int>(std::min(fraction, 1.0) * kWidth);
    if (!visible_ || filled == filled_) return;
    filled_ = filled;
    std::string bar;
    for (int i = 0; i < kWidth; ++i) bar += i < filled ? "█" : "░";
    std::fprintf(stderr, "\r%-10s %s", label_, bar.c_str());
  }

 private:
  const char* label_;
  const bool visible_ = isatty(STDERR_FILENO) != 0;
  int filled_ = -1;
};

double peak_resident_megabytes() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes / 1024;
}

// Resets the peak resident size, and returns it. Freed heap goes back to the kernel first, since
// reusing it would hide what the model takes.
double reset_peak() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
  return peak_resident_megabytes();
}

Result<double> time_run(Runner& runner) {
  const Clock::time_point start = Clock::now();
  LINNET_TRY(runner.run());
  return microseconds(Clock::now() - start);
}

struct Phase {
  const char* name;
  int min_runs;
  double min_secs;
  double max_secs;
};

// Adds to `times` until there is at least one, and the phase's limits are met.
Status repeat(Runner& runner, const Phase& phase, const Flags& flags, std::vector<double>& times) {
  ProgressBar bar(phase.name);
  const Clock::time_point start = Clock::now();
  for (int runs = 1;; ++runs) {
    const double seconds = microseconds(Clock::now() - start) / 1e6;
    const double of_runs = static_cast<double>(times.size()) / std::max(phase.min_runs, 1);
    const double of_time = phase.min_secs > 0 ? seconds / phase.min_secs : 1;
    const double done = std::max(std::min(of_runs, of_time), seconds / phase.max_secs);
    if (done >= 1 && !times.empty()) return {};
    bar.show(done);
    LINNET_ASSIGN(const double time, time_run(runner));
    times.push_back(time);
    const double elapsed = microseconds(Clock::now() - start) / 1e6;
    const double pause =
        flags.run_frequency > 0 ? runs / flags.run_frequency - elapsed : flags.run_delay;
    if (pause > 0)
      std::this_thread::sleep_for(
          std::chrono::duration<double>(std::min(pause, phase.max_secs - elapsed)));
  }
}

}  // namespace

Result<Measurement> measure(Runner& runner, std::span<const Tensor> inputs, const Flags& flags) {
  Measurement result;
  Timing& timing = result.timing;
  const double baseline = reset_peak();
  const Clock::time_point start = Clock::now();
  LINNET_TRY(runner.start());
  timing.startup = microseconds(Clock::now() - start);
  timing.startup_megabytes = peak_resident_megabytes() - baseline;

  LINNET_TRY(runner.set_inputs(inputs));
  LINNET_ASSIGN(timing.first_run, time_run(runner));
  // Read before the timed runs. They allocate nothing, but our list of their times could be far
  // larger than a small model.
  timing.peak_megabytes = peak_resident_megabytes() - baseline;
  LINNET_ASSIGN(result.outputs, runner.outputs());

  std::vector<double> warmup = {timing.first_run};
  std::vector<double> steady;
  LINNET_TRY(repeat(runner,
                    {"Warming up", flags.warmup_runs, flags.warmup_min_secs, flags.max_secs}, flags,
                    warmup));
  LINNET_TRY(
      repeat(runner, {"Timing", flags.num_runs, flags.min_secs, flags.max_secs}, flags, steady));
  timing.warmup = Distribution(std::move(warmup));
  timing.steady = Distribution(std::move(steady));
  return result;
}

}  // namespace linnet::bench
