// SPDX-License-Identifier: Apache-2.0

// Operand forms that TFLite's NNAPI delegate emits, though Android refuses them or fails at
// execution.
#include "runtime/nnapi/tests/support.h"

namespace linnet::nnapi_test {
namespace {

uint32_t integers(Model& m, const std::vector<int32_t>& values) {
  return m.constant({ANEURALNETWORKS_TENSOR_INT32, {static_cast<uint32_t>(values.size())}},
                    values.data(), sizeof(int32_t) * values.size());
}

// Two channels, with scales 1 and 0.5.
uint32_t per_channel(Model& m, const Indices& shape, uint32_t axis,
                     const std::vector<int8_t>& codes) {
  const uint32_t weights = m.constant({ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, shape},
                                      codes.data(), codes.size());
  const float scales[] = {1, 0.5};
  const ANeuralNetworksSymmPerChannelQuantParams params{axis, 2, scales};
  EXPECT_OK(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(m, weights, &params));
  return weights;
}

template <typename T>
void expect_result(const Model& m, const std::vector<T>& input, const std::vector<T>& expected) {
  for (const char* device : {"linnet-cpu", "nnapi-reference"}) {
    std::vector<T> output(expected.size());
    const Execution execution = new_execution(compile(m, device));
    EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 0, nullptr, input.data(),
                                                sizeof(T) * input.size()));
    EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, output.data(),
                                                 sizeof(T) * output.size()));
    EXPECT_OK(ANeuralNetworksExecution_compute(execution));
    EXPECT_EQ(output, expected) << device;
  }
}

// x[begin:end] of a [3, 2] tensor, with the first axis shrunk, after a RELU.
Model row_model(int32_t begin, int32_t end) {
  Model m;
  const uint32_t x = m.tensor({3, 2});
  const uint32_t positive = m.tensor({3, 2});
  const uint32_t y = m.tensor({2});
  m.operation(ANEURALNETWORKS_RELU, {x}, {positive});
  m.operation(ANEURALNETWORKS_STRIDED_SLICE,
              {positive, integers(m, {begin, 0}), integers(m, {end, 2}), integers(m, {1, 1}),
               m.int32(0), m.int32(0), m.int32(1)},
              {y});
  m.finish({x}, {y});
  return m;
}

TEST(ClientForms, TheLastRowIsARangeThatEndsAtZero) {
  expect_result<float>(row_model(-1, 0), {1, 2, 3, 4, 5, 6}, {5, 6});
}

TEST(ClientForms, AnOperationThatIsSureToFailIsNeitherClaimedNorCompiled) {
  const Model m = row_model(0, 3);
  const ANeuralNetworksDevice* device = find_device("linnet-cpu");
  bool claimed[2] = {};
  EXPECT_OK(ANeuralNetworksModel_getSupportedOperationsForDevices(m, &device, 1, claimed));
  EXPECT_TRUE(claimed[0]);
  EXPECT_FALSE(claimed[1]);
  EXPECT_EQ(ANeuralNetworksCompilation_finish(unfinished_compilation(m)), ANEURALNETWORKS_BAD_DATA);
}

TEST(ClientForms, FullyConnectedTakesPerChannelWeights) {
  Model m;
  const uint32_t x = m.operand({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED, {1, 2}, 1, 0});
  const uint32_t y = m.operand({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED, {1, 2}, 1, 0});
  m.operation(ANEURALNETWORKS_FULLY_CONNECTED,
              {x, per_channel(m, {2, 2}, 0, {1, 2, 4, -6}), integers(m, {5, 8}), m.int32(0)}, {y});
  m.finish({x}, {y});
  expect_result<int8_t>(m, {3, 10}, {3 + 20 + 5, (12 - 60 + 8) / 2});
}

TEST(ClientForms, FloatDepthwiseTakesPerChannelWeights) {
  Model m;
  const uint32_t x = m.tensor({1, 1, 1, 2});
  const uint32_t y = m.tensor({1, 1, 1, 2});
  const float bias[] = {1, 2};
  m.operation(
      ANEURALNETWORKS_DEPTHWISE_CONV_2D,
      {x, per_channel(m, {1, 1, 1, 2}, 3, {3, -4}), m.constant(floats({2}), bias, sizeof bias),
       m.int32(ANEURALNETWORKS_PADDING_VALID), m.int32(1), m.int32(1), m.int32(1), m.int32(0)},
      {y});
  m.finish({x}, {y});
  expect_result<float>(m, {255, 10}, {766, -18});
}

TEST(ClientForms, AConstantOfNoRankMayBeOneNumber) {
  Model m;
  const uint32_t x = m.tensor({2});
  const uint32_t y = m.tensor({2});
  const float ten = 10;
  m.add(x, m.constant(floats({}), &ten, sizeof ten), y);
  m.finish({x}, {y});
  expect_result<float>(m, {1, 2}, {11, 12});
}

}  // namespace
}  // namespace linnet::nnapi_test
