// SPDX-License-Identifier: Apache-2.0

// The NNAPI library under test, reached through dlopen and its public functions alone.
#pragma once

#include <android/NeuralNetworks.h>

#include <memory>
#include <string>
#include <vector>

#include "generated_tests/harness/model.h"

namespace linnet::conformance {

std::string result_name(int code);

// A call returned something other than NO_ERROR.
struct CallFailure : Failure {
  CallFailure(const char* function, int code)
      : Failure(std::string(function) + " returned " + result_name(code)),
        function(function),
        code(code) {}
  std::string function;
  int code;
};

// The device does not claim a model, or the library is older than a function that a suite calls.
struct Unsupported {};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// One of the library's entry points. Calling it throws a CallFailure on an error, and Unsupported
// if the library lacks it. `raw` calls it unchecked.
template <typename Pointer>
struct Function {
  const char* name;
  Pointer raw;

  template <typename... Arguments>
  void operator()(Arguments... arguments) const {
    if (raw == nullptr) throw Unsupported();
    if (const int code = raw(arguments...)) throw CallFailure(name, code);
  }

  // Calls a function whose last parameter receives an object, which `free` will release.
  template <typename T, typename... Arguments>
  Owned<T> make(const Function<void (*)(T*)>& free, Arguments... arguments) const {
    T* object = nullptr;
    (*this)(arguments..., &object);
    return {object, free.raw};
  }
};

struct Device {
  std::string name;
  const ANeuralNetworksDevice* handle = nullptr;  // Null leaves the choice to the runtime.
};

// The library is never unloaded, since it may have threads running.
class Library {
  void* handle_;
  void* symbol(const char* name, bool required) const;

 public:
  explicit Library(const std::string& path);

  std::vector<Device> devices() const;
  bool has_accelerator() const;
  // Whether it is of a feature level below 8, and so may not know a model's operations or types.
  bool is_older() const;

#define LINNET_LOAD(name, required)                                              \
  Function<decltype(&ANeuralNetworks##name)> name {                              \
    "ANeuralNetworks" #name, reinterpret_cast<decltype(&ANeuralNetworks##name)>( \
                                 symbol("ANeuralNetworks" #name, required))      \
  }
#define LINNET_FUNCTION(name) LINNET_LOAD(name, true)
// Those that came after feature level 3.
#define LINNET_LATER_FUNCTION(name) LINNET_LOAD(name, false)
  LINNET_LATER_FUNCTION(_getRuntimeFeatureLevel);
  LINNET_FUNCTION(_getDeviceCount);
  LINNET_FUNCTION(_getDevice);
  LINNET_FUNCTION(Device_getName);
  LINNET_FUNCTION(Device_getType);
  LINNET_FUNCTION(Memory_createFromFd);
  LINNET_LATER_FUNCTION(Memory_createFromDesc);
  LINNET_LATER_FUNCTION(Memory_copy);
  LINNET_FUNCTION(Memory_free);
  LINNET_LATER_FUNCTION(MemoryDesc_create);
  LINNET_LATER_FUNCTION(MemoryDesc_addInputRole);
  LINNET_LATER_FUNCTION(MemoryDesc_addOutputRole);
  LINNET_LATER_FUNCTION(MemoryDesc_finish);
  LINNET_LATER_FUNCTION(MemoryDesc_free);
  LINNET_FUNCTION(Model_create);
  LINNET_FUNCTION(Model_addOperand);
  LINNET_FUNCTION(Model_setOperandSymmPerChannelQuantParams);
  LINNET_FUNCTION(Model_setOperandValue);
  LINNET_FUNCTION(Model_setOperandValueFromMemory);
  LINNET_LATER_FUNCTION(Model_setOperandValueFromModel);
  LINNET_FUNCTION(Model_addOperation);
  LINNET_FUNCTION(Model_identifyInputsAndOutputs);
  LINNET_FUNCTION(Model_relaxComputationFloat32toFloat16);
  LINNET_FUNCTION(Model_finish);
  LINNET_FUNCTION(Model_getSupportedOperationsForDevices);
  LINNET_FUNCTION(Model_free);
  LINNET_FUNCTION(Compilation_create);
  LINNET_FUNCTION(Compilation_createForDevices);
  LINNET_FUNCTION(Compilation_setCaching);
  LINNET_FUNCTION(Compilation_finish);
  LINNET_FUNCTION(Compilation_free);
  LINNET_FUNCTION(Execution_create);
  LINNET_FUNCTION(Execution_setInput);
  LINNET_FUNCTION(Execution_setInputFromMemory);
  LINNET_FUNCTION(Execution_setOutput);
  LINNET_FUNCTION(Execution_setOutputFromMemory);
  LINNET_LATER_FUNCTION(Execution_setReusable);
  LINNET_LATER_FUNCTION(Execution_setLoopTimeout);
  LINNET_FUNCTION(Execution_compute);
  LINNET_FUNCTION(Execution_startCompute);
  LINNET_LATER_FUNCTION(Execution_startComputeWithDependencies);
  LINNET_FUNCTION(Execution_burstCompute);
  LINNET_FUNCTION(Execution_getOutputOperandRank);
  LINNET_FUNCTION(Execution_getOutputOperandDimensions);
  LINNET_FUNCTION(Execution_free);
  LINNET_FUNCTION(Burst_create);
  LINNET_FUNCTION(Burst_free);
  LINNET_FUNCTION(Event_wait);
  LINNET_FUNCTION(Event_free);
#undef LINNET_LATER_FUNCTION
#undef LINNET_FUNCTION
#undef LINNET_LOAD
};

}  // namespace linnet::conformance
