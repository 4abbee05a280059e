// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-bench/results.h"

namespace linnet::bench {

// One label a line, in UTF-8.
std::vector<std::string> split_labels(std::string text);
Result<std::vector<std::string>> read_labels(const std::string& path);

// The likeliest classes of the first output, or none if the model is no classifier. There may be no
// labels, one for each class, or one more, in which case the first is taken for "background" and
// skipped.
Result<std::vector<Prediction>> top_five(std::span<const Tensor> outputs,
                                         std::span<const std::string> labels);

}  // namespace linnet::bench
