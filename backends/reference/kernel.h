// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <vector>

#include "runtime/base/buffer.h"
#include "runtime/graph/elements.h"
#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet::reference {

// A tensor and its contents. It converts on load and store, so that one loop serves every type.
class View {
 public:
  View(const Tensor& tensor, void* data) : tensor_(&tensor), data_(data) {}

  const Tensor& tensor() const { return *tensor_; }
  DType type() const { return tensor_->type; }
  const Shape& shape() const { return tensor_->shape; }
  int64_t size() const { return shape().elements(); }
  bool is_quantized() const { return tensor_->is_quantized(); }
  float scale() const { return tensor_->quantization.scale; }
  int32_t zero_point() const { return tensor_->quantization.zero_point; }

  // See runtime/graph/elements.h. The usual types are handled inline.
  double real(int64_t index) const {
    return type() == DType::kFloat32 ? as<float>()[index] : load_real(*tensor_, data_, index);
  }
  int64_t integer(int64_t index) const {
    if (type() == DType::kInt16) return as<int16_t>()[index];
    return type() == DType::kInt32 ? as<int32_t>()[index] : load_integer(type(), data_, index);
  }
  void set_real(int64_t index, double value) const {
    if (type() != DType::kFloat32) return store_real(*tensor_, data_, index, value);
    as<float>()[index] = static_cast<float>(value);
  }
  void set_integer(int64_t index, int64_t value) const {
    if (type() == DType::kInt64) {
      as<int64_t>()[index] = value;
    } else if (type() == DType::kInt32) {
      as<int32_t>()[index] = static_cast<int32_t>(value);
    } else if (type() == DType::kInt16) {
      as<int16_t>()[index] = static_cast<int16_t>(value);
    } else {
      store_integer(type(), data_, index, value);
    }
  }

  template <typename T>
  T* as() const {
    return static_cast<T*>(data_);
  }
  std::byte* address_of(int64_t index) const {
    return as<std::byte>() + index * element_size(type());
  }

 private:
  const Tensor* tensor_;
  void* data_;
};

// Working memory that is kept from run to run, so that only the first run allocates.
class Scratch {
 public:
  std::byte* take(size_t bytes);
  void rewind() { next_ = 0; }

 private:
  std::vector<Buffer> blocks_;
  size_t next_ = 0;
};

// A kernel's arguments: one node that its shape rule has accepted, with its data. Inputs and
// outputs may be empty, but never all of the outputs, unless their shapes depend on data.
class Call {
 public:
  Call(const Graph& graph, const Node& node, std::span<Value> values, Scratch& scratch)
      : graph_(graph), node_(node), values_(values), scratch_(scratch) {}

  const Graph& graph() const { return graph_; }
  const Node& node() const { return node_; }
  Op op() const { return node_.op; }
  template <typename T>
  const T& get() const {
    return node_.get<T>();
  }
  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool has_input(size_t index) const { return node_.has_input(index); }
  View input(size_t index) const { return view(node_.inputs[index]); }
  View output(size_t index = 0) const { return view(node_.outputs[index]); }

  // Gives a data-dependent output its true shape, within the shape rule's upper bound. Its View
  // keeps showing the bound.
  void shrink_output(size_t index, const Shape& shape) {
    values_[node_.outputs[index]].shape = shape;
  }

  // Zeroed elements, valid until the kernel returns.
  template <typename T>
  std::span<T> scratch(int64_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    const auto size = static_cast<size_t>(std::min<int64_t>(count, INT64_MAX / 2 / sizeof(T)));
    std::byte* bytes = scratch_.take(size * sizeof(T));
    std::memset(bytes, 0, size * sizeof(T));
    return {reinterpret_cast<T*>(bytes), size};
  }
  // A whole tensor for inner loops: as real numbers, or as stored integers less the zero point.
  std::span<const float> reals(const View& view);
  std::span<const int32_t> centred_integers(const View& view);

 private:
  View view(TensorId id) const { return {graph_.tensors[id], values_[id].data}; }

  const Graph& graph_;
  const Node& node_;
  std::span<Value> values_;
  Scratch& scratch_;
};

struct Kernel {
  Op op;
  // Fails only on bad data, such as an index out of range.
  Status (*run)(Call& call);
};

// The families of kernels, named as those of the operation table.
std::span<const Kernel> convolution_kernels();
std::span<const Kernel> detection_kernels();
std::span<const Kernel> elementwise_kernels();
std::span<const Kernel> image_kernels();
std::span<const Kernel> indexing_kernels();
std::span<const Kernel> layout_kernels();
std::span<const Kernel> lookup_kernels();
std::span<const Kernel> normalization_kernels();
std::span<const Kernel> position_kernels();
std::span<const Kernel> recurrent_kernels();
std::span<const Kernel> reduction_kernels();
std::span<const Kernel> signal_kernels();

// Null for the operations that the runtime runs itself.
const Kernel* find_kernel(Op op);

}  // namespace linnet::reference
