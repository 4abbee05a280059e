// SPDX-License-Identifier: Apache-2.0

// A harness that cannot fail proves nothing, so its judgements are tested too.

#include <android/NeuralNetworks.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <set>

#include "generated_tests/harness/compare.h"
#include "generated_tests/harness/suites.h"

namespace linnet::conformance {
namespace {

template <typename T>
Bytes bytes_of(const std::vector<T>& values) {
  Bytes bytes(values.size() * sizeof(T));
  std::memcpy(bytes.data(), values.data(), bytes.size());
  return bytes;
}

template <typename T>
std::string verdict(Operand operand, const std::vector<T>& expected, const std::vector<T>& actual) {
  operand.data = std::make_shared<Bytes>(bytes_of(expected));
  try {
    compare_values(1, operand, bytes_of(actual));
    return "";
  } catch (const Failure& failure) {
    return failure.what();
  }
}

TEST(Compare, NamesTheFirstElementBeyondTheTolerance) {
  const Operand codes{ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED, Role::Output, {2, 2}};
  Operand loose = codes;
  loose.atol = 1;
  EXPECT_EQ(verdict<int8_t>(loose, {0, 5, -1, 127}, {-1, 6, 0, 127}), "");
  EXPECT_EQ(verdict<int8_t>(loose, {0, 5, -1, 127}, {-1, 6, 1, -128}),
            "output 1, element [1, 0]: expected -1, actual 1 (2 of 4 are wrong)");
  EXPECT_NE(verdict<int8_t>(codes, {0, 5, -1, 127}, {0, 6, -1, 127}), "");
}

TEST(Compare, ReadsFloatsAndRejectsNotANumber) {
  Operand operand{ANEURALNETWORKS_TENSOR_FLOAT32, Role::Output, {1}};
  operand.rtol = 0.01;
  EXPECT_EQ(verdict<float>(operand, {-200}, {-201}), "");
  EXPECT_NE(verdict<float>(operand, {-200}, {NAN}), "");
  operand.type = ANEURALNETWORKS_TENSOR_FLOAT16;
  EXPECT_EQ(verdict<uint16_t>(operand, {0x3e00}, {0xc000}),
            "output 1, element [0]: expected 1.5, actual -2 (1 of 1 are wrong)");
}

TEST(Compare, JudgesSamplesByTheirFrequencies) {
  const Operand operand{.type = ANEURALNETWORKS_TENSOR_INT32,
                        .dimensions = {1, 4},
                        .check = Check::Frequencies,
                        .atol = 0.1,
                        .probabilities = {0.25, 0.75}};
  const std::vector<int32_t> unused(4);
  EXPECT_EQ(verdict(operand, unused, {1, 0, 1, 1}), "");
  EXPECT_NE(verdict(operand, unused, {0, 0, 1, 1}), "");
  EXPECT_NE(verdict(operand, unused, {1, 0, 1, 2}), "");
}

TEST(Compare, RequiresTheExactShape) {
  EXPECT_THROW(compare_shape(0, {.dimensions = {2, 3}}, {3, 2}), Failure);
}

const std::vector<Spec>& specs() {
  static const std::vector<Spec> loaded = load_specs(LINNET_CONFORMANCE_MODELS);
  return loaded;
}

TEST(Models, CoverEveryOperationUnderNamesOfTheirOwn) {
  std::set<std::string> names;
  std::set<int32_t> operations;
  for (const Spec& spec : specs()) {
    for (const Model& model : spec.models) {
      EXPECT_TRUE(names.insert(model.name).second) << model.name;
      if (model.outcome == Outcome::Success) operations.insert(model.main().operations.back().type);
    }
  }
  EXPECT_GE(names.size(), 10'000u);
  EXPECT_EQ(operations.size(), ANEURALNETWORKS_REVERSE + 1u);
}

TEST(Models, AMissingFileIsAFailure) { EXPECT_THROW(load_specs("/nonexistent"), Failure); }

// The suites that fail or do not support an ADD, when some of the library's functions are replaced.
struct Verdicts {
  std::set<std::string> failed;
  std::set<std::string> unsupported;

  explicit Verdicts(const Library& nn) {
    const Model& add = specs().front().models.front();
    for (const Suite& suite : suites()) {
      try {
        if (suite.applies(add) && !run_suite(suite, nn, {"default"}, add)) {
          unsupported.insert(suite.name);
        }
      } catch (const Failure&) {
        failed.insert(suite.name);
      }
    }
  }
};

TEST(Suites, FailALibraryThatComputesNothingInOneMode) {
  Library nn(LINNET_NNAPI_LIBRARY);
  nn.Execution_burstCompute.raw = [](ANeuralNetworksExecution*, ANeuralNetworksBurst*) {
    return 0;
  };
  EXPECT_EQ(Verdicts(nn).failed, (std::set<std::string>{"Burst", "Caching"}));
}

TEST(Suites, LeaveOutWhatALibraryOfFeatureLevel3Lacks) {
  Library nn(LINNET_NNAPI_LIBRARY);
  nn._getRuntimeFeatureLevel.raw = nullptr;
  nn.MemoryDesc_create.raw = nullptr;
  nn.Execution_setReusable.raw = nullptr;
  nn.Execution_startComputeWithDependencies.raw = nullptr;
  const Verdicts verdicts(nn);
  EXPECT_TRUE(verdicts.failed.empty());
  EXPECT_EQ(verdicts.unsupported, (std::set<std::string>{"DeviceMemory", "Fenced", "Reusable"}));
}

TEST(Suites, ExcuseAnUnknownOperationOnlyInAnOlderLibrary) {
  Library nn(LINNET_NNAPI_LIBRARY);
  nn.Model_addOperation.raw = [](auto...) -> int { return ANEURALNETWORKS_BAD_DATA; };
  EXPECT_TRUE(Verdicts(nn).failed.contains("Sync"));
  nn._getRuntimeFeatureLevel.raw = []() -> int64_t { return ANEURALNETWORKS_FEATURE_LEVEL_7; };
  EXPECT_TRUE(Verdicts(nn).failed.empty());
}

}  // namespace
}  // namespace linnet::conformance
