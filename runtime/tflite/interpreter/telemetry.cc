// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/telemetry.h"

namespace linnet::tflite {

void Telemetry::report_event(const char* name, TfLiteStatus status) const {
  constexpr uint64_t kFromTheInterpreter = uint64_t{1} << 32;
  if (!is_on() || profiler_->ReportTelemetryEvent == nullptr) return;
  profiler_->ReportTelemetryEvent(profiler_, name, kFromTheInterpreter | status);
}

void Telemetry::report_run(int subgraph, TfLiteStatus status) {
  for (const LayerTime& time : times_) {
    const auto elapsed = std::chrono::round<std::chrono::microseconds>(time.end - time.start);
    profiler_->ReportOpInvokeEvent(profiler_, time.kernel.c_str(), elapsed.count(),
                                   time.operations.empty() ? -1 : time.operations[0], subgraph);
  }
  times_.clear();
  report_event("Invoke", status);
}

}  // namespace linnet::tflite
