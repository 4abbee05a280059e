// SPDX-License-Identifier: Apache-2.0

// An input of the NNAPI fuzzer is a script: calls, each with 32-bit arguments. Missing arguments
// read as 0, which always selects the ordinary behaviour. A handle counts back from the newest of
// its kind, and -1 is NULL.
#pragma once

#include <cstring>
#include <utility>

#include "fuzz/host.h"

namespace linnet::fuzz {

// A list is its length and then its items. A "source" is: 0 for a plain buffer, 1 for a new memory
// or 2 + an existing memory; an offset; and a length, where 0 is the operand's own and -1 omits it.
enum class Verb : uint8_t {
  kSettings,  // As for choose_settings.
  kFree,      // kind handle
  kQueryDevice,
  kExtensions,
  kNewModel,
  kAddOperand,        // model code scale zero_point dimensions
  kSetValue,          // model operand source contents...
  kSetSubgraph,       // model operand model
  kSetChannelScales,  // model operand axis count scales...
  kAddOperation,      // model code inputs outputs
  kIdentify,          // model inputs outputs
  kRelax,
  kFinishModel,
  kAskSupport,      // model devices
  kNewCompilation,  // model devices
  kTuneCompilation,
  kFinishCompilation,
  kAskAlignment,
  kNewExecution,
  kSetInput,   // execution index source dimensions contents...
  kSetOutput,  // execution index source dimensions
  kTuneExecution,
  kCompute,
  kNewBurst,
  kBurstCompute,
  kStart,
  kStartAfter,  // execution timeout events
  kAskResults,
  kNewFence,
  kWait,
  kNewDescriptor,
  kAddRole,  // descriptor compilation is_output index
  kSetDimensions,
  kFinishDescriptor,
  kMemoryFromDescriptor,
  kMemoryFromFile,
  kMemoryFromHardwareBuffer,
  kCopyMemory,
  kCount,
};

struct Call {
  Verb verb;
  std::vector<int32_t> arguments = {};
};
using Script = std::vector<Call>;

// A call is stored as a header word, with the verb in byte 0 and the argument count in byte 1,
// followed by the arguments.
inline Script parse(std::span<const uint8_t> input) {
  std::vector<int32_t> words(input.size() / sizeof(int32_t));
  if (!words.empty()) std::memcpy(words.data(), input.data(), words.size() * sizeof(int32_t));
  Script script;
  for (auto word = words.begin(); word != words.end();) {
    const int32_t header = *word++;
    const auto end = word + std::min<ptrdiff_t>(header >> 8 & 0xFF, words.end() - word);
    script.push_back({static_cast<Verb>((header & 0xFF) % static_cast<int>(Verb::kCount)),
                      {std::exchange(word, end), end}});
  }
  return script;
}

inline Bytes store(const Script& script) {
  std::vector<int32_t> words;
  for (const Call& call : script) {
    const int32_t count = std::min<int32_t>(std::ssize(call.arguments), 0xFF);
    words.push_back(static_cast<int32_t>(call.verb) | count << 8);
    words.insert(words.end(), call.arguments.begin(), call.arguments.begin() + count);
  }
  const auto* bytes = reinterpret_cast<const uint8_t*>(words.data());
  return {bytes, bytes + words.size() * sizeof(int32_t)};
}

}  // namespace linnet::fuzz
