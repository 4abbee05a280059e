// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "runtime/base/settings.h"

namespace linnet::bench {
namespace {

// These flags of benchmark_model tune TFLite's own kernels, delegates and printouts.
constexpr const char* kWithoutEffect[] = {"--alloc_type_display_length",
                                          "--allow_dynamic_profiling_buffer_increase",
                                          "--allow_fp16",
                                          "--benchmark_name",
                                          "--coreml_version",
                                          "--delegate_serialize_dir",
                                          "--delegate_serialize_token",
                                          "--disable_delegate_clustering",
                                          "--disable_nnapi_cpu",
                                          "--enable_builtin_cast_constant_cache",
                                          "--enable_platform_tracing",
                                          "--export_model_runtime_info",
                                          "--first_delegate_node_index",
                                          "--gpu_backend",
                                          "--gpu_experimental_enable_quant",
                                          "--gpu_inference_for_sustained_speed",
                                          "--gpu_invoke_loop_times",
                                          "--gpu_precision_loss_allowed",
                                          "--gpu_wait_type",
                                          "--hexagon_lib_path",
                                          "--hexagon_profiling",
                                          "--last_delegate_node_index",
                                          "--max_delegated_partitions",
                                          "--max_profiling_buffer_entries",
                                          "--memory_footprint_check_interval_ms",
                                          "--min_nodes_per_partition",
                                          "--model_runtime_info_output_file",
                                          "--nnapi_allow_dynamic_dimensions",
                                          "--nnapi_allow_fp16",
                                          "--nnapi_execution_preference",
                                          "--nnapi_execution_priority",
                                          "--nnapi_support_library_path",
                                          "--op_profiling_output_mode",
                                          "--optimize_memory_for_large_tensors",
                                          "--output_prefix",
                                          "--output_proto_filepath",
                                          "--print_postinvoke_state",
                                          "--print_preinvoke_state",
                                          "--release_dynamic_tensors",
                                          "--result_file_path",
                                          "--stable_abi_delegate_settings_file",
                                          "--stable_delegate_settings_file",
                                          "--tensor_name_display_length",
                                          "--tensor_type_display_length",
                                          "--use_caching",
                                          "--use_coreml",
                                          "--use_dynamic_tensors_for_large_tensors",
                                          "--use_gpu",
                                          "--use_hexagon",
                                          "--use_xnnpack",
                                          "--use_ynnpack",
                                          "--verbose",
                                          "--xnnpack_force_fp16",
                                          "--xnnpack_runtime_flags",
                                          "--xnnpack_weight_cache_file_path",
                                          "--ynnpack_consistent_arithmetic",
                                          "--ynnpack_fast_math",
                                          "--ynnpack_no_excess_precision",
                                          "--ynnpack_static_shape"};

// Adds flags under one heading of the help.
struct Group {
  CLI::App& app;
  const char* heading;

