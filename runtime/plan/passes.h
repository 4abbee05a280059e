#pragma once

#include "runtime/plan/resolve.h"

// Rewrites of a graph that help every device. None changes a result by a single bit, but for the
// cases noted below. Each takes time in step with the graph's size, and keeps the order and number
// of the graph's inputs and outputs. They may leave dead nodes behind.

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

// Keeps one of the nodes that do the same thing to the same inputs.
void merge_duplicates(Graph& graph);

// Makes RELU, RELU1 and RELU6 the activation of the node before, unless they requantize. (A
// negative result that underflows then gives +0 instead of -0.)
void fuse_activations(Graph& graph);

// Lets a READ_VARIABLE use the value that the graph last read or assigned.
void forward_variables(Graph& graph);

// Where a slice, range or padding has bounds that the graph computes from data, parts the position
// from the size. Only the size can then be a key of a plan, and often it is a constant. The two
// slices and the concatenation by which converters write into a tensor become one SPLICE.
void make_positions_data(Graph& graph);

// Moves what no iteration changes out of a WHILE's condition and body. A FULLY_CONNECTED of a
// sequence's current step becomes one of the whole sequence. Appends the nodes that must run before
// the loop to `preamble`, and their results to the inputs of the loop and its graphs.
void hoist_invariants(Graph& caller, Node& loop, Graph& condition, Graph& body,
                      std::vector<Node>& preamble);

// ---- Passes for a resolved graph. They run for each plan.

// Runs them all, in a good order.
void optimize(Graph& graph, const Folding& folding = {}, const GraphLog& log = {});

// Turns whatever keeps all its input's elements in order into one reshape of the first such input,
// or into nothing if that has the right shape.
void simplify_reshapes(Graph& graph);

// Merges transposes, and moves them through element-wise operations, pads, slices, concatenations,
// splits, reshapes and reductions to where they cancel or cost least. It leaves transposes of
// constants to be folded.
void move_transposes(Graph& graph);

// Lets a convolution do the padding with zeros that comes before it. (An infinite weight then no
// longer meets those zeros.)
void fold_padding(Graph& graph);

}  // namespace linnet
