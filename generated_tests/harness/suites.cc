// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/suites.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "generated_tests/harness/client.h"
#include "generated_tests/harness/compare.h"
#include "generated_tests/harness/mutations.h"
#include "generated_tests/harness/thread_team.h"

namespace linnet::conformance {
namespace {

constexpr size_t kThreads = 10;
constexpr uint64_t kLoopTimeoutNanoseconds = 5'000'000;
// Android's name for the device that runs every model.
constexpr char kCompleteDevice[] = "nnapi-reference";

using Memory = Owned<ANeuralNetworksMemory>;

// Which models a suite applies to.

bool any(const Model&) { return true; }
bool valid(const Model& model) { return model.outcome == Outcome::Success; }
bool coupled(const Model& model) { return valid(model) && model.has_signed_twin; }

// A size of 0 reads as unknown, which fences and memory descriptors do not allow.
bool outputs_declared(const Model& model) {
  const Graph& graph = model.main();
  return valid(model) && std::none_of(graph.outputs.begin(), graph.outputs.end(),
                                      [&](uint32_t i) { return graph.operands[i].data->empty(); });
}

// A scalar has no shape to leave out.
bool shapes_can_be_dynamic(const Model& model) {
  return valid(model) && !model.main().output(0).dimensions.empty();
}

// Steps that the suites share.

void require_support(const BuiltModel& built) {
  if (!built.is_supported()) throw Unsupported();
}

Execution bound_execution(const BuiltModel& built, const Compilation& compilation) {
  Execution execution(built.nn, built.model.main(), compilation);
  execution.bind_buffers();
  return execution;
}

ThreadTeam& team() {
  static ThreadTeam threads(kThreads);
  return threads;
}

// Wraps kRun as a suite: builds the model, and calls kRun if the device supports it.
template <void (*kRun)(const Library&, const BuiltModel&)>
void if_supported(const Library& nn, const Device& device, const Model& model) {
  const BuiltModel built(nn, device, model);
  require_support(built);
  kRun(nn, built);
}

void nothing(const Library&, const BuiltModel&) {}

// The modes of execution.

using Mode = void (*)(const Library&, const BuiltModel&, const Compilation&);

template <Mode kMode>
void compiled(const Library& nn, const BuiltModel& built) {
  kMode(nn, built, built.compile());
}

void synchronous(const Library& nn, const BuiltModel& built, const Compilation& compilation) {
  Execution execution = bound_execution(built, compilation);
  nn.Execution_compute(execution.get());
  execution.check_buffers();
}

void asynchronous(const Library& nn, const BuiltModel& built, const Compilation& compilation) {
  Execution execution = bound_execution(built, compilation);
  nn.Event_wait(nn.Execution_startCompute.make(nn.Event_free, execution.get()).get());
  execution.check_buffers();
}

void burst(const Library& nn, const BuiltModel& built, const Compilation& compilation) {
  const auto burst = nn.Burst_create.make(nn.Burst_free, compilation.get());
  Execution executions[] = {bound_execution(built, compilation),
                            bound_execution(built, compilation)};
  for (Execution& execution : executions) {
    nn.Execution_burstCompute(execution.get(), burst.get());
    execution.check_buffers();
  }
}

void fenced(const Library& nn, const BuiltModel& built, const Compilation& compilation) {
  Execution first = bound_execution(built, compilation);
  Execution second = bound_execution(built, compilation);
  const auto& start = nn.Execution_startComputeWithDependencies;
  const auto first_done = start.make(nn.Event_free, first.get(), nullptr, 0u, 0u);
  const ANeuralNetworksEvent* dependency = first_done.get();
  const auto second_done = start.make(nn.Event_free, second.get(), &dependency, 1u, 0u);
  nn.Event_wait(second_done.get());
  second.check_buffers();
  nn.Event_wait(first_done.get());
  first.check_buffers();
}

void reusable(const Library& nn, const BuiltModel& built, const Compilation& compilation) {
  Execution execution = bound_execution(built, compilation);
  nn.Execution_setReusable(execution.get(), true);
  for (int round = 0; round < 2; ++round) {
    nn.Execution_compute(execution.get());
    execution.check_buffers();
  }
}

void device_memory(const Library& nn, const BuiltModel& built, const Compilation& compilation) {
  const Graph& graph = built.model.main();
  const auto allocate = [&](const auto& add_role, uint32_t index) {
    const auto description = nn.MemoryDesc_create.make(nn.MemoryDesc_free);
    add_role(description.get(), compilation.get(), index, 1.0f);
    nn.MemoryDesc_finish(description.get());
    return nn.Memory_createFromDesc.make(nn.Memory_free, description.get());
  };
  std::vector<Memory> inputs;
  std::vector<Memory> outputs;
  const Execution execution(nn, graph, compilation);
  for (int32_t i = 0; i < std::ssize(graph.inputs); ++i) {
    if (graph.input(i).role == Role::OmittedInput) {
      nn.Execution_setInput(execution.get(), i, nullptr, nullptr, 0u);
      continue;
    }
    const Memory& memory = inputs.emplace_back(allocate(nn.MemoryDesc_addInputRole, i));
    nn.Memory_copy(SharedMemory(nn, *graph.input(i).data).get(), memory.get());
    nn.Execution_setInputFromMemory(execution.get(), i, nullptr, memory.get(), 0u, 0u);
  }
  for (int32_t i = 0; i < std::ssize(graph.outputs); ++i) {
    const Memory& memory = outputs.emplace_back(allocate(nn.MemoryDesc_addOutputRole, i));
    nn.Execution_setOutputFromMemory(execution.get(), i, nullptr, memory.get(), 0u, 0u);
  }
  nn.Execution_compute(execution.get());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const SharedMemory visible(nn, Bytes(graph.output(i).data->size(), kPoison));
    nn.Memory_copy(outputs[i].get(), visible.get());
    execution.check_shape(i);
    compare_values(i, graph.output(i), visible.read());
  }
}

// The other suites.

void own_compilations(const Library&, const BuiltModel& built) {
  team().run([&] { synchronous(built.nn, built, built.compile()); });
}

void shared_compilation(const Library&, const BuiltModel& built) {
  const Compilation compilation = built.compile();
  team().run([&] { synchronous(built.nn, built, compilation); });
}

class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    if (!mkdtemp(path.data())) throw Failure("cannot create " + path + ": " + strerror(errno));
  }
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = std::filesystem::temp_directory_path() / "nn-conformance-XXXXXX";
};

