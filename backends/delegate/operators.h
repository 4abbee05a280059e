// SPDX-License-Identifier: Apache-2.0

// Turns our nodes into the TFLite operators that a delegate expects to see.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"
#include "tensorflow/lite/c/c_api_types.h"

namespace linnet::delegate {

struct Operator {
  int32_t code;             // A TfLiteBuiltinOperator.
  std::vector<int> inputs;  // None is omitted.
  std::vector<int> outputs;
  std::string description = "it";     // How a refusal of its node refers to it.
  std::shared_ptr<void> params = {};  // The TfLite...Params of `code`, if it has any.
  // The first operator version that has all the options in `params`.
  int version = 1;
};

struct TfLiteGraph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// Refuses a node to which TFLite would give another meaning, or none. All must be resolved.
Result<TfLiteGraph> to_tflite(Graph graph);

// kTfLiteNoType for those that delegates are not shown.
TfLiteType tflite_type(DType type);

}  // namespace linnet::delegate
