// The one translator from TFLite's operators to the graph, for files and for a delegate's host.
#pragma once

#include <functional>
#include <string>

#include "runtime/graph/graph.h"
#include "runtime/tflite/import/source.h"
#include "runtime/tflite/import/string_pool.h"

namespace linnet::tflite {

// Operators that the caller implements. They take precedence over ours.
struct ExternalOperators {
  std::function<bool(const SourceOperator&)> claims;
  // Called for each use of a claimed operator.
  std::function<Result<std::shared_ptr<ExternalOperation>>(int subgraph, const SourceOperator&)>
      instantiate;
};

// The main subgraph and those of signatures become the graphs of the same index, with their inputs
// and outputs in order. Inputs carry their declared shapes; other shapes are left to the rules.
// Node::origin is the operator's position in its subgraph. Constants share `source.owner`.
//
// A tensor marked `is_variable` becomes a variable of the model with a static shape, and a resource
// one without. A caller that keeps the former itself lists it among the subgraph's inputs and
// outputs.
//
// Strings and hash tables need a pool, which no other translation may share.
//
// If operators are missing, the error lists them all.
Result<Model> translate(const SourceModel& source, const ExternalOperators& externals = {},
                        std::shared_ptr<StringPool> strings = nullptr);

// As "CONV_2D", or a custom operator's own name.
std::string operator_name(const SourceOperator& op);

}  // namespace linnet::tflite
