// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/plan/resolve.h"

// Rewrites of a graph that help every device. None changes a result by a single bit, but for the
// cases noted below. Each takes time linear in the graph's size, and keeps the order and number of
// the graph's inputs and outputs. They may leave dead nodes behind.

namespace linnet {

// With LINNET_LOG=debug, logs the graph as a pass has left it.
class GraphLog {
 public:
  GraphLog();
  void after(const char* pass, const Graph& graph) const {
    if (is_enabled_) write(pass, graph);
  }

 private:
  static void write(const char* pass, const Graph& graph);
  bool is_enabled_;
};

// ---- Passes that need no shapes. They run once for a compilation; see call_tree.h.

// Replaces each composite with its decomposition.
void inline_composites(Graph& graph, const Model& model);

// Drops the nodes that no output depends on, unless they are stateful.
void remove_dead_nodes(Graph& graph);

// Common subexpression elimination.
void merge_duplicates(Graph& graph);

// Makes RELU, RELU1 and RELU6 the activation of the node before, unless they requantize. (A
// negative result that underflows then gives +0 instead of -0.)
void fuse_activations(Graph& graph);

// Lets a READ_VARIABLE use the value that the graph last read or assigned.
void forward_variables(Graph& graph);

// Rewrites each slice, RANGE or PAD whose bounds are computed at run time, so that its position is
// an ordinary input and only its size can force a new plan. The size is often a constant.
// Converters write into a tensor as CONCATENATION(head slice, update, tail slice), which becomes
// one SPLICE.
void make_positions_data(Graph& graph);

// Loop-invariant code motion for a WHILE's condition and body. A FULLY_CONNECTED of a sequence's
// current time step becomes one GEMM over the whole sequence. Appends the nodes that must run
// before the loop to `preamble`, and their results to the inputs of the loop and its graphs.
void hoist_invariants(Graph& caller, Node& loop, Graph& condition, Graph& body,
                      std::vector<Node>& preamble);

// ---- Passes for a resolved graph. They run for each plan.

// Runs them all, in a good order.
void optimize(Graph& graph, const Folding& folding = {}, const GraphLog& log = {});

// Turns each chain of nodes that only change the shape into one RESHAPE of the chain's input, or
// removes it if the shape ends up the same.
void simplify_reshapes(Graph& graph);

// Merges transposes, and moves them through element-wise operations, pads, slices, concatenations,
// splits, reshapes and reductions to where they cancel or cost least. It leaves transposes of
// constants to be folded.
void move_transposes(Graph& graph);

// Folds a PAD with zeros into the padding of the convolution after it. (An infinite weight is then
// no longer multiplied by those zeros.)
void fold_padding(Graph& graph);

}  // namespace linnet
