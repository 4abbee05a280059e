// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"
#include "runtime/tflite/import/source.h"
#include "runtime/tflite/import/string_pool.h"
#include "tools/nn-bench/built_in_models.h"
#include "tools/nn-bench/flags.h"
#include "tools/nn-bench/model_metadata.h"
#include "tools/nn-bench/results.h"

namespace linnet::bench {

// A model, and what to feed it.
struct Workload {
  std::string name;
  // `source` is null for a built-in model, and `signature` is null unless one was chosen.
  std::shared_ptr<const tflite::SourceModel> source;
  const tflite::Signature* signature = nullptr;
  // The inputs of graph `entry` declare the shapes of `inputs`.
  std::shared_ptr<Model> model;
  int entry = 0;
  // Holds the model's strings, and those of its inputs and outputs.
  std::shared_ptr<tflite::StringPool> strings = std::make_shared<tflite::StringPool>();
  // Constants, in the graph's order.
  std::vector<Tensor> inputs;
  // Both only with --image.
  std::optional<Picture> picture;
  ModelMetadata metadata;
  // The import error, if `model` has placeholders for operators that only the delegate implements.
  Status missing_operators;

  // The tensor's bytes, in a TfLiteTensor's format.
  Result<std::string> bytes_of(const Tensor& tensor) const;
  int source_entry() const { return signature != nullptr ? signature->subgraph : 0; }
  const Graph& graph() const { return model->graphs[entry]; }
};

// The built-in model serves if the flags name no file.
Result<Workload> load_workload(const Flags& flags,
                               const BuiltInModel& built_in = kBuiltInModels[0]);

// Adds to a library's error the tensor that it concerns, and the flag that might mend it.
Status explain(const Status& failure, const Workload& workload, const Flags& flags);

}  // namespace linnet::bench
