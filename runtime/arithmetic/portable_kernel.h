// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "runtime/graph/graph.h"
#include "runtime/ops/op.h"

// Kernels that are fast as plain C++. The reference device and the tuned CPU both run these.

namespace linnet {

// The operands of a node that its shape rule has accepted, and whose outputs are not all empty.
struct PortableCall {
  static constexpr size_t kMostOperands = 6;
  struct Operand {
    const Tensor* tensor = nullptr;
    void* data = nullptr;

    DType type() const { return tensor->type; }
    const Shape& shape() const { return tensor->shape; }
    template <typename T>
    T* as() const {
      return static_cast<T*>(data);
    }
  };

  const Node& node;
  std::array<Operand, kMostOperands> operands = {};  // The inputs, then the outputs.

  const Operand& input(size_t index) const { return operands[index]; }
  const Operand& output(size_t index = 0) const { return operands[node.inputs.size() + index]; }
};

// These kernels allocate nothing. They may move 8-bit elements but never compute on them, since
// linnet-cpu stores int8 plus 128.
struct PortableKernel {
  Op op;
  // Computes the units of work in [first, last). No result depends on how they are divided among
  // calls.
  void (*run)(const PortableCall& call, int64_t first, int64_t last);
  // How many independent units of work the shapes give. Null for one.
  int64_t (*count_rows)(const PortableCall& call) = nullptr;
  // Refuses bad data, before `run`.
  Status (*check)(const PortableCall& call) = nullptr;

  int64_t rows(const PortableCall& call) const {
    return count_rows != nullptr ? count_rows(call) : 1;
  }
};

// Null if the operation has none.
const PortableKernel* find_portable_kernel(Op op);

// One file each.
std::span<const PortableKernel> list_kernels();
std::span<const PortableKernel> random_bit_kernels();
std::span<const PortableKernel> transform_kernels();
std::span<const PortableKernel> window_kernels();

}  // namespace linnet
