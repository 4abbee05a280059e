// LSTMs and FFTs against the reference.

#include "backends/cpu/device.h"
#include "backends/cpu/test_harness.h"
#include "runtime/ops/recurrent_attributes.h"
#include "runtime/plan/test_graph.h"

namespace linnet::cpu {
namespace {

TEST(CpuAudio, LstmWithIntegersIsExact) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    const bool quantized = graph.chance(50);
    const DType type = quantized ? DType::kInt8 : DType::kFloat32;
    const int batches = graph.between(1, 4);
    const int steps = graph.between(1, 5);
    const int depth = graph.between(1, 21);
    const int cells = graph.pick({1, 5, 16, 35});
    const Tensor state = graph.encoding(type, 0.01F);
    const Tensor weights = quantized ? Tensor{.type = type, .quantization = {0.004F}} : Tensor();
    const Tensor memory = quantized ? Tensor{.type = DType::kInt16,
                                             .quantization = {graph.pick({0x1p-11F, 0x1p-14F})}}
                                    : Tensor();
    const Recurrent attributes{.cell_clip = graph.pick({0.F, 0.7F}),
                               .time_major = graph.chance(50),
                               .hidden_scale = state.quantization.scale,
                               .hidden_zero_point = state.quantization.zero_point};
    std::vector<TensorId> inputs(kLstmInputCount, kNoTensor);
    inputs[kLstmX] = graph.input(graph.encoding(type, 0.01F), attributes.time_major
                                                                  ? Shape{steps, batches, depth}
                                                                  : Shape{batches, steps, depth});
    for (int gate = 0; gate < 4; ++gate) {
      inputs[kLstmInputWeights + gate] = graph.constant(graph.filled(weights, {cells, depth}));
      inputs[kLstmRecurrentWeights + gate] = graph.input(weights, {cells, cells});
      inputs[kLstmGateBiases + gate] =
          graph.constant(graph.filled({.type = quantized ? DType::kInt32 : type}, {cells}));
    }
    inputs[kLstmOutputState] = graph.input(state, {batches, cells});
    inputs[kLstmCellState] = graph.input(memory, {batches, cells});
    const TensorId y = graph.add_with_outputs(Op::kUnidirectionalSequenceLstm, inputs,
                                              {state, state, memory}, attributes);
    ASSERT_TRUE(graph.agrees({y, y + 1, y + 2}, 0));
  }
}

TEST(CpuAudio, RefusesLstmsThatItsKernelWouldMisread) {
  const auto refusal_of = [](const Shape& recurrent, DType memory) {
    TestGraph g;
    std::vector<TensorId> inputs(kLstmInputCount, kNoTensor);
    inputs[kLstmX] = g.input({1, 2, 3});
    for (int gate = 0; gate < 4; ++gate) {
      inputs[kLstmInputWeights + gate] = g.input({5, 3});
      inputs[kLstmRecurrentWeights + gate] = g.input(recurrent);
      inputs[kLstmGateBiases + gate] = g.input({5});
    }
    inputs[kLstmOutputState] = g.input({1, 5});
    inputs[kLstmCellState] = g.input({1, 5}, memory);
    g.apply_one(Op::kUnidirectionalSequenceLstm, inputs);
    return device().estimate(g, g.nodes[0]).status().message();
  };
  EXPECT_EQ(refusal_of({5, 5}, DType::kFloat32), "");
  EXPECT_EQ(refusal_of({5}, DType::kFloat32),
            "there is no tuned LSTM with diagonal recurrent weights");
  EXPECT_EQ(refusal_of({5, 5}, DType::kFloat16),
            "there is no tuned LSTM with a cell state of float16");
}

TEST(CpuAudio, Spectrogram) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomGraph graph(seed);
    const int length = 1 << graph.between(1, 9);
    const TensorId x = graph.input({}, {graph.between(1, 40), 1, graph.between(1, 2 * length)});
    const TensorId spectrum =
        graph.add(Op::kRfft2d, {x, graph.integers({1, length})}, {.type = DType::kComplex64});
    ASSERT_TRUE(graph.agrees({spectrum, graph.add(Op::kComplexAbs, {spectrum}, {})}));
  }
}

}  // namespace
}  // namespace linnet::cpu
