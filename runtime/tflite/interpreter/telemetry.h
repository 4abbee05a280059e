// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"
#include "tensorflow/lite/c/c_api_types.h"
#include "tensorflow/lite/profiling/telemetry/c/profiler.h"

namespace linnet::tflite {

// Tells a program's profiler what happens, if it has one.
class Telemetry {
 public:
  explicit Telemetry(TfLiteTelemetryProfilerStruct* profiler) : profiler_(profiler) {}

  bool is_on() const { return profiler_ != nullptr; }
  // For RunOptions::profile.
  std::vector<LayerTime>* layer_times() {
    return is_on() && profiler_->ReportOpInvokeEvent != nullptr ? &times_ : nullptr;
  }
  void report_event(const char* name, TfLiteStatus status) const;
  void report_run(int subgraph, TfLiteStatus status);

 private:
  TfLiteTelemetryProfilerStruct* profiler_;
  std::vector<LayerTime> times_;
};

}  // namespace linnet::tflite
