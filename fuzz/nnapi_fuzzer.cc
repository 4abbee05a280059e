// SPDX-License-Identifier: Apache-2.0

// Plays a script of NNAPI calls. It keeps the caller's side of the contract, and no more: buffers
// are as long as it says and outlive their use, and no handle is used once it is freed.
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <list>

#include "fuzz/nnapi_handles.h"
#include "fuzz/nnapi_script.h"

namespace linnet::fuzz {
namespace {

constexpr uint64_t kLoopTimeoutNs = 2'000'000;
constexpr size_t kLongestList = 80;

// Makes one script's calls, and frees whatever is left when it is destroyed. The order of the Verb
// enumeration decides which play_on_* function gets a call.
class Player {
 public:
  void play(const Call& call) {
    rest_ = call.arguments;
    if (call.verb < Verb::kNewModel) return play_on_runtime(call.verb);
    if (call.verb < Verb::kNewCompilation) return play_on_model(call.verb);
    if (call.verb < Verb::kNewExecution) return play_on_compilation(call.verb);
    if (call.verb < Verb::kNewFence) return play_on_execution(call.verb);
    if (call.verb < Verb::kNewDescriptor) return play_on_event(call.verb);
    play_on_memory(call.verb);
  }

 private:
  struct Source {
    int32_t kind;
    size_t offset;
    int32_t length;
  };
  // A buffer, or a part of a memory.
  struct Region {
    void* buffer = nullptr;
    Memories::Entry memory = {};
    size_t offset = 0;
    size_t length = 0;
  };

  int32_t next() {
    if (rest_.empty()) return 0;
    return std::exchange(rest_, rest_.subspan(1)).front();
  }
  float next_real() { return std::bit_cast<float>(next()); }
  std::vector<uint32_t> next_list() {
    std::vector<uint32_t> list(next() % kLongestList);
    for (uint32_t& item : list) item = next();
    return list;
  }
  Source next_source() { return {next(), static_cast<size_t>(next()), next()}; }
  Bytes contents(size_t size) const {
    return repeated({reinterpret_cast<const uint8_t*>(rest_.data()), rest_.size_bytes()}, size);
  }

  static ANeuralNetworksDevice* device(uint32_t index) {
    ANeuralNetworksDevice* found = nullptr;
    ANeuralNetworks_getDevice(index, &found);
    return found;
  }
  std::vector<const ANeuralNetworksDevice*> next_devices() {
    std::vector<const ANeuralNetworksDevice*> devices;
    for (const uint32_t index : next_list()) devices.push_back(device(index));
    return devices;
  }

  Memories::Entry memory_from_file(const Bytes& file, size_t size, int protection, size_t offset) {
    const int fd = memfd_create("fuzz", 0);
    require(write(fd, file.data(), file.size()) == std::ssize(file), "a memfd can be written");
    const auto memory = memories_.add([&](auto** made) {
      return ANeuralNetworksMemory_createFromFd(size, protection, fd, offset, made);
    });
    close(fd);
    return memory;
  }

  // Makes or finds the storage that a script's "source" describes. See nnapi_script.h.
  Region region_for(const Source& source, const OperandInfo& operand) {
    const size_t length =
        source.length == 0 ? operand.length() : source.length % OperandInfo::kLongest;
    if (source.kind != 0 && source.kind != 1) {
      const auto memory = memories_[std::max(source.kind, 1) - 2];
      const bool is_whole = memory->is_from_descriptor && source.length == 0;
      return {nullptr, memory, source.offset, is_whole ? 0 : length};
    }
    if (source.length == -1) return {};
    const size_t offset = source.offset % 8;
    Bytes& bytes = buffers_.emplace_back(offset + length);
    std::copy_n(contents(length).begin(), length, bytes.begin() + offset);
    if (source.kind == 0) return {bytes.data() + offset, {}, 0, length};
    return {nullptr, memory_from_file(bytes, bytes.size(), PROT_READ | PROT_WRITE, 0), offset,
            length};
  }

  void wait_for_all() {
    for (const auto& event : events_.all()) ANeuralNetworksEvent_wait(event);
  }

  void play_on_runtime(Verb verb) {
    if (verb == Verb::kSettings) {
      wait_for_all();  // Changing the environment is not thread-safe.
      choose_settings(next());
    } else if (verb == Verb::kFree) {
      free_handle(next());
    } else if (verb == Verb::kQueryDevice) {
      query(device(next()));
    } else {
      try_extensions(next());
    }
  }

  void free_handle(uint32_t kind) {
    uint32_t index = 0;
    const auto free_one = [&](auto&... pools) {
      ((index++ == kind % sizeof...(pools) ? pools.free(next()) : void()), ...);
    };
    free_one(models_, compilations_, executions_, bursts_, descriptors_, memories_, events_);
  }