// The devices share one directory and a model's token, as they do in an application.
void caching(const Library& nn, const BuiltModel& built) {
  static const TemporaryDirectory directory;
  CacheEntry entry{directory.path};
  std::memcpy(entry.token, &built.model.number, sizeof(built.model.number));
  synchronous(nn, built, built.compile(&entry));
  const Compilation cached = built.compile(&entry);
  std::vector<Mode> modes = {synchronous, asynchronous, burst, reusable};
  if (outputs_declared(built.model)) modes.insert(modes.end(), {fenced, device_memory});
  for (const Mode mode : modes) {
    try {
      mode(nn, built, cached);
    } catch (const Unsupported&) {
      // The library is older than that mode.
    }
  }
}

// Leaves the outputs' dimensions or rank undeclared. The library must report the true shapes, even
// when a buffer is too short.
void dynamic_shapes(const Library& nn, const Device& device, const Model& model) {
  Model undeclared = model;
  // Odd-numbered models also leave the outputs of their IF branches and WHILE bodies undeclared.
  for (Graph& graph :
       std::span(undeclared.graphs).last(model.number % 2 == 0 ? 1 : model.graphs.size())) {
    for (uint32_t index : graph.outputs) {
      Operand& output = graph.operands[index];
      const bool is_condition =
          &graph != &undeclared.main() && output.type == ANEURALNETWORKS_TENSOR_BOOL8;
      const bool rank_known = model.number % 3 != 0;
      if (!is_condition) output.dimensions.assign(rank_known ? output.dimensions.size() : 0, 0);
    }
  }
  const BuiltModel built(nn, device, undeclared);
  require_support(built);
  const Compilation compilation = built.compile();

  const Graph& graph = model.main();
  const size_t last = graph.outputs.size() - 1;
  if (graph.output(last).data->size() > 1) {
    Execution cramped(nn, graph, compilation);
    cramped.bind_buffers(/*missing=*/1);
    const int code = nn.Execution_compute.raw(cramped.get());
    if (code != ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE) {
      throw Failure("an output buffer one byte too short gave " + result_name(code));
    }
    cramped.check_shape(last, code);
  }
  Execution execution(nn, graph, compilation);
  execution.bind_buffers();
  nn.Execution_compute(execution.get());
  execution.check_buffers();
}

