// SPDX-License-Identifier: Apache-2.0

// Operations on lists of boxes, keys or random numbers, which gain little from SIMD. Their plain
// kernels are written for speed, and linnet-cpu shares them with the reference device.

#include "backends/cpu/lowerings.h"

namespace linnet::cpu {
namespace {

// Runs one node with the reference device's kernel. Its inputs are the node's, without repeats. Its
// outputs are the node's, and then their shapes if those depend on data.
class SharedKernelLayer final : public Layer {
 public:
  SharedKernelLayer(const Graph& graph, const Node& node) : alone_{.nodes = {node}} {
    name = to_string(node.op);
    checks_data = true;
    std::map<TensorId, TensorId> copies;
    replace_reads(alone_.nodes[0], [&](TensorId id) {
      const auto [copy, is_new] = copies.try_emplace(id);
      if (!is_new) return copy->second;
      inputs.push_back(id);
      copy->second = alone_.inputs.emplace_back(alone_.add(graph.tensors[id]));
      alone_.tensors.back().data = nullptr;
      return copy->second;
    });
    for (TensorId& id : alone_.nodes[0].outputs) {
      outputs.push_back(id);
      id = alone_.outputs.emplace_back(alone_.add(graph.tensors[id]));
    }
  }

  Result<std::unique_ptr<Runner>> make_runner() const override {
    auto runner = std::make_unique<KernelRunner>(*this);
    LINNET_TRY(runner->start());
    return runner;
  }
  Status check(const Memory& memory) const override {
    LINNET_ASSIGN(const auto runner, make_runner());
    return runner->run(memory);
  }
  void run(const Memory& /*memory*/, Range /*range*/) const override {}

 private:
  class KernelRunner final : public Runner {
   public:
    explicit KernelRunner(const SharedKernelLayer& layer)
        : layer_(layer), values_(layer.alone_.tensors.size()) {
      for (Value& value : values_) operands_.push_back(&value);
    }

    Status start() {
      const Settings settings{.threads = 1};
      LINNET_ASSIGN(executable_, reference_device().compile(layer_.alone_, {settings}));
      LINNET_ASSIGN(instance_, executable_->instantiate());
      return {};
    }

    Status run(const Memory& memory) override {
      const size_t inputs = layer_.inputs.size();
      const size_t results = values_.size() - inputs;
      for (size_t i = 0; i < values_.size(); ++i) {
        const Tensor& tensor = layer_.alone_.tensors[i];
        const TensorId id = i < inputs ? layer_.inputs[i] : layer_.outputs[i - inputs];
        values_[i] = {memory.at<std::byte>(id), tensor.bytes(), tensor.shape};
      }
      const std::span all(operands_);
      LINNET_TRY(instance_->run({all.first(inputs), all.subspan(inputs)}));
      for (size_t i = results; i < layer_.outputs.size(); ++i) {
        *memory.at<Shape>(layer_.outputs[i]) = values_[inputs + i - results].shape;
      }
      return {};
    }

   private:
    const SharedKernelLayer& layer_;
    std::vector<Value> values_;
    std::vector<Value*> operands_;
    std::unique_ptr<Executable> executable_;
    std::unique_ptr<Instance> instance_;
  };

  Graph alone_;
};

// These kernels take bytes in the caller's form, and write no more than a result's true shape.
void lower(Builder& builder, const Node& node) {
  const auto plain_form_of = [&](TensorId id, TensorId outer) {
    const Tensor& tensor = builder.tensor(id);
    if (outer != kNoTensor) return outer;
    return tensor.type == DType::kInt8 && !tensor.is_constant()
               ? builder.temporary(DType::kInt8, Shape(tensor.shape))
               : id;
  };
  auto layer = std::make_unique<SharedKernelLayer>(builder.graph(), node);
  for (TensorId& id : layer->inputs) {
    const TensorId stored = std::exchange(id, plain_form_of(id, builder.outer_input(id)));
    if (id != stored && id != builder.outer(stored)) builder.add_flip(stored, id, DType::kInt8);
  }
  for (TensorId& id : layer->outputs) id = plain_form_of(id, builder.outer(id));
  const std::vector<TensorId> results = layer->outputs;
  if (has_trait(node, kDataDependentShape)) {
    for (const TensorId id : node.outputs) layer->outputs.push_back(builder.shape_output(id));
  }
  builder.add(std::move(layer));
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorId id = node.outputs[i];
    if (results[i] == builder.outer(id)) {
      builder.set_outer_written(id);
    } else if (results[i] != id) {
      builder.add_flip(results[i], id, DType::kInt8);
    }
  }
}

// TFLite defines the int16 softmax by 16-bit tables, which float32 would miss by many LSBs.
bool gives_int16(const Graph& graph, const Node& node) {
  return graph.output_of(node).type == DType::kInt16;
}

bool is_on_int32(const Graph& graph, const Node& node) {
  return graph.input_of(node, 0).type == DType::kInt32;
}

bool has_channel_scales(const Graph& graph, const Node& node) {
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& y = graph.output_of(node);
  return x.quantization.is_per_channel() && !(x.is_constant() && y.type == DType::kFloat32);
}

// `legalize` then converts whole feature maps, which is far quicker than the kernel's conversions.
Status check_no_float16(const Graph& graph, const Node& node) {
  if (graph.input_of(node, 0).type != DType::kFloat16) return {};
  return unsupported("there is no tuned kernel for float16");
}

constexpr Lowering shared(Op op, bool (*applies)(const Graph&, const Node&) = nullptr) {
  return {op, check_any_type, lower, applies};
}

constexpr Lowering kLowerings[] = {
    shared(Op::kAxisAlignedBboxTransform),
    shared(Op::kBatchMatmul, is_on_int32),
    shared(Op::kBoxWithNmsLimit),
    shared(Op::kBroadcastArgs),
    shared(Op::kDequantize, has_channel_scales),
    shared(Op::kGenerateProposals),
    shared(Op::kHashtableLookup),
    shared(Op::kHeatmapMaxKeypoint),
    shared(Op::kLshProjection),
    shared(Op::kMatrixDiag),
    shared(Op::kMatrixSetDiag),
    shared(Op::kQuantized16BitLstm),
    shared(Op::kRandomMultinomial),
    shared(Op::kRandomNormal),
    shared(Op::kRandomUniform),
    shared(Op::kRank),
    {Op::kRoiAlign, check_no_float16, lower},
    {Op::kRoiPooling, check_no_float16, lower},
    shared(Op::kShape),
    shared(Op::kSoftmax, gives_int16),
    shared(Op::kUnique),
    shared(Op::kWhere),
};

}  // namespace

std::span<const Lowering> shared_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
