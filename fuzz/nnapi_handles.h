// SPDX-License-Identifier: Apache-2.0

// What the NNAPI fuzzer remembers of the objects that it has made.
#pragma once

#include <android/NeuralNetworksExtensions.h>

#include <algorithm>
#include <map>
#include <memory>

#include "fuzz/host.h"

namespace linnet::fuzz {

// The live handles of one kind, each with what the script needs to know of it.
template <typename Handle, void (*kFree)(Handle*), typename Info = int>
class Pool {
 public:
  struct Entry : std::shared_ptr<Info> {
    Handle* handle = nullptr;
    operator Handle*() const { return handle; }
  };

  Pool() = default;
  Pool(const Pool&) = delete;
  ~Pool() {
    for (const Entry& entry : entries_) kFree(entry.handle);
  }

  // Calls `create` with the address of a handle, and keeps the handle if the call succeeds.
  template <typename Create>
  Entry add(Create create, Info info = {}) {
    Entry entry{std::make_shared<Info>(std::move(info))};
    const bool succeeded = create(&entry.handle) == ANEURALNETWORKS_NO_ERROR;
    require(succeeded == (entry.handle != nullptr), "a handle is NULL exactly after a failure");
    if (succeeded) entries_.push_back(entry);
    return entry;
  }

  // Age 0 is the newest handle. A negative age, or an empty pool, gives NULL.
  Entry operator[](int32_t age) const {
    if (age < 0 || entries_.empty()) return {std::make_shared<Info>()};
    return entries_.rbegin()[age % std::ssize(entries_)];
  }

  void free(int32_t age) {
    Handle* handle = (*this)[age];
    kFree(handle);
    std::erase_if(entries_, [&](const Entry& entry) { return entry.handle == handle; });
  }

  const std::vector<Entry>& all() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

struct OperandInfo {
  int32_t code = 0;
  float scale = 0;
  int32_t zero_point = 0;
  std::vector<uint32_t> dimensions = {};

  ANeuralNetworksOperandType type() const {
    return {code, static_cast<uint32_t>(dimensions.size()), dimensions.data(), scale, zero_point};
  }

  // The operand's size in bytes, or kSpareLength if that is unknown or too large.
  size_t length() const {
    constexpr size_t kElementBytes[] = {4, 4, 4, 4, 4, 1, 1, 2, 2, 1, 2, 1, 2, 1, 1, 4};
    constexpr uint32_t kScalars = 1 << ANEURALNETWORKS_FLOAT32 | 1 << ANEURALNETWORKS_INT32 |
                                  1 << ANEURALNETWORKS_UINT32 | 1 << ANEURALNETWORKS_BOOL |
                                  1 << ANEURALNETWORKS_FLOAT16;
    const size_t known_code = code % std::size(kElementBytes);
    if (dimensions.empty() && (kScalars >> known_code & 1) == 0) return kSpareLength;
    size_t bytes = kElementBytes[known_code];
    for (const uint32_t size : dimensions) bytes = std::min(bytes * size, kLongest);
    return bytes == 0 || bytes == kLongest ? kSpareLength : bytes;
  }

  static constexpr size_t kSpareLength = 1 << 13;
  static constexpr size_t kLongest = 1 << 17;
};

inline OperandInfo operand_at(const std::vector<OperandInfo>& operands, int32_t index) {
  return static_cast<size_t>(index) < operands.size() ? operands[index] : OperandInfo();
}

struct ModelInfo {
  std::vector<OperandInfo> operands;
  std::vector<OperandInfo> inputs;
  std::vector<OperandInfo> outputs;
  size_t operations = 0;
};

// A program must not write what a model or an execution is reading, so the fuzzer does not.
struct MemoryInfo {
  bool is_from_descriptor = false;
  bool holds_constant = false;
  bool is_written = false;
};

struct ExecutionInfo {
  ModelInfo model;
  // The memories that are bound to the execution, each with whether it is an output.
  std::map<std::shared_ptr<MemoryInfo>, bool> memories = {};
};

using Models = Pool<ANeuralNetworksModel, ANeuralNetworksModel_free, ModelInfo>;
using Compilations = Pool<ANeuralNetworksCompilation, ANeuralNetworksCompilation_free, ModelInfo>;
using Executions = Pool<ANeuralNetworksExecution, ANeuralNetworksExecution_free, ExecutionInfo>;
using Bursts = Pool<ANeuralNetworksBurst, ANeuralNetworksBurst_free>;
using Descriptors = Pool<ANeuralNetworksMemoryDesc, ANeuralNetworksMemoryDesc_free>;
using Memories = Pool<ANeuralNetworksMemory, ANeuralNetworksMemory_free, MemoryInfo>;
using Events = Pool<ANeuralNetworksEvent, ANeuralNetworksEvent_free>;

}  // namespace linnet::fuzz
