// SPDX-License-Identifier: Apache-2.0

// What any NNAPI program does: build a model, compile it, bind an execution, read its results.
#pragma once

#include <span>

#include "generated_tests/harness/library.h"

namespace linnet::conformance {

// The byte that prefills output buffers and the guard bytes after them.
constexpr uint8_t kPoison = 0xCD;

// An ANeuralNetworksMemory on a memfd, which the harness can also read.
class SharedMemory {
 public:
  SharedMemory(const Library& nn, const Bytes& contents);

  const ANeuralNetworksMemory* get() const { return memory_.get(); }
  Bytes read() const;

 private:
  size_t size_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  Owned<ANeuralNetworksMemory> memory_{nullptr, nullptr};
};

struct CacheEntry {
  std::string directory;
  uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN] = {};
};

using Compilation = Owned<ANeuralNetworksCompilation>;

// A finished model for one device. `model` must outlive it.
class BuiltModel {
 public:
  BuiltModel(const Library& nn, const Device& device, const Model& model);

  // Whether the device claims every operation.
  bool is_supported() const;
  Compilation compile(const CacheEntry* cache = nullptr) const;

  const Library& nn;
  const Device& device;
  const Model& model;

 private:
  void build(const Graph& graph);
  void add_operand(ANeuralNetworksModel* target, int32_t index, const Operand& operand);

  std::vector<SharedMemory> memories_;
  std::vector<Owned<ANeuralNetworksModel>> graphs_;
};

// An execution of a graph whose outputs hold the expected shapes and values.
class Execution {
 public:
  Execution(const Library& nn, const Graph& graph, const Compilation& compilation);

  ANeuralNetworksExecution* get() const { return execution_.get(); }

  // Binds every input and output to a buffer. The last output's is `missing` bytes too short.
  Execution& bind_buffers(size_t missing = 0);
  // Checks the bound outputs, and poisons them for the next computation.
  void check_buffers();
  // Checks what the library reports as an output's shape, and with which result code.
  void check_shape(size_t output, int code = ANEURALNETWORKS_NO_ERROR) const;

 private:
  const Library& nn_;
  const Graph& graph_;
  std::vector<Bytes> outputs_;
  Owned<ANeuralNetworksExecution> execution_;
};

}  // namespace linnet::conformance
