// SPDX-License-Identifier: Apache-2.0

// Callbacks through which an interpreter reports what it does. Any of them may be NULL.
#ifndef TENSORFLOW_LITE_PROFILING_TELEMETRY_C_PROFILER_H_
#define TENSORFLOW_LITE_PROFILING_TELEMETRY_C_PROFILER_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TfLiteTelemetrySettings {
  uint32_t source;
  const void* data;
} TfLiteTelemetrySettings;

// Linnet calls only ReportTelemetryEvent and ReportOpInvokeEvent.
typedef struct TfLiteTelemetryProfilerStruct {
  void* data;
  // After each "Invoke" and "ModifyGraphWithDelegate". The low half of `status` is its
  // TfLiteStatus.
  void (*ReportTelemetryEvent)(struct TfLiteTelemetryProfilerStruct* profiler,
                               const char* event_name, uint64_t status);
  void (*ReportTelemetryOpEvent)(struct TfLiteTelemetryProfilerStruct* profiler,
                                 const char* event_name, int64_t op_index, int64_t subgraph_index,
                                 uint64_t status);
  void (*ReportSettings)(struct TfLiteTelemetryProfilerStruct* profiler, const char* setting_name,
                         const TfLiteTelemetrySettings* settings);
  uint32_t (*ReportBeginOpInvokeEvent)(struct TfLiteTelemetryProfilerStruct* profiler,
                                       const char* op_name, int64_t op_index,
                                       int64_t subgraph_index);
  void (*ReportEndOpInvokeEvent)(struct TfLiteTelemetryProfilerStruct* profiler,
                                 uint32_t event_handle);
  // For each kernel of a run. `op_index` is the first of the operators that the kernel computes.
  void (*ReportOpInvokeEvent)(struct TfLiteTelemetryProfilerStruct* profiler, const char* op_name,
                              uint64_t microseconds, int64_t op_index, int64_t subgraph_index);
} TfLiteTelemetryProfilerStruct;

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // TENSORFLOW_LITE_PROFILING_TELEMETRY_C_PROFILER_H_