  static void query(const ANeuralNetworksDevice* device) {
    const char* text = nullptr;
    int32_t type = 0;
    int64_t level = 0;
    bool is_supported = false;
    ANeuralNetworksDevice_getName(device, &text);
    ANeuralNetworksDevice_getVersion(device, &text);
    ANeuralNetworksDevice_getType(device, &type);
    ANeuralNetworksDevice_getFeatureLevel(device, &level);
    ANeuralNetworksDevice_getExtensionSupport(device, text, &is_supported);
    ANeuralNetworksDevice_wait(device);
  }

  void try_extensions(int32_t age) {
    int32_t type = 0;
    ANeuralNetworksModel_getExtensionOperandType(models_[age], "a.b", 0, &type);
    ANeuralNetworksModel_getExtensionOperationType(models_[age], "a.b", 0, &type);
    ANeuralNetworksModel_setOperandExtensionData(models_[age], next(), &type, sizeof type);
    ANeuralNetworksCompilation_addExtensionAttribute(compilations_[age], "a.b", 0, &type, 1);
    ANeuralNetworksExecution_addExtensionAttribute(executions_[age], "a.b", 0, &type, 1);
  }

  void set_value(const Models::Entry& model) {
    const int32_t index = next();
    const Region region = region_for(next_source(), operand_at(model->operands, index));
    if (!region.memory.get()) {
      ANeuralNetworksModel_setOperandValue(model, index, region.buffer, region.length);
    } else if (!region.memory->is_written) {
      region.memory->holds_constant = true;
      ANeuralNetworksModel_setOperandValueFromMemory(model, index, region.memory, region.offset,
                                                     region.length);
    }
  }

  void set_channel_scales(const Models::Entry& model) {
    const int32_t index = next();
    const std::vector<uint32_t> dimensions = operand_at(model->operands, index).dimensions;
    const uint32_t axis = next();
    uint32_t count = next();
    if (count == 0 && axis < dimensions.size()) count = dimensions[axis];
    count %= OperandInfo::kSpareLength;
    const Bytes scales = contents(count * sizeof(float));
    const ANeuralNetworksSymmPerChannelQuantParams given{
        axis, count, reinterpret_cast<const float*>(scales.data())};
    ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, index, &given);
  }

  void identify(const Models::Entry& model) {
    const std::vector<uint32_t> inputs = next_list();
    const std::vector<uint32_t> outputs = next_list();
    if (ANeuralNetworksModel_identifyInputsAndOutputs(model, inputs.size(), inputs.data(),
                                                      outputs.size(), outputs.data()) != 0) {
      return;
    }
    model->inputs = model->outputs = {};
    for (const uint32_t index : inputs) model->inputs.push_back(model->operands.at(index));
    for (const uint32_t index : outputs) model->outputs.push_back(model->operands.at(index));
  }

  void play_on_model(Verb verb) {
    const auto model = models_[next()];
    if (verb == Verb::kNewModel) {
      models_.add(ANeuralNetworksModel_create);
    } else if (verb == Verb::kAddOperand) {
      const OperandInfo operand{next(), next_real(), next(), next_list()};
      const ANeuralNetworksOperandType type = operand.type();
      if (ANeuralNetworksModel_addOperand(model, &type) == 0) model->operands.push_back(operand);
    } else if (verb == Verb::kSetValue) {
      set_value(model);
    } else if (verb == Verb::kSetSubgraph) {
      const int32_t index = next();
      ANeuralNetworksModel_setOperandValueFromModel(model, index, models_[next()]);
    } else if (verb == Verb::kSetChannelScales) {
      set_channel_scales(model);
    } else if (verb == Verb::kAddOperation) {
      const int32_t code = next();
      const std::vector<uint32_t> inputs = next_list();
      const std::vector<uint32_t> outputs = next_list();
      model->operations +=
          ANeuralNetworksModel_addOperation(model, code, inputs.size(), inputs.data(),
                                            outputs.size(), outputs.data()) == 0;
    } else if (verb == Verb::kIdentify) {
      identify(model);
    } else if (verb == Verb::kRelax) {
      ANeuralNetworksModel_relaxComputationFloat32toFloat16(model, next() == 0);
    } else if (verb == Verb::kFinishModel) {
      ANeuralNetworksModel_finish(model);
    } else {
      auto devices = next_devices();
      if (devices.empty()) devices = {device(0)};
      const auto answers = std::make_unique<bool[]>(model->operations);
      ANeuralNetworksModel_getSupportedOperationsForDevices(model, devices.data(), devices.size(),
                                                            answers.get());
    }
  }

