// SPDX-License-Identifier: Apache-2.0

// The results of an nn-bench run. Every report is made from this alone. Times are in microseconds.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/plan/report.h"

namespace linnet::bench {

// The statistics of a list of times, which must not be empty.
class Distribution {
 public:
  Distribution() = default;
  explicit Distribution(std::vector<double> times);

  const std::vector<double>& sorted() const { return sorted_; }
  // Interpolates between the two nearest times.
  double percentile(double percent) const;
  double median() const { return percentile(50); }
  double mean() const;
  double deviation() const;

 private:
  std::vector<double> sorted_;
};

struct Timing {
  double startup = 0;
  double first_run = 0;
  // Includes the first run, as in benchmark_model.
  Distribution warmup;
  Distribution steady;
  // How far the peak of resident memory has risen, by the end of start-up and of the first run.
  double startup_megabytes = 0;
  double peak_megabytes = 0;
};

// The measured cost of one layer: a kernel, which may compute several of the model's operations.
struct LayerProfile {
  std::string device;
  std::string kernel;
  std::vector<int> operations;
  std::string output;
  int64_t macs = 0;
  // How often the layer is called in one run. `macs` and `time` are totals over those calls.
  int64_t calls = 0;
  // The median over the profiled runs.
  double time = 0;

  double gmacs_per_second() const { return time > 0 ? static_cast<double>(macs) / time / 1e3 : 0; }
};

// One call of a layer within one run.
struct TraceSpan {
  size_t layer;
  double start;
  double duration;
};

// The result of --verify.
struct Verdict {
  size_t layers = 0;
  size_t partitions = 0;
  // Says what was found wrong first, or is empty.
  std::string fault;
};

// A class, with its score.
struct Prediction {
  int64_t index;
  std::string label;
  double score;
};

// The edges are fractions of the picture.
struct Detection {
  Prediction prediction;
  double left, top, right, bottom;
};

// How the picture of --image was fed.
struct Picture {
  int width, height;
  int input_width, input_height;
  std::string scaling;
  std::string thumbnail = {};  // A JPEG file, for the boxes in --html.
};

// The results for the model under one choice of devices.
struct Trial {
  // The device that was asked for, or "default".
  std::string name;
  int threads = 0;
  // The instruction set of linnet-cpu.
  std::string isa;
  Timing timing;
  Report placement;
  // The error of each accelerator that failed, and whose part of `placement` the CPU then ran.
  std::vector<std::string> failures;
  std::vector<LayerProfile> layers;
  std::vector<TraceSpan> trace;
  std::optional<Verdict> verdict;
  std::vector<Prediction> predictions;
  std::optional<std::vector<Detection>> detections;

  double layer_time() const;
  std::vector<const LayerProfile*> slowest_first() const;
};

struct Results {
  std::string model;
  // The library that was timed, and how it was called.
  std::string interface;
  // What every report must say if an NPU is simulated, or else empty.
  std::string caveat;
  // Types, shapes and names only, with no data.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::optional<Picture> picture;
  std::vector<Trial> trials;
};

}  // namespace linnet::bench
