// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/tflite/import/source.h"
#include "tools/nn-bench/board_check.h"
#include "tools/nn-bench/flags.h"
#include "tools/nn-bench/results.h"

namespace linnet::bench {

std::string text_report(const Results& results, const Flags& flags);
std::string signature_list(const tflite::SourceModel& model);
std::string device_list(const std::string& caveat, std::span<const std::string> npu_problems);
std::string board_report(const BoardCheck& check);
std::string csv_report(const Results& results);
std::string json_report(const Results& results);
// In the Trace Event format, which Perfetto opens.
std::string trace_report(const Results& results);
std::string html_report(const Results& results);

}  // namespace linnet::bench
