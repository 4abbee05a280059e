// SPDX-License-Identifier: Apache-2.0

// Benchmarks that print how time and memory grow with a graph's size, and check that the heap and
// the open descriptors do not grow under load.

#include <malloc.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "runtime/nnapi/tests/support.h"

namespace linnet::nnapi_test {
namespace {

long status_kib(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key + ":") continue;
  long kib = 0;
  status >> kib;
  return kib;
}

long open_descriptors() {
  const std::filesystem::directory_iterator descriptors("/proc/self/fd");
  return std::distance(begin(descriptors), end(descriptors));
}

double processor_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

// Adds about `count` operations on x, of shape [2,2], and returns a tensor that equals x.
using Pattern = uint32_t (*)(Model& model, uint32_t x, int count);

uint32_t unary(Model& model, int32_t code, uint32_t x) {
  const uint32_t y = model.tensor();
  model.operation(code, {x}, {y});
  return y;
}

uint32_t chain(Model& model, uint32_t x, int count) {
  for (int i = 0; i < count; ++i) x = unary(model, ANEURALNETWORKS_NEG, x);
  return x;
}

uint32_t chain_of_layers(Model& model, uint32_t x, int count) {
  const Floats identity = {1, 0, 0, 1};
  const std::array<int32_t, 2> swap = {1, 0};
  const uint32_t order =
      model.constant({ANEURALNETWORKS_TENSOR_INT32, {2}}, swap.data(), sizeof swap);
  const uint32_t bias = model.constant(floats({2}), Floats{}.data(), kBytes / 2);
  for (int i = 0; i < count / 2; ++i) {
    const uint32_t weights = model.constant(floats({2, 2}), identity.data(), kBytes);
    const uint32_t y = model.tensor();
    model.operation(ANEURALNETWORKS_FULLY_CONNECTED, {x, weights, bias, model.int32(0)}, {y});
    model.operation(ANEURALNETWORKS_TRANSPOSE, {y, order}, {x = model.tensor()});
  }
  return x;
}

// Each TILE learns its shape from the data, and so starts a stage. Both rows of x have their
// maximum in column 1, so the multiples are all 1.
uint32_t chain_of_shapes(Model& model, uint32_t x, int count) {
  for (int i = 0; i < count / 2; ++i) {
    const uint32_t ones = model.operand({ANEURALNETWORKS_TENSOR_INT32, {2}});
    const uint32_t y = model.tensor();
    model.operation(ANEURALNETWORKS_ARGMAX, {x, model.int32(1)}, {ones});
    model.operation(ANEURALNETWORKS_TILE, {std::exchange(x, y), ones}, {y});
  }
  return x;
}

// Each IF counts as three operations: itself and its two branches.
uint32_t chain_of_branches(Model& model, uint32_t x, int count) {
  Model branch;
  const uint32_t argument = branch.tensor();
  branch.finish({argument}, {unary(branch, ANEURALNETWORKS_ABS, argument)});
  const uint32_t callee = model.reference(branch);
  const bool yes = true;
  const uint32_t condition = model.constant({ANEURALNETWORKS_TENSOR_BOOL8, {1}}, &yes, 1);
  for (int i = 0; i < count / 3; ++i) {
    const uint32_t y = model.tensor();
    model.operation(ANEURALNETWORKS_IF, {condition, callee, callee, std::exchange(x, y)}, {y});
  }
  return x;
}

// The largest of x - 0, x - 1, x - 2 and so on, all of which are alive at once.
uint32_t fan(Model& model, uint32_t x, int count) {
  Indices branches;
  for (int i = 0; i < count; ++i) {
    const auto offset = static_cast<float>(-i);
    branches.push_back(model.tensor({1, 2, 2}));
    model.add(x, model.constant(floats({1, 1, 1}), &offset, sizeof offset), branches.back());
  }
  branches.push_back(model.int32(0));
  const uint32_t all = model.tensor({static_cast<uint32_t>(count), 2, 2});
  model.operation(ANEURALNETWORKS_CONCATENATION, branches, {all});
  const int32_t axis = 0;
  const bool keeps_axis = false;
  const uint32_t y = model.tensor();
  model.operation(ANEURALNETWORKS_REDUCE_MAX,
                  {all, model.constant({ANEURALNETWORKS_TENSOR_INT32, {1}}, &axis, sizeof axis),
                   model.constant({ANEURALNETWORKS_BOOL}, &keeps_axis, 1)},
                  {y});
  return y;
}

// A finished model that passes its first input through the pattern, and then adds its second.
Model sum_through(Pattern pattern, int count) {
  Model model;
  const uint32_t a = model.tensor();
  const uint32_t b = model.tensor();
  const uint32_t sum = model.tensor();
  model.add(pattern(model, a, count), b, sum);
  model.finish({a, b}, {sum});
  return model;
}

constexpr std::pair<const char*, Pattern> kPatterns[] = {{"chain", chain},
                                                         {"chain of layers", chain_of_layers},
                                                         {"chain of shapes", chain_of_shapes},
                                                         {"chain of branches", chain_of_branches},
                                                         {"fan", fan}};

TEST(Stress, Growth) {
  std::printf("%-22s%10s%20s%12s%10s\n", "graph", "operations", "to first result, ms", "again, ms",
              "peak, MB");
  for (const auto& [name, pattern] : kPatterns) {
    for (const int count : {1'000, 10'000, 100'000}) {
      malloc_trim(0);
      std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak.
      const long before = status_kib("VmRSS");
      const double start = processor_seconds();
      const Model model = sum_through(pattern, count);
      const Compilation compilation = compile(model);
      Floats sum{};
      EXPECT_OK(ANeuralNetworksExecution_compute(add_execution(compilation, sum)));
      const double first = processor_seconds();
      EXPECT_OK(ANeuralNetworksExecution_compute(add_execution(compilation, sum)));
      std::printf("%-22s%10d%20.1f%12.3f%10.1f\n", name, count, 1e3 * (first - start),
                  1e3 * (processor_seconds() - first),
                  static_cast<double>(status_kib("VmHWM") - before) / 1e3);
      std::fflush(stdout);
      EXPECT_EQ(sum, kSum);
    }
  }
}

int compute_in_mode(int mode, const Compilation& compilation, const Execution& execution) {
  Event event;
  Burst burst;
  switch (mode) {
    case 0:
      EXPECT_OK(ANeuralNetworksExecution_startCompute(execution, event.out()));
      return ANeuralNetworksEvent_wait(event);
    case 1: {
      const Gate gate;
      const Event done = start_after(execution, {gate.event});
      gate.open();
      return ANeuralNetworksEvent_wait(done);
    }
    case 2:
      EXPECT_OK(ANeuralNetworksBurst_create(compilation, burst.out()));
      return ANeuralNetworksExecution_burstCompute(execution, burst);
    default:
      return ANeuralNetworksExecution_compute(execution);
  }
}

TEST(Stress, Load) {
  constexpr int kThreads = 16;
  constexpr int kRounds = 10;
  constexpr int kExecutionsPerThread = 1'000'000 / kRounds / kThreads;
  constexpr int kModes = 5;
  std::vector<Model> models;
  std::vector<Compilation> shared;
  for (const auto& [name, pattern] : kPatterns) {
    shared.push_back(compile(models.emplace_back(sum_through(pattern, 20))));
  }
  const auto work = [&] {
    for (int i = 0; i < kExecutionsPerThread; ++i) {
      const size_t index = i % models.size();
      const Compilation own = i % 101 == 0 ? compile(models[index]) : Compilation();
      const Compilation& compilation = own != nullptr ? own : shared[index];
      Floats sum{};
      ASSERT_EQ(compute_in_mode(i % kModes, compilation, add_execution(compilation, sum)), 0);
      ASSERT_EQ(sum, kSum);
    }
  };
  const long descriptors = open_descriptors();
  size_t first_heap = 0;
  for (int round = 1; round <= kRounds; ++round) {
    {
      std::vector<std::jthread> threads;
      for (int i = 0; i < kThreads; ++i) threads.emplace_back(work);
    }
    const size_t heap = mallinfo2().uordblks;
    if (round == 1) first_heap = heap;
    std::printf("%7d executions: heap %zu kB, resident %ld kB, %ld descriptors\n",
                round * kThreads * kExecutionsPerThread, heap / 1024, status_kib("VmRSS"),
                open_descriptors());
    // A leak of the smallest block on each execution would be 3 MB a round.
    EXPECT_LT(heap, first_heap + (2 << 20));
    EXPECT_EQ(open_descriptors(), descriptors);
  }
}

}  // namespace
}  // namespace linnet::nnapi_test
