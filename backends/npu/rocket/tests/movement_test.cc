// SPDX-License-Identifier: Apache-2.0

// Concatenations, slices, padding, resizes and max pools, all of which must be exact.
#include "backends/npu/rocket/tests/support.h"

namespace linnet::rocket {
namespace {

TensorId channels_of(TrialGraph& g, TensorId x, int32_t first, int32_t count) {
  return g.apply(Op::kSlice,
                 {x, g.integers({4}, {0, 0, 0, first}), g.integers({4}, {-1, -1, -1, count})});
}

TensorId join(TrialGraph& g, const std::vector<TensorId>& parts, int32_t axis = 3) {
  for (const TensorId part : parts) {
    g.graph().tensors[part].quantization = g.graph().tensors[parts[0]].quantization;
  }
  return g.apply(Op::kConcatenation, parts, Axis{axis});
}

TEST(Addressing, SlicesAndConcatenationsOfWholeSurfacesTakeNoTask) {
  TrialGraph g(DType::kInt8);
  const TensorId x = convolve(g, g.input({1, 6, 7, 8}), 64);
  const TensorId first = channels_of(g, x, 0, 32);
  const TensorId second = channels_of(g, x, 32, 32);
  const TensorId joined = join(g, {first, second, silu(g, convolve(g, second, 32, 3))});
  const Graph graph = g.finish(convolve(g, joined, 8));
  EXPECT_EQ(task_count(graph), 3U);
  EXPECT_EQ(max_error_vs_layers(graph), 0);
}

TEST(Addressing, APartWhoseGroupWouldSpillIntoTheNextIsCopied) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.input({1, 6, 7, 8});
  const TensorId last = convolve(g, x, 16);
  const TensorId activated = silu(g, convolve(g, x, 16));
  const Graph graph = g.finish(join(g, {convolve(g, x, 16), activated, last}));
  EXPECT_EQ(task_count(graph), 5U);
  EXPECT_EQ(max_error_vs_layers(graph), 0);
}

// Any tensor may be an output as well, a part of several concatenations, or a part twice.
TEST(Addressing, AnyTangleOfViewsGivesWhatItsLayersGive) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    std::mt19937 random(seed);
    TrialGraph g(DType::kInt8, seed);
    const auto size = [&] {
      return static_cast<int32_t>(16 * (1 + random() % 4) - random() % 8 / 7 * 5);
    };
    std::vector<TensorId> tensors{g.input({1, 3, 5, size()})};
    const auto pick = [&] {
      return tensors[tensors.size() - 1 - random() % std::min<size_t>(4, tensors.size())];
    };
    while (tensors.size() < 10) {
      const TensorId x = pick();
      const int32_t channels = g.graph().tensors[x].shape.back();
      const auto first = static_cast<int32_t>(random() % divide_up(channels, 16) * 16);
      switch (random() % 6) {
        case 0:
          tensors.push_back(convolve(g, x, size()));
          break;
        case 1:
          tensors.push_back(g.filter(Op::kDepthwiseConv2d, x, {1, 1, 1, channels}, kPlain, true));
          break;
        case 2:
          tensors.push_back(g.apply(Op::kHardSwish, {x}));
          break;
        case 3:
          tensors.push_back(channels_of(g, x, first, std::min(size(), channels - first)));
          break;
        default:
          tensors.push_back(g.apply(Op::kConcatenation, {x, pick()}, Axis{3}));
      }
    }
    const Topology topology(g.graph());
    for (const TensorId id : std::span(tensors).subspan(1, tensors.size() - 2)) {
      if (topology.readers(id).empty() || random() % 5 == 0) g.graph().outputs.push_back(id);
    }
    EXPECT_EQ(max_error_vs_layers(g.finish(tensors.back())), 0) << seed;
  }
}

