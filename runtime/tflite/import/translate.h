// SPDX-License-Identifier: Apache-2.0

// The one translator from TFLite's operators to the graph, for files and for a delegate's host.
#pragma once

#include <map>
#include <string>

#include "runtime/graph/graph.h"
#include "runtime/tflite/import/source.h"
#include "runtime/tflite/import/string_pool.h"

namespace linnet::tflite {

// A caller's changes to a subgraph: operators replaced by external kernels, and extra inputs and
// outputs.
struct SubgraphEdit {
  struct Operator : SourceOperator {
    int number;                                        // For Node::origin.
    std::shared_ptr<ExternalOperation> external = {};  // If set, it does the work.
  };

  // If not empty, these replace the subgraph's operators.
  std::vector<Operator> operators;
  // Tensors to append to the inputs and outputs of an entry point.
  std::vector<int32_t> more_inputs;
  std::vector<int32_t> more_outputs;
};
using Edits = std::map<int, SubgraphEdit>;

struct HashTable;

// What lasts from one translation of a model to the next, so that a later one finds the same
// variables under the same indices, and the same tables and strings.
struct Resources {
  std::shared_ptr<StringPool> strings;  // Without it, strings and hash tables are refused.
  std::vector<Tensor> variables = {};
  std::map<std::pair<std::string_view, std::string_view>, int> by_name = {};
  std::map<std::pair<int, int32_t>, int> by_tensor = {};  // With its subgraph.
  std::map<int32_t, int> by_table_id = {};
  std::map<int, std::shared_ptr<HashTable>> tables = {};  // By variable.
};

// The main subgraph and those of signatures become the graphs of the same index, with their inputs
// and outputs in order. Inputs carry their declared shapes; the shape rules infer the others.
// Node::origin is the operator's position in its subgraph. Constants share `source.owner`.
//
// A tensor marked `is_variable` becomes a model variable with a static shape, unless the caller
// lists it among the subgraph's inputs and outputs to keep the state itself. A resource variable
// becomes a model variable of unknown shape.
Result<Model> translate(const SourceModel& source, const Edits& edits, Resources& resources);
Result<Model> translate(const SourceModel& source);

bool is_supported(const SourceOperator& op);

// Fails with a list of all operators that are neither supported nor external. With kBuiltin,
// missing custom operators alone are no failure. `translate` checks this too.
enum class OperatorKinds { kBuiltin, kAll };
Status check_none_missing(const SourceModel& source, const Edits& edits, OperatorKinds kinds);

// TFLite's benchmarks add such subgraphs to a file, and nothing else runs them.
inline bool is_for_validation(const SourceSubgraph& subgraph) {
  return subgraph.name.starts_with("VALIDATION:");
}

// Such as "CONV_2D", or a custom operator's own name.
std::string operator_name(const SourceOperator& op);
// Empty for an unknown code.
const char* builtin_name(int32_t code);

}  // namespace linnet::tflite
