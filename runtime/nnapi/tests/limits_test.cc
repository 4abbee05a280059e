// SPDX-License-Identifier: Apache-2.0

// The limits of docs/limits.md: a model at a limit works, and one past it is refused with a message
// that names the limit.
#include "runtime/nnapi/tests/support.h"

namespace linnet::nnapi_test {
namespace {

template <typename Call>
void expect_refusal(int code, const char* words, Call call) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(call(), code);
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_NE(log.find(words), std::string::npos) << log;
}

void expect_bad_operand(Model& model, const Type& type, const char* words) {
  expect_refusal(ANEURALNETWORKS_BAD_DATA, words,
                 [&] { return ANeuralNetworksModel_addOperand(model, type); });
}

// Each level calls the one below it from both branches of an IF.
Model nested(int levels) {
  Model model;
  const uint32_t condition = model.operand({ANEURALNETWORKS_TENSOR_BOOL8, {1}});
  const uint32_t x = model.tensor();
  const uint32_t y = model.tensor();
  if (levels == 1) {
    model.operation(ANEURALNETWORKS_NEG, {x}, {y});
  } else {
    const uint32_t branch = model.reference(nested(levels - 1));
    model.operation(ANEURALNETWORKS_IF, {condition, branch, branch, condition, x}, {y});
  }
  model.finish({condition, x}, {y});
  return model;
}

TEST(Limits, Rank) {
  Model model;
  model.tensor(Indices(10, 1));
  expect_bad_operand(model, floats(Indices(11, 1)), "rank 11 is above the limit of 10");
}

TEST(Limits, TensorSize) {
  Model model;
  model.operand({ANEURALNETWORKS_TENSOR_BOOL8, {INT32_MAX}});
  model.tensor({(1 << 30) - 1});
  expect_bad_operand(model, {ANEURALNETWORKS_TENSOR_BOOL8, {1 << 16, 1 << 15}},
                     "more than 2147483647 elements");
  expect_bad_operand(model, floats({1 << 30}), "above the limit of 4294967295 bytes");
  // The product of these is 0 in 64 bits.
  expect_bad_operand(model, floats(Indices(4, 1 << 16)), "more than 2147483647 elements");
}

TEST(Limits, Operations) {
  Model model;
  const uint32_t x = model.tensor();
  const uint32_t y = model.tensor();
  const auto add = [&] {
    return ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_NEG, 1, &x, 1, &y);
  };
  for (int i = 0; i < 250'000; ++i) ASSERT_EQ(add(), ANEURALNETWORKS_NO_ERROR);
  expect_refusal(ANEURALNETWORKS_BAD_DATA, "more than 250000 operations", add);
}

TEST(Limits, Tensors) {
  Model model;
  const Type scalar(ANEURALNETWORKS_INT32);
  int failures = 0;
  for (int i = 0; i < 2'000'000; ++i) failures += ANeuralNetworksModel_addOperand(model, scalar);
  EXPECT_EQ(failures, 0);
  expect_bad_operand(model, scalar, "more than 2000000 tensors");
}

TEST(Limits, Nesting) {
  const Model deepest = nested(64);
  Model model;
  const auto index = static_cast<int32_t>(model.operand({ANEURALNETWORKS_MODEL}));
  expect_refusal(ANEURALNETWORKS_BAD_DATA, "nest deeper than 64", [&] {
    return ANeuralNetworksModel_setOperandValueFromModel(model, index, deepest);
  });
}

TEST(Limits, ASubgraphCountsAtEachCall) {
  compile(nested(17));
  const Compilation compilation = unfinished_compilation(nested(18));
  expect_refusal(ANEURALNETWORKS_BAD_DATA, "counted at each call: the model has more than 250000",
                 [&] { return ANeuralNetworksCompilation_finish(compilation); });
}

}  // namespace
}  // namespace linnet::nnapi_test