  CLI::Option* text(const char* name, std::string& value, const char* form,
                    const char* help) const {
    return app.add_option(name, value, help)->type_name(form)->group(heading);
  }
  template <typename Number>
  void number(const char* name, Number& value, const char* help) const {
    app.add_option(name, value, help)->type_name("N")->capture_default_str()->group(heading);
  }
  void number(const char* name, std::optional<double>& value, const char* help) const {
    app.add_option(name, value, help)->type_name("N")->group(heading);
  }
  CLI::Option* boolean(const char* name, bool& value, const char* help) const {
    return app.add_flag(name, value, help)->group(heading);
  }
};

void add_model_flags(const Group& group, Flags& flags) {
  group.text("graph,--graph", flags.graph, "FILE", "A .tflite file; by default, MobileNetV2");
  group.text("--signature_to_run_for", flags.signature_to_run_for, "KEY", "The signature to run");
  group.text("--input_layer", flags.input_layer, "A,B", "The inputs that the next flag refers to");
  group.text("--input_layer_shape", flags.input_layer_shape, "1,8:1,4", "Their shapes");
  group.text("--input_layer_value_range", flags.input_layer_value_range, "A,LOW,HIGH:...",
             "Ranges of random values");
  group.text("--input_layer_value_files", flags.input_layer_value_files, "A:FILE,...",
             "Files of raw values");
  CLI::Option* image = group.text("--image", flags.image, "FILE",
                                  "Feed a picture, and print the top five or the boxes");
  group.text("--labels", flags.labels, "FILE", "The classes' names, one a line")->needs(image);
  group.number("--input_mean", flags.input_mean, "A float input is (pixel - mean) / std");
  group.number("--input_std", flags.input_std, "By default, as in the metadata, or both 127.5");
  group.boolean("--list_signatures", flags.list_signatures, "List the signatures first");
}

void add_timing_flags(const Group& group, Flags& flags) {
  group.number("--num_runs", flags.num_runs, "Time at least this many runs,");
  group.number("--min_secs", flags.min_secs, "for at least this long,");
  group.number("--max_secs", flags.max_secs, "but no longer than this");
  group.number("--warmup_runs", flags.warmup_runs, "First warm up for this many runs,");
  group.number("--warmup_min_secs", flags.warmup_min_secs, "and for at least this long");
  group.number("--run_delay", flags.run_delay, "Sleep this many seconds between runs,");
  group.number("--run_frequency", flags.run_frequency, "or start this many runs a second");
  group.boolean("--dry_run", flags.dry_run, "Load and compile the model, and stop");
}

void add_device_flags(const Group& group, Flags& flags) {
  group.number("--num_threads", flags.num_threads, "CPU threads; -1 leaves it to the library");
  group.boolean("--use_nnapi", flags.use_nnapi, "Rebuild the model through the NNAPI calls");
  group.app.add_flag("--nnapi_use_burst_mode")
      ->description("The same as --nnapi_mode=burst")
      ->group(group.heading);
  group.text("--nnapi_mode", flags.nnapi_mode, "MODE", "How NNAPI executes")
      ->check(CLI::IsMember({"sync", "async", "burst", "fenced"}));
  CLI::Option* accelerator = group.text("--nnapi_accelerator_name", flags.nnapi_accelerator_name,
                                        "DEVICE", "The device that takes all that it can");
  group.text("--compare_devices", flags.compare_devices, "A,B", "Devices side by side, or 'all'")
      ->excludes(accelerator);
  group.boolean("--require_full_delegation", flags.require_full_delegation,
                "Fail if an operation falls back");
  CLI::Option* delegate =
      group.text("--external_delegate_path", flags.external_delegate_path, "FILE",
                 "Offer this TFLite delegate as the device linnet-delegate");
  group
      .text("--external_delegate_options", flags.external_delegate_options, "KEY:VALUE;...",
            "Its options")
      ->needs(delegate);
  group.boolean("--list_devices", flags.list_devices,
                "List the devices, or why there is no NPU, and stop");
  group.text("--check_board", flags.check_board, "FILE",
             "Check and time the NPU, and write a file for a bug report");
  group
      .text("--sysroot", flags.sysroot, "DIR",
            "Describe the board from the /sys, /proc and /dev in here")
      ->check(CLI::ExistingDirectory);
}

void add_report_flags(const Group& group, Flags& flags) {
  group.boolean("--verify", flags.verify, "Check each layer against the reference device");
  group.boolean("--enable_op_profiling", flags.enable_op_profiling, "Print each layer's time");
  group.boolean("--report_peak_memory_footprint", flags.report_peak_memory_footprint,
                "Add benchmark_model's line on memory");
  group.text("--json", flags.json, "FILE", "Write all results as JSON");
  group.text("--csv,--op_profiling_output_file,--profiling_output_csv_file", flags.csv, "FILE",
             "Write the layers as CSV");
  group.text("--trace", flags.trace, "FILE", "Write one run as a trace for Perfetto");
  group.text("--html", flags.html, "FILE", "Write a self-contained report");
  group.text("--output_filepath", flags.output_filepath, "FILE", "Write the outputs' bytes");
}

Status check(const Flags& flags) {
  LINNET_CHECK(flags.num_threads >= -1 && flags.num_threads <= kMaxThreads,
               "--num_threads must be from -1 to ", kMaxThreads);
  // "--check_board model.tflite" would overwrite the model.
  LINNET_CHECK(!flags.check_board.ends_with(".tflite"),
               "--check_board names the file to write, as in --check_board=board.json");
  LINNET_CHECK(flags.max_secs > 0, "--max_secs must be positive");
  LINNET_CHECK(flags.input_std.value_or(1) > 0, "--input_std must be positive");
  LINNET_CHECK(flags.use_nnapi || flags.nnapi_mode == "sync",
               "--nnapi_mode needs --use_nnapi=true");
  LINNET_CHECK(flags.external_delegate_path.find(';') == std::string::npos,
               "--external_delegate_path cannot contain ';': use --external_delegate_options");
  return {};
}

}  // namespace

Result<std::optional<Flags>> parse_flags(int argc, const char* const* argv) {
  CLI::App app("Tells how fast a model is, where it runs, and whether it is right.", "nn-bench");
  app.set_version_flag("--version", "nn-bench " LINNET_VERSION);
  app.get_formatter()->column_width(48);
  // As in benchmark_model, the last mention of a flag counts.
  app.option_defaults()->take_last();
  Flags flags;
  add_model_flags({app, "Model and inputs"}, flags);
  add_timing_flags({app, "Timing"}, flags);
  add_device_flags({app, "Where it runs"}, flags);
  add_report_flags({app, "Checks and reports"}, flags);
  for (const char* name : kWithoutEffect) app.add_flag(name)->group("");
  app.footer("benchmark_model's other flags are accepted, and named as having no effect.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::optional<Flags>();
  } catch (const CLI::ParseError& problem) {
    return invalid(problem.what(), "; see --help");
  }
  if (app.count("--graph") == 0) {
    flags.use_nnapi = true;
    flags.verify = flags.verify || app.count("--verify") == 0;
  } else {
    LINNET_CHECK(!flags.graph.empty(), "the model's path is empty");
  }
  LINNET_CHECK(app.count("--check_board") == 0 || !flags.check_board.empty(),
               "--check_board needs the name of a file to write");
  const CLI::Option& burst = *app.get_option("--nnapi_use_burst_mode");
  if (burst.count() != 0 && burst.as<bool>() && flags.use_nnapi) flags.nnapi_mode = "burst";
  if (burst.count() != 0 && !flags.use_nnapi) flags.ignored.push_back(burst.get_name());
  std::ranges::copy_if(kWithoutEffect, std::back_inserter(flags.ignored),
                       [&](const char* name) { return app.count(name) != 0; });
  LINNET_TRY(check(flags));
  return std::optional(std::move(flags));
}

}  // namespace linnet::bench