  void play_on_compilation(Verb verb) {
    if (verb == Verb::kNewCompilation) {
      const auto model = models_[next()];
      const auto devices = next_devices();
      const auto create = [&](auto** made) {
        if (devices.empty()) return ANeuralNetworksCompilation_create(model, made);
        return ANeuralNetworksCompilation_createForDevices(model, devices.data(), devices.size(),
                                                           made);
      };
      compilations_.add(create, *model);
      return;
    }
    const auto compilation = compilations_[next()];
    const int32_t number = next();
    uint32_t answer = 0;
    if (verb == Verb::kTuneCompilation) {
      const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN] = {};
      ANeuralNetworksCompilation_setPreference(compilation, number);
      ANeuralNetworksCompilation_setPriority(compilation, next() + 0U + 100);
      ANeuralNetworksCompilation_setTimeout(compilation, next());
      ANeuralNetworksCompilation_setCaching(compilation, next() == 0 ? "" : "/dev/null", token);
    } else if (verb == Verb::kFinishCompilation) {
      ANeuralNetworksCompilation_finish(compilation);
    } else {
      ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(compilation, number, &answer);
      ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(compilation, number, &answer);
      ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(compilation, number, &answer);
      ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(compilation, number, &answer);
    }
  }

  void bind(const Executions::Entry& execution, bool is_output) {
    const int32_t index = next();
    const ModelInfo& model = execution->model;
    OperandInfo operand = operand_at(is_output ? model.outputs : model.inputs, index);
    const Source source = next_source();
    const std::vector<uint32_t> dimensions = next_list();
    if (!dimensions.empty()) operand.dimensions = dimensions;
    const ANeuralNetworksOperandType full_type = operand.type();
    const ANeuralNetworksOperandType* type = dimensions.empty() ? nullptr : &full_type;
    const auto [buffer, memory, offset, length] = region_for(source, operand);
    if (!memory.get()) {
      is_output ? ANeuralNetworksExecution_setOutput(execution, index, type, buffer, length)
                : ANeuralNetworksExecution_setInput(execution, index, type, buffer, length);
      return;
    }
    const auto [use, is_new] = execution->memories.emplace(memory, is_output);
    if ((!is_new && (is_output || use->second)) || (is_output && memory->holds_constant)) return;
    memory->is_written |= is_output;
    (is_output ? ANeuralNetworksExecution_setOutputFromMemory
               : ANeuralNetworksExecution_setInputFromMemory)(execution, index, type, memory,
                                                              offset, length);
  }

  void tune(ANeuralNetworksExecution* execution) {
    const uint32_t what = next();
    const int32_t value = next();
    if (what == 0) ANeuralNetworksExecution_setReusable(execution, value != 0);
    if (what == 1) ANeuralNetworksExecution_enableInputAndOutputPadding(execution, value == 0);
    if (what == 2) ANeuralNetworksExecution_setMeasureTiming(execution, value == 0);
    if (what == 3) ANeuralNetworksExecution_setTimeout(execution, value);
    if (what > 3) ANeuralNetworksExecution_setLoopTimeout(execution, value % kLoopTimeoutNs);
  }

  void start_after(ANeuralNetworksExecution* execution) {
    const uint64_t timeout = next();
    std::vector<const ANeuralNetworksEvent*> earlier;
    for (const uint32_t age : next_list()) earlier.push_back(events_[static_cast<int32_t>(age)]);
    events_.add([&](auto** made) {
      return ANeuralNetworksExecution_startComputeWithDependencies(execution, earlier.data(),
                                                                   earlier.size(), timeout, made);
    });
  }

  static void ask_results(ANeuralNetworksExecution* execution, int32_t index) {
    uint64_t duration = 0;
    ANeuralNetworksExecution_getDuration(execution, index, &duration);
    uint32_t rank = 0;
    ANeuralNetworksExecution_getOutputOperandRank(execution, index, &rank);
    std::vector<uint32_t> dimensions(rank);
    ANeuralNetworksExecution_getOutputOperandDimensions(execution, index, dimensions.data());
  }