TEST(Copies, ReachRowsThatLieFarApartOrRunBackwards) {
  TrialGraph g(DType::kUInt8);
  const Graph joined = g.finish(join(g, {g.input({3, 9000, 2}), g.input({3, 11, 2})}, 1));
  EXPECT_EQ(max_error(joined), 0);
  TrialGraph h(DType::kInt8);
  const std::vector<TensorId> inputs{h.input({3, 4, 9, 30, 20}), h.integers({5}, {2, 0, 1, 2, 19}),
                                     h.integers({5}, {0, 3, 9, 30, 2}),
                                     h.integers({5}, {-1, 2, 3, 9, -2})};
  EXPECT_EQ(max_error(h.finish(h.apply(Op::kStridedSlice, inputs))), 0);
}

TEST(Padding, TakesAnyValueAndMoreThanOneTaskCanAdd) {
  for (const DType type : {DType::kUInt8, DType::kInt8}) {
    TrialGraph g(type);
    const TensorId x = g.input({2, 3, 4, 20});
    const TensorId value = g.constant({1});
    g.graph().tensors[value].quantization = g.graph().tensors[x].quantization;
    const TensorId amounts = g.integers({4, 2}, {1, 0, 17, 20, 0, 16, 3, 30});
    EXPECT_EQ(max_error(g.finish(g.apply(Op::kPadV2, {x, amounts, value}))), 0);
  }
}

Graph resize(const Shape& input, int32_t height, int32_t width, const Resize& attributes = {}) {
  TrialGraph g(DType::kInt8);
  return g.finish(g.apply(Op::kResizeNearestNeighbor,
                          {g.input(input), g.integers({2}, {height, width})}, attributes));
}

TEST(Resizes, TakeATaskForEachRepeatOfEachAxis) {
  const Graph doubling = resize({2, 20, 20, 40}, 40, 40, {.half_pixel_centers = true});
  EXPECT_EQ(task_count(doubling), 4U);
  EXPECT_EQ(max_error(doubling), 0);
  EXPECT_EQ(max_error(resize({1, 3, 2500, 2}, 9, 5000)), 0);
  EXPECT_EQ(refusal_of(resize({1, 4, 4, 1}, 6, 8)),
            "a resize must repeat all pixels alike, up to 16 times");
}

TEST(MaxPools, TakeTasksByTheLogarithmOfTheWindow) {
  const Window halving{Padding::kValid, {.stride = 2}, {.stride = 2}};
  // The padding, the maxima of rows and of columns, and the last copy.
  const std::pair<Pool, size_t> cases[] = {{{halving, 2, 2}, 0 + 1 + 1 + 1},
                                           {{kSame, 5, 5}, 2 + 3 + 3 + 1},
                                           {{kSame, 13, 13}, 2 + 4 + 4 + 1}};
  for (const auto& [pool, tasks] : cases) {
    const Graph graph = one_pool(Op::kMaxPool2d, {1, 20, 20, 40}, pool);
    EXPECT_EQ(task_count(graph), tasks);
    EXPECT_EQ(max_error(graph), 0);
  }
}

TEST(MaxPools, TakeAnyWindowAndStride) {
  std::mt19937 random(1);
  const auto up_to = [&](int32_t most) { return static_cast<int32_t>(1 + random() % most); };
  for (int iteration = 0; iteration < 80; ++iteration) {
    const int32_t most = iteration % 4 == 0 ? 31 : 6;
    const Window window{iteration % 2 == 0 ? Padding::kSame : Padding::kValid,
                        {.stride = up_to(7)},
                        {.stride = up_to(7)}};
    const Shape shape{up_to(2), 5 + up_to(12), 5 + up_to(12), up_to(50)};
    EXPECT_EQ(max_error(one_pool(Op::kMaxPool2d, shape, {window, up_to(most), up_to(most)})), 0)
        << iteration;
  }
  const Window halving{Padding::kValid, {.stride = 2}, {.stride = 2}};
  EXPECT_EQ(max_error(one_pool(Op::kMaxPool2d, {1, 6, 5000, 3}, {halving, 2, 2})), 0);
}

}  // namespace
}  // namespace linnet::rocket
