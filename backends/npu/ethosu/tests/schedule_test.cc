// SPDX-License-Identifier: Apache-2.0

// The optimizations across layers, checked in the compiled commands. It runs under nn-sim --strict.
#include "backends/npu/ethosu/tests/support.h"
#include "backends/npu/ethosu/trials.h"

namespace linnet::ethosu {
namespace {

using npu::TrialGraph;

// Calls visit(code, word) for the first word of each command.
template <typename Visit>
void for_each_command(std::vector<uint32_t>& words, Visit&& visit) {
  for (size_t i = 0; i < words.size(); ++i) {
    const auto code = static_cast<uint16_t>(words[i]);
    visit(code, words[i]);
    if ((code & kHasPayload) != 0) ++i;
  }
}

std::vector<uint32_t> words_of(const npu::Binary& binary) {
  const std::span words = binary.section<uint32_t>(kCommands);
  return {words.begin(), words.end()};
}

// The operations and transfers of a binary, each with the registers as they are then.
class Commands {
 public:
  explicit Commands(const npu::Binary& binary) {
    std::vector<uint32_t> words = words_of(binary);
    Command current;
    for_each_command(words, [&](uint16_t code, uint32_t word) {
      current.registers[Register{code}] = static_cast<int>(word >> 16);
      current.opcode = Opcode{code};
      if (code <= static_cast<int>(Opcode::kDmaStart)) commands_.push_back(current);
    });
  }

  struct Command {
    Opcode opcode = Opcode::kStop;
    std::map<Register, int> registers;

    int operator[](Register name) const { return registers.at(name); }
  };

  template <typename Predicate>
  int64_t count(Opcode opcode, Predicate holds) const {
    return std::ranges::count_if(
        commands_, [&](const Command& each) { return each.opcode == opcode && holds(each); });
  }
  int64_t count(Opcode opcode) const {
    return count(opcode, [](const Command&) { return true; });
  }