// NNAPI requires a device that takes a model in uint8 to take it in int8.
void quantization_coupling(const Library& nn, const BuiltModel& built) {
  const Model twin = signed_twin(built.model);
  const BuiltModel built_twin(nn, built.device, twin);
  if (!built_twin.is_supported()) throw Failure("the device takes this in uint8, but not in int8");
  synchronous(nn, built_twin, built_twin.compile());
}

// The result of the first call that fails, from building a model to computing it.
int first_error(const Library& nn, const Device& device, const Model& model) {
  try {
    const BuiltModel built(nn, device, model);
    const bool endless = model.outcome == Outcome::LoopTimeout;
    const Compilation compilation = built.compile();
    const Execution execution = bound_execution(built, compilation);
    if (endless) nn.Execution_setLoopTimeout(execution.get(), kLoopTimeoutNanoseconds);
    return nn.Execution_compute.raw(execution.get());
  } catch (const CallFailure& failure) {
    return failure.code;
  }
}

void require_refusal(int code, const char* flaw) {
  if (code == ANEURALNETWORKS_BAD_DATA || code == ANEURALNETWORKS_OP_FAILED ||
      code == ANEURALNETWORKS_UNEXPECTED_NULL) {
    return;
  }
  throw Failure(std::string("a model with ") + flaw + " was not refused: " + result_name(code));
}

// Runs a spec's own invalid model or endless loop, or else each mutation of a valid model.
void invalid(const Library& nn, const Device& device, const Model& model) {
  if (model.outcome == Outcome::Refusal) {
    return require_refusal(first_error(nn, device, model), "invalid operands");
  }
  require_support(BuiltModel(nn, device, model));
  if (model.outcome == Outcome::LoopTimeout) {
    const int code = first_error(nn, device, model);
    if (code != ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT &&
        code != ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT) {
      throw Failure("an endless loop gave " + result_name(code));
    }
    return;
  }
  for (const Mutation& mutation : mutations()) {
    Model damaged = model;
    if (!mutation.apply(damaged.main(), model.number)) continue;
    require_refusal(first_error(nn, device, damaged), mutation.name);
  }
}

constexpr Suite kSuites[] = {
    {"Sync", valid, if_supported<compiled<synchronous>>},
    {"Async", valid, if_supported<compiled<asynchronous>>},
    {"Burst", valid, if_supported<compiled<burst>>},
    {"Fenced", outputs_declared, if_supported<compiled<fenced>>},
    {"Reusable", valid, if_supported<compiled<reusable>>},
    {"ThreadsOwnCompilation", valid, if_supported<own_compilations>},
    {"ThreadsSharedCompilation", valid, if_supported<shared_compilation>},
    {"DeviceMemory", outputs_declared, if_supported<compiled<device_memory>>},
    {"Caching", valid, if_supported<caching>},
    {"DynamicShapes", shapes_can_be_dynamic, dynamic_shapes},
    {"QuantizationCoupling", coupled, if_supported<quantization_coupling>},
    {"Invalid", any, invalid, /*takes_chains=*/false},
};

}  // namespace

std::span<const Suite> suites() { return kSuites; }

bool run_suite(const Suite& suite, const Library& nn, const Device& device, const Model& model) {
  try {
    suite.run(nn, device, model);
    return true;
  } catch (const Unsupported&) {
    if (device.name == kCompleteDevice && !nn.is_older()) {
      throw Failure("the device does not support it");
    }
  } catch (const CallFailure& failure) {
    const bool unknown = failure.code == ANEURALNETWORKS_BAD_DATA &&
                         (failure.function == nn.Model_addOperand.name ||
                          failure.function == nn.Model_addOperation.name);
    if (!unknown || !nn.is_older()) throw;
  }
  return false;
}

bool claims(const Library& nn, const Device& device, const Model& model) {
  constexpr Suite kAsk{"", valid, if_supported<nothing>};
  return run_suite(kAsk, nn, device, model);
}

}  // namespace linnet::conformance