  void play_on_execution(Verb verb) {
    const int32_t age = next();
    const auto compilation = compilations_[age];
    const auto execution = executions_[age];
    if (verb >= Verb::kCompute && !execution->memories.empty()) wait_for_all();
    if (verb == Verb::kNewExecution) {
      const auto create = [&](auto** made) {
        return ANeuralNetworksExecution_create(compilation, made);
      };
      ANeuralNetworksExecution_setLoopTimeout(executions_.add(create, {*compilation}),
                                              kLoopTimeoutNs);
    } else if (verb == Verb::kSetInput || verb == Verb::kSetOutput) {
      bind(execution, verb == Verb::kSetOutput);
    } else if (verb == Verb::kTuneExecution) {
      tune(execution);
    } else if (verb == Verb::kCompute) {
      ANeuralNetworksExecution_compute(execution);
    } else if (verb == Verb::kNewBurst) {
      bursts_.add([&](auto** made) { return ANeuralNetworksBurst_create(compilation, made); });
    } else if (verb == Verb::kBurstCompute) {
      ANeuralNetworksExecution_burstCompute(execution, bursts_[next()]);
    } else if (verb == Verb::kStart) {
      events_.add(
          [&](auto** made) { return ANeuralNetworksExecution_startCompute(execution, made); });
    } else if (verb == Verb::kStartAfter) {
      start_after(execution);
    } else {
      ask_results(execution, next());
    }
  }

  // A new fence is already signalled, has failed, or belongs to an earlier event. A fence that
  // never signals would hang the fuzzer.
  void play_on_event(Verb verb) {
    if (verb == Verb::kWait) return static_cast<void>(ANeuralNetworksEvent_wait(events_[next()]));
    const int32_t kind = next();
    int ends[2] = {-1, -1};
    if (kind == 0 || kind == 1) {
      require(pipe(ends) == 0 && write(ends[1], "", 1 - kind) >= 0, "a pipe can be made");
    } else {
      ANeuralNetworksEvent_getSyncFenceFd(events_[next()], &ends[0]);
    }
    events_.add(
        [&](auto** made) { return ANeuralNetworksEvent_createFromSyncFenceFd(ends[0], made); });
    for (const int end : ends) close(end);
  }

  void memory_from_hardware_buffer(uint32_t width) {
    const uint32_t format = (AHARDWAREBUFFER_FORMAT_BLOB + 0U + next()) % 64;
    const AHardwareBuffer_Desc wanted{width, format == AHARDWAREBUFFER_FORMAT_BLOB ? 1U : 2U, 1,
                                      format};
    AHardwareBuffer* buffer = nullptr;
    void* address = nullptr;
    AHardwareBuffer_allocate(&wanted, &buffer);
    if (AHardwareBuffer_lock(buffer, next(), -1, nullptr, &address) == 0) {
      std::memcpy(address, contents(width).data(), width);
    }
    AHardwareBuffer_unlock(buffer, nullptr);
    memories_.add(
        [&](auto** made) { return ANeuralNetworksMemory_createFromAHardwareBuffer(buffer, made); });
    AHardwareBuffer_release(buffer);
  }

  void play_on_memory(Verb verb) {
    const int32_t first = next();
    const auto descriptor = descriptors_[first];
    if (verb == Verb::kNewDescriptor) {
      descriptors_.add(ANeuralNetworksMemoryDesc_create);
    } else if (verb == Verb::kAddRole) {
      const auto compilation = compilations_[next()];
      const auto add = next() != 0 ? ANeuralNetworksMemoryDesc_addOutputRole
                                   : ANeuralNetworksMemoryDesc_addInputRole;
      const uint32_t index = next();
      add(descriptor, compilation, index, 1 - next_real());
    } else if (verb == Verb::kSetDimensions) {
      const std::vector<uint32_t> dimensions = next_list();
      ANeuralNetworksMemoryDesc_setDimensions(descriptor, dimensions.size(), dimensions.data());
    } else if (verb == Verb::kFinishDescriptor) {
      ANeuralNetworksMemoryDesc_finish(descriptor);
    } else if (verb == Verb::kMemoryFromDescriptor) {
      memories_.add(
          [&](auto** made) { return ANeuralNetworksMemory_createFromDesc(descriptor, made); },
          {.is_from_descriptor = true});
    } else if (verb == Verb::kMemoryFromFile) {
      const size_t offset = next();
      const int protection = next() ^ (PROT_READ | PROT_WRITE);
      memory_from_file(contents(OperandInfo::kSpareLength), first, protection, offset);
    } else if (verb == Verb::kMemoryFromHardwareBuffer) {
      memory_from_hardware_buffer(first);
    } else if (const auto target = memories_[next()]; !target->holds_constant) {
      wait_for_all();
      target->is_written = true;
      ANeuralNetworksMemory_copy(memories_[first], target);
    }
  }

  std::span<const int32_t> rest_;
  std::list<Bytes> buffers_;
  // Freeing an event waits for its execution. So this order frees the events before the buffers,
  // but after all other handles.
  Events events_;
  Executions executions_;
  Bursts bursts_;
  Descriptors descriptors_;
  Memories memories_;
  Compilations compilations_;
  Models models_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  choose_settings(0);
  require_few_descriptors();
  Player player;
  for (const Call& call : parse({data, size})) player.play(call);
  return 0;
}

}  // namespace linnet::fuzz
