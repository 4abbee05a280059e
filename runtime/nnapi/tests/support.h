// SPDX-License-Identifier: Apache-2.0

// Owning handles and small models, for tests that drive libneuralnetworks.so through its C API.
#pragma once

#include <android/NeuralNetworksExtensions.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(call, ANEURALNETWORKS_NO_ERROR)

namespace linnet::nnapi_test {

template <class T, void (*kFree)(T*)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() { reset(); }

  operator T*() const { return handle_; }
  void reset() { kFree(std::exchange(handle_, nullptr)); }
  T** out() {
    reset();
    return &handle_;
  }

 private:
  T* handle_ = nullptr;
};

using Burst = Owned<ANeuralNetworksBurst, ANeuralNetworksBurst_free>;
using Compilation = Owned<ANeuralNetworksCompilation, ANeuralNetworksCompilation_free>;
using Event = Owned<ANeuralNetworksEvent, ANeuralNetworksEvent_free>;
using Execution = Owned<ANeuralNetworksExecution, ANeuralNetworksExecution_free>;
using Memory = Owned<ANeuralNetworksMemory, ANeuralNetworksMemory_free>;
using MemoryDesc = Owned<ANeuralNetworksMemoryDesc, ANeuralNetworksMemoryDesc_free>;

using Indices = std::vector<uint32_t>;
using Floats = std::array<float, 4>;

inline constexpr size_t kBytes = sizeof(Floats);
inline constexpr Floats kA = {1, 2, 3, 4};
inline constexpr Floats kB = {10, 20, 30, 40};
inline constexpr Floats kSum = {11, 22, 33, 44};

// An operand type that owns its dimensions.
class Type {
 public:
  Type(int32_t code, Indices dimensions = {}, float scale = 0, int32_t zero_point = 0);
  Type(const Type&) = delete;
  operator const ANeuralNetworksOperandType*() const { return &type_; }

 private:
  Indices dimensions_;
  ANeuralNetworksOperandType type_;
};

inline Type floats(const Indices& dimensions) {
  return {ANEURALNETWORKS_TENSOR_FLOAT32, dimensions};
}

// Each method expects its calls to succeed.
class Model : public Owned<ANeuralNetworksModel, ANeuralNetworksModel_free> {
 public:
  Model();
  uint32_t operand(const Type& type);
  uint32_t tensor(const Indices& dimensions = {2, 2}) { return operand(floats(dimensions)); }
  uint32_t constant(const Type& type, const void* value, size_t length);
  uint32_t int32(int32_t value) { return constant({ANEURALNETWORKS_INT32}, &value, sizeof value); }
  uint32_t reference(const Model& other);
  void operation(int32_t code, const Indices& inputs, const Indices& outputs);
  void add(uint32_t a, uint32_t b, uint32_t sum);
  void identify(const Indices& inputs, const Indices& outputs);
  void finish(const Indices& inputs, const Indices& outputs);

 private:
  uint32_t operand_count_ = 0;
};

// A finished model with two inputs and their sum.
Model add_model(const Indices& input = {2, 2}, const Indices& output = {2, 2});
// A finished model that adds 1 to its first input, of shape [1], until it reaches its second.
Model counting_model();

ANeuralNetworksDevice* find_device(const std::string& name);
Compilation unfinished_compilation(const Model& model, const char* device = nullptr);
Compilation compile(const Model& model, const char* device = nullptr);

Execution new_execution(const Compilation& compilation);
// Binds kA and kB as the inputs, with `type` if given.
Execution with_inputs(const Compilation& compilation,
                      const ANeuralNetworksOperandType* type = nullptr);
// An execution that will write kSum to `sum`.
Execution add_execution(const Compilation& compilation, Floats& sum);
// An execution that will add kB to one memory, into another.
Execution memory_execution(const Compilation& compilation, const Memory& input,
                           const Memory& output, size_t input_length, size_t output_length);

// Sets an environment variable while it lives.
class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  Setting(const Setting&) = delete;
  ~Setting() { unsetenv(name_); }

 private:
  const char* name_;
};

// A memfd, mapped here and known to the library.
struct SharedMemory {
  explicit SharedMemory(size_t size = kBytes);
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();
  Floats& at(size_t offset = 0) const { return *reinterpret_cast<Floats*>(bytes + offset); }

  size_t size;
  int fd;
  char* bytes;
  Memory memory;
};

// An eventfd that stands in for a sync_file.
struct Gate {
  Gate();
  Gate(const Gate&) = delete;
  ~Gate();
  void open() const;

  int fd;
  Event event;
};

Event start_after(const Execution& execution,
                  const std::vector<const ANeuralNetworksEvent*>& dependencies);

MemoryDesc new_desc();
// Memory for input 0, output 0 or both.
enum class Roles { kInput, kOutput, kBoth };
MemoryDesc finished_desc(const Compilation& compilation, Roles roles);
Memory device_memory(const Compilation& compilation, Roles roles);

}  // namespace linnet::nnapi_test
