// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/status.h"

namespace linnet::bench {

// The command line. docs/nn-bench.md explains each flag.
struct Flags {
  std::string graph;
  std::string signature_to_run_for;
  std::string input_layer;
  std::string input_layer_shape;
  std::string input_layer_value_range;
  std::string input_layer_value_files;
  std::string image;
  std::string labels;
  std::optional<double> input_mean;
  std::optional<double> input_std;
  bool list_signatures = false;

  int num_threads = -1;
  int num_runs = 50;
  double min_secs = 1;
  double max_secs = 150;
  int warmup_runs = 1;
  double warmup_min_secs = 0.5;
  double run_delay = -1;
  double run_frequency = -1;
  bool dry_run = false;

  bool use_nnapi = false;
  std::string nnapi_mode = "sync";
  std::string nnapi_accelerator_name;
  std::string external_delegate_path;
  std::string external_delegate_options;
  std::string compare_devices;
  bool require_full_delegation = false;
  bool list_devices = false;
  std::string check_board;
  std::string sysroot;

  bool verify = false;
  bool enable_op_profiling = false;
  bool report_peak_memory_footprint = false;
  std::string json;
  std::string csv;
  std::string trace;
  std::string html;
  std::string output_filepath;

  // The flags of TFLite's benchmark_model that were given, and have no effect here.
  std::vector<std::string> ignored;
};

// Gives nothing if the help or the version was asked for, and has been printed.
Result<std::optional<Flags>> parse_flags(int argc, const char* const* argv);

}  // namespace linnet::bench
