#pragma once

#include "runtime/graph/graph.h"
#include "runtime/tflite/import/source.h"
#include "runtime/tflite/import/string_pool.h"
#include "tools/nn-bench/flags.h"

namespace linnet::bench {

// A model, and what to feed it.
struct Workload {
  std::string name;
  // Null for the built-in model, and likewise unless a signature was chosen.
  std::shared_ptr<const tflite::SourceModel> source;
  const tflite::Signature* signature = nullptr;
  // The inputs of graph `entry` declare the shapes of `inputs`.
  std::shared_ptr<Model> model;
  int entry = 0;
  // Of the model, and of the inputs and outputs that are strings.
  std::shared_ptr<tflite::StringPool> strings = std::make_shared<tflite::StringPool>();
  // Constants, in the graph's order.
  std::vector<Tensor> inputs;

  const Graph& graph() const { return model->graphs[entry]; }
};

Result<Workload> load_workload(const Flags& flags);

}  // namespace linnet::bench
