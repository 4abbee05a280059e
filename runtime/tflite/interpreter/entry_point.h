// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/exec/session.h"
#include "runtime/tflite/interpreter/subgraph.h"

namespace linnet::tflite {

// A subgraph that the program can run. The session reads and writes its tensors in place, except
// for strings. The state of recurrent layers is both an input and an output of the graph, and
// intermediate tensors that the program wants are further outputs.
class EntryPoint {
 public:
  EntryPoint(Subgraph& subgraph, int index);

  Subgraph& subgraph() const { return subgraph_; }
  const SourceSubgraph& source() const { return subgraph_.source(); }
  int index() const { return index_; }
  // Allocated, and not resized since.
  bool is_ready() const { return is_ready_; }
  // Whether it was allocated for the present translation.
  bool is_current() const { return is_current_; }
  void outdate() { is_current_ = false; }

  Status resize(int id, std::span<const int> dims);
  Status use_callers_memory(int id, const TfLiteCustomAllocation& memory);
  bool has_states() const { return !states_.empty(); }

  // Whether an output has the memory of an input.
  bool updates_inputs() const;

  // Whether a tensor is an input or output of the graph.
  bool is_operand(int id) const {
    return static_cast<size_t>(id) < is_operand_.size() && is_operand_[id];
  }
  // Whether a tensor is an intermediate of the file that is not a graph output, and so has no
  // value.
  bool is_hidden(int id) const;
  // Makes a hidden tensor an output, from the next translation on.
  void keep(int id);
  std::span<const int> kept() const { return kept_; }

  Result<std::vector<Shape>> input_shapes();
  // An output whose shape is not static keeps its present one until a run.
  Status allocate(std::span<const Shape> output_shapes);
  Status run(Session& session, const RunOptions& options);
  // Brings back the outputs that delegates have left on their devices.
  Status ensure_outputs_readable();

  // Makes each run save a copy of its inputs, for `replay`.
  void save_inputs(bool saves) { saves_inputs_ = saves; }
  // Whether the tensors hold the results of a run.
  bool has_run() const { return has_run_; }
  // Repeats the last run, with its inputs if they were saved, and writes only the kept tensors.
  Status replay(Session& session);

 private:
  // How an output gets into its TfLiteTensor: not at all, written in place, or packed as strings.
  enum class Destination : uint8_t { kNowhere, kInPlace, kStrings };

  bool replaces_input(int id) const;
  void choose_destinations();
  Status read_inputs();
  Status read_strings_in();
  void copy_inputs();
  void offer_buffers(size_t first);
  Status publish(size_t first);
  Status publish_changed(size_t position);
  Status run_with_kernels(Session& session, const RunOptions& options);
  Status run_in_place(Session& session, const RunOptions& options);

  Subgraph& subgraph_;
  int index_;
  std::vector<int> states_;
  std::vector<int> kept_;
  std::vector<bool> is_operand_;
  // The graph's inputs and outputs, each with its tensor's number.
  std::vector<int> input_ids_;
  std::vector<Value> inputs_;
  std::vector<int> output_ids_;
  std::vector<Value> outputs_;
  std::vector<Destination> destinations_;
  // For each string input, its position among the inputs and its indices into the string pool.
  std::vector<std::pair<size_t, std::vector<int32_t>>> string_inputs_;
  std::vector<Buffer> saved_inputs_;
  bool saves_inputs_ = false;
  bool is_ready_ = false;
  bool is_current_ = false;
  bool has_run_ = false;
};

}  // namespace linnet::tflite