 private:
  std::vector<Command> commands_;
};

uint64_t scratch_of(const npu::Binary& binary) {
  return binary.section<uint64_t>(kScratchBytes)[0];
}

// One job's completion marker, and no tensor.
constexpr uint64_t kEmptyScratch = 64;

TEST(Cascades, TheKnownAnswerJobWrapsItsBuffersAndCopiesBothWays) {
  for (const uint32_t sram : {kSramBytes, 4 * kSramBytes}) {
    const npu::Binary binary = compile_graph(cascade_graph(sram), {sram});
    EXPECT_EQ(scratch_of(binary), kEmptyScratch);
    const Commands commands(binary);
    using enum Register;
    for (const auto& [top, whole] :
         {std::pair{kIfmHeight0M1, kIfmHeight1M1}, {kOfmHeight0M1, kOfmHeight1M1}}) {
      const auto wraps = [top = top, whole = whole](const auto& c) { return c[top] < c[whole]; };
      EXPECT_GT(commands.count(Opcode::kConvolution, wraps), 0);
    }
    for (const Register end : {kDmaSourceRegion, kDmaDestinationRegion}) {
      const auto is_port = [&](const auto& c) { return c[end] > kSramRegion; };
      EXPECT_GT(commands.count(Opcode::kDmaStart, is_port), 1);
    }
  }
}

// Its two inner tensors have 451 KB each.
Graph inverted_residual(DType type) {
  TrialGraph g(type);
  const TensorId x = g.input({1, 56, 56, 24});
  TensorId y = g.filter(Op::kConv2d, x, {144, 1, 1, 24}, Convolution{kSame}, true);
  y = g.filter(Op::kDepthwiseConv2d, y, {1, 3, 3, 144}, Convolution{kSame}, true);
  y = g.filter(Op::kConv2d, y, {24, 1, 1, 144}, Convolution{kSame}, true);
  return g.finish(g.apply(Op::kAdd, {x, y}, {}, 2));
}

TEST(Cascades, KeepLargeTensorsOutOfTheDram) {
  EXPECT_LT(scratch_of(compile_graph(inverted_residual(DType::kInt8))), 56U * 56 * 144);
  expect_exact(inverted_residual(DType::kInt8));
  expect_exact(inverted_residual(DType::kInt16));
}

// Gives the driver the commands of a cascade, with the parameter of one kind of them changed.
void submit_with(uint16_t changed, uint32_t parameter) {
  std::vector<uint32_t> words = words_of(compile_graph(cascade_graph(kSramBytes)));
  for_each_command(words, [&](uint16_t code, uint32_t& word) {
    if (code == changed) word = code | parameter << 16;
  });
  CommandStreamCreate create{.size = static_cast<uint32_t>(words.size() * sizeof(uint32_t)),
                             .data = reinterpret_cast<uintptr_t>(words.data())};
  static_cast<void>(drm::Node::find(kDriverName)->call(kIoctlCommandStreamCreate, &create, "load"));
}

TEST(Cascades, TheSimulatorRefusesThemWithoutTheirWaits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(submit_with(static_cast<uint16_t>(Opcode::kDmaWait), 2), "no DMA_WAIT");
  EXPECT_DEATH(submit_with(static_cast<uint16_t>(Opcode::kKernelWait), 2), "no KERNEL_WAIT");
}

// 295 KB of weights. Slices of 16 channels would read the input 16 times.
TEST(Slices, AreFewWhereEachRereadsALargeInput) {
  TrialGraph g(DType::kInt8);
  const auto layer = [&](TensorId x, int32_t outputs, int32_t inputs) {
    return g.filter(Op::kConv2d, x, {outputs, 1, 1, inputs}, Convolution{kSame});
  };
  const Graph graph =
      g.finish(layer(layer(layer(g.input({1, 20, 20, 8}), 576, 8), 512, 576), 8, 512));
  const auto is_shallow = [](const auto& c) {
    return c[Register::kIfmDepthM1] == 575 && c[Register::kOfmBlockDepthM1] < 31;
  };
  EXPECT_EQ(Commands(compile_graph(graph)).count(Opcode::kConvolution, is_shallow), 0);
  expect_exact(graph);
}

TEST(Tables, ASiluAndItsRequantizationJoinTheConvolution) {
  TrialGraph g(DType::kInt8);
  const TensorId x =
      g.filter(Op::kConv2d, g.input({1, 6, 6, 8}), {20, 3, 3, 8}, Convolution{kSame});
  const TensorId silu = g.apply(Op::kMul, {x, g.apply(Op::kLogistic, {x}, {}, 0.01F)}, {}, 0.3F);
  const Graph graph = g.finish(g.convert(silu, DType::kUInt8));
  const Commands commands(compile_graph(graph));
  EXPECT_EQ(commands.count(Opcode::kConvolution), 1);
  EXPECT_EQ(commands.count(Opcode::kPool) + commands.count(Opcode::kElementwise), 0);
  expect_exact(graph);
}

// The block of a YOLOv8: both halves of a tensor, and a third made from one of them.
TEST(Nesting, SlicesAndTheirConcatenationCopyNothing) {
  TrialGraph g(DType::kUInt8);
  const TensorId x =
      g.filter(Op::kConv2d, g.input({1, 9, 9, 8}), {32, 1, 1, 8}, Convolution{kSame});
  const auto half = [&](int32_t first) {
    return g.apply(Op::kSlice,
                   {x, g.integers({4}, {0, 0, 0, first}), g.integers({4}, {1, 9, 9, 16})});
  };
  const TensorId low = half(0);
  const TensorId high = half(16);
  const TensorId joined =
      g.apply(Op::kConcatenation, {low, high, g.apply(Op::kAdd, {high, low})}, Axis{3});
  const Graph graph = g.finish(g.filter(Op::kConv2d, joined, {8, 1, 1, 48}, Convolution{kSame}));
  const Commands commands(compile_graph(graph));
  EXPECT_EQ(commands.count(Opcode::kPool), 0);
  const auto reads_bricks = [](const auto& c) {
    return Layout(ifm_precision::kLayout.get(c[Register::kIfmPrecision])) == Layout::kBricks;
  };
  EXPECT_EQ(commands.count(Opcode::kConvolution, reads_bricks), 1);
  expect_exact(graph);
}

TEST(Nesting, APadFillsOnlyItsBorders) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.filter(Op::kConv2d, g.input({1, 9, 9, 8}), {4, 1, 1, 8}, Convolution{kSame});
  const Graph graph =
      g.finish(g.apply(Op::kPad, {x, g.integers({4, 2}, {0, 0, 1, 0, 0, 2, 0, 0})}));
  EXPECT_EQ(Commands(compile_graph(graph)).count(Opcode::kPool), 2);
  expect_exact(graph);
}

}  // namespace
}  // namespace linnet::ethosu
