// SPDX-License-Identifier: Apache-2.0

// Shared storage: packed weights across compilations, and one buffer as both input and output.
#include <unistd.h>

#include <fstream>
#include <span>

#include "runtime/nnapi/tests/support.h"

namespace linnet::nnapi_test {
namespace {

int64_t resident_bytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

void compute(const Compilation& compilation, const std::vector<std::span<float>>& inputs,
             std::span<float> output) {
  const Execution execution = new_execution(compilation);
  for (int i = 0; const std::span<float> input : inputs) {
    EXPECT_OK(ANeuralNetworksExecution_setInput(execution, i++, nullptr, input.data(),
                                                input.size_bytes()));
  }
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, output.data(),
                                               output.size_bytes()));
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
}

// A FULLY_CONNECTED with square constant weights. The bias is the model's second input.
Model dense_model(uint32_t side, const std::vector<float>& weights) {
  Model model;
  const uint32_t x = model.tensor({1, side});
  const uint32_t bias = model.tensor({side});
  const uint32_t y = model.tensor({1, side});
  const uint32_t matrix =
      model.constant(floats({side, side}), weights.data(), weights.size() * sizeof(float));
  model.operation(ANEURALNETWORKS_FULLY_CONNECTED, {x, matrix, bias, model.int32(0)}, {y});
  model.finish({x, bias}, {y});
  return model;
}

TEST(Sharing, AnOutputMayReplaceAnInput) {
  const std::vector<float> reversal = {0, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0};
  for (const char* device : {"nnapi-reference", "linnet-cpu"}) {
    Floats x = kA;
    Floats addend = kB;
    const Compilation dense = compile(dense_model(4, reversal), device);
    compute(dense, {x, addend}, x);
    EXPECT_EQ(x, (Floats{14, 23, 32, 41})) << device;
    compute(dense, {x, addend}, addend);
    EXPECT_EQ(addend, (Floats{51, 52, 53, 54})) << device;
    compute(compile(add_model(), device), {x, x}, x);
    EXPECT_EQ(x, (Floats{28, 46, 64, 82})) << device;
  }
}

TEST(Sharing, ALoopsResultMayReplaceItsStartOrItsLimit) {
  const Compilation compilation = compile(counting_model());
  for (const int replaced : {0, 1}) {
    float operands[2][1] = {{0.5F}, {3}};
    compute(compilation, {operands[0], operands[1]}, operands[replaced]);
    EXPECT_EQ(operands[replaced][0], 3.5F);
  }
}

TEST(Sharing, CompilationsOfOneModelHoldOneCopyOfItsPackedWeights) {
  constexpr uint32_t kSide = 2048;
  const std::vector<float> weights(size_t{kSide} * kSide, 2);
  std::vector<float> ones(kSide, 1);
  Model model;
  const uint32_t x = model.tensor({1, kSide});
  const uint32_t y = model.tensor({1, kSide});
  const auto constant = [&](const Indices& shape, const std::vector<float>& values) {
    return model.constant(floats(shape), values.data(), values.size() * sizeof(float));
  };
  model.operation(ANEURALNETWORKS_FULLY_CONNECTED,
                  {x, constant({kSide, kSide}, weights), constant({kSide}, ones), model.int32(0)},
                  {y});
  model.finish({x}, {y});
  std::vector<Compilation> compilations;
  int64_t with_one = 0;
  for (int i = 0; i < 6; ++i) {
    std::vector<float> result(kSide);
    compute(compilations.emplace_back(compile(model, "linnet-cpu")), {ones}, result);
    EXPECT_EQ(result.back(), 2 * kSide + 1);
    if (i == 0) with_one = resident_bytes();
  }
  EXPECT_LT(resident_bytes() - with_one, std::ssize(weights) * int64_t{sizeof(float)});
}

}  // namespace
}  // namespace linnet::nnapi_test
