#pragma once

#include <map>
#include <vector>

#include "runtime/abi/tensors.h"
#include "runtime/base/buffer.h"
#include "runtime/graph/graph.h"
#include "runtime/tflite/import/source.h"
#include "runtime/tflite/import/string_pool.h"

namespace linnet::tflite {

// A subgraph that the program can run: its TfLiteTensors, and the memory of its inputs and outputs.
// The session reads and writes that memory in place, except for strings.
class EntryPoint {
 public:
  EntryPoint(const SourceSubgraph& source, int index);

  const SourceSubgraph& source() const { return source_; }
  int index() const { return index_; }
  // Allocated, and not resized since.
  bool is_ready() const { return is_ready_; }

  // By the tensor's number in the subgraph.
  Result<TfLiteTensor*> tensor(int id);
  Status resize(int id, std::span<const int> dims);
  Status use_callers_memory(int id, const TfLiteCustomAllocation& memory);
  void invalidate() { is_ready_ = false; }

  Result<std::vector<Shape>> input_shapes();
  // An output whose shape is not static keeps its present one until a run.
  Status allocate(std::span<const Shape> output_shapes);

  // A run takes these, then `publish_outputs` shows its results in the tensors.
  std::span<const Value> input_values();
  std::span<Value> output_values();
  Status publish_outputs();
  // These go between the two, before and after the run.
  Status read_string_inputs(StringPool& pool);
  Status write_string_outputs(const StringPool& pool);

 private:
  struct Memory {
    std::shared_ptr<void> own;
    size_t own_bytes = 0;
    TfLiteCustomAllocation callers = {};
  };

  // Gives these tensors memory, if theirs is too small.
  Status place(std::span<const int> ids);

  const SourceSubgraph& source_;
  int index_;
  TensorArray tensors_;  // Each is described when first asked for.
  std::map<int, Memory> memories_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  // Per output; null where it is a constant, an input, strings, or an earlier output again.
  std::vector<Memory*> output_memories_;
  std::map<size_t, std::vector<int32_t>> string_inputs_;
  std::vector<size_t> string_outputs_;
  bool is_ready_ = false;
};

}  // namespace linnet::tflite
