// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/nnapi/memory.h"

namespace linnet::nnapi {

// Collects a model call by call. A refused call changes nothing. Immutable once finished.
class ModelBuilder {
 public:
  Status add_operand(const ANeuralNetworksOperandType& type);
  Status set_value(int32_t index, const void* buffer, size_t length);
  Status set_value(int32_t index, std::shared_ptr<const Memory> memory, size_t offset,
                   size_t length);
  Status set_value(int32_t index, std::shared_ptr<const ModelBuilder> model);
  Status set_channel_scales(int32_t index, const ANeuralNetworksSymmPerChannelQuantParams& given);
  Status add_operation(int32_t code, std::span<const uint32_t> inputs,
                       std::span<const uint32_t> outputs);
  Status identify(std::span<const uint32_t> inputs, std::span<const uint32_t> outputs);
  Status relax(bool allow);
  Status finish();

  Status check_open() const;
  Status check_finished() const;
  // Refuses an operand that cannot be changed or does not exist.
  Status check_operand(int64_t index) const;

  // These need a finished model. A port is one of the model's inputs or outputs.
  const std::shared_ptr<const Model>& model() const { return model_; }
  size_t operation_count() const { return operations_.size(); }
  std::span<const OperandType> ports(Side side) const {
    return side == Side::kInput ? input_types_ : output_types_;
  }
  Result<const OperandType*> port(Side side, int64_t index) const;

 private:
  enum class State { kOpen, kFinished, kInvalid };

  // Where an operand's value comes from: at most one of `omitted`, `bytes` and `model`. A small
  // constant has none of them, since it is copied into its tensor at once.
  struct Source {
    bool omitted = false;
    // Bytes that are read only when the model is finished, and the memory that holds them, if any.
    const void* bytes = nullptr;
    std::shared_ptr<const Memory> memory = {};
    std::shared_ptr<const ModelBuilder> model = {};
  };
  struct Operand {
    int32_t code;
    Source source = {};
  };
  struct Operation {
    Op op;
    std::vector<uint32_t> inputs;
    std::vector<uint32_t> outputs;
  };
  // Where each referenced model is in Model::graphs.
  using GraphIndices = std::map<const ModelBuilder*, int32_t>;

  OperandType type_of(uint32_t index) const;
  bool has_value(uint32_t index) const;
  Status check_constant(int32_t index, size_t length) const;
  void set_source(int32_t index, Source source, std::shared_ptr<const void> data = {});

  Status check_callees(const Operation& operation) const;
  Status check_callee_ports(uint32_t callee, Side side, std::span<const uint32_t> operands) const;
  Result<Node> decode(const Operation& operation, const GraphIndices& indices) const;
  Status check_complete() const;
  Status load_constants();
  // Appends this model's graph, and those of the models that it refers to.
  Status append_graphs(Model& model, GraphIndices& indices) const;
  Status build();

  State state_ = State::kOpen;
  // The tensors, inputs and outputs, with an operand's index as its id. It has no nodes.
  Graph graph_;
  std::vector<Operand> operands_;
  std::vector<Operation> operations_;
  bool relaxed_ = false;
  int depth_ = 1;

  std::shared_ptr<const Model> model_;
  std::vector<OperandType> input_types_;
  std::vector<OperandType> output_types_;
};

}  // namespace linnet::nnapi

struct ANeuralNetworksModel : linnet::nnapi::Handle<linnet::nnapi::ModelBuilder> {};
