// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/built_in_models.h"

#include <cmath>
#include <numeric>
#include <random>

#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

// A check means little if the activations die out or saturate. So each filter sums to about zero,
// which cancels its input's mean, and is scaled so that its output has a chosen deviation.

namespace linnet::bench {
namespace {

constexpr float kDeviation = 2;
// The standard deviation of a ReLU's output, for a standard normal input.
constexpr float kRectifiedShare = 0.58F;
constexpr int kWeightLimit = 100;

// An activation tensor, with the expected standard deviation of its real values.
struct Feature {
  TensorId id;
  int32_t channels;
  float deviation;
};

// A symmetric int8 quantization whose range is four standard deviations on either side.
Quantization centred(float deviation) { return {.scale = deviation / 32}; }

class Builder {
 public:
  Graph mobilenet() && {
    struct Stage {
      int32_t expansion, channels, blocks, stride;
    };
    // Table 2 of Sandler et al., 2018.
    constexpr Stage kStages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                                 {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
    Feature x = picture(224);
    x = convolve("stem", Op::kConv2d, x, 32, 3, 2, Activation::kRelu6);
    int blocks = 0;
    for (const Stage& stage : kStages) {
      for (int i = 0; i < stage.blocks; ++i) {
        x = bottleneck(cat("block_", blocks++), x, stage.expansion, stage.channels,
                       i == 0 ? stage.stride : 1);
      }
    }
    x = convolve("head", Op::kConv2d, x, 1280, 1, 1, Activation::kRelu6);
    x.id = add_alike("pool", Op::kAveragePool2d, {x.id},
                     Pool{.window = {Padding::kValid}, .height = 7, .width = 7});
    x.deviation /= 7;
    x = convolve("classifier", Op::kConv2d, x, 1000, 1, 1, Activation::kNone);
    const int32_t flat[] = {1, 1000};
    const TensorId shape = graph_.add(int32_vector(flat));
    graph_.outputs = {add("logits", Op::kReshape, {x.id, shape}, centred(x.deviation), {})};
    return std::move(graph_);
  }

  Graph detector() && {
    const Feature fine =
        split_block("fine", silu("down_4", silu("down_2", picture(192), 16, 3, 2), 32, 3, 2));
    const Feature coarse = split_block("coarse", silu("down_8", fine, 64, 3, 2));
    // Max pooling raises the mean well above that of `coarse`, so allow for a larger deviation.
    Feature pooled{kNoTensor, coarse.channels, 2 * coarse.deviation};
    pooled.id = add_alike("pool", Op::kMaxPool2d, {coarse.id}, Pool{{Padding::kSame}, 5, 5});
    Feature doubled = silu("context", join("pools", {coarse, pooled}), 32, 1);
    const int32_t size[] = {48, 48};
    doubled.id = add_alike("up", Op::kResizeNearestNeighbor,
                           {doubled.id, graph_.add(int32_vector(size))}, Resize{});
    const Feature neck = silu("neck", join("levels", {doubled, fine}), 48, 3);
    graph_.outputs = {convolve("boxes", Op::kConv2d, neck, 21, 1, 1, Activation::kNone).id};
    return std::move(graph_);
  }

 private:
  Feature picture(int32_t side) {
    graph_.inputs = {graph_.add({.type = DType::kInt8,
                                 .shape = {1, side, side, 3},
                                 .quantization = {.scale = 1.0F / 128},
                                 .name = "picture"})};
    return {graph_.inputs[0], 3, 1 / std::sqrt(3.0F)};
  }

  // A convolution and a SiLU. Every result has the same quantization, so they can be concatenated.
  Feature silu(const std::string& name, Feature x, int32_t channels, int32_t size,
               int32_t stride = 1) {
    const TensorId y = convolve(name, Op::kConv2d, x, channels, size, stride, Activation::kNone).id;
    const TensorId gate = add(name + "/gate", Op::kLogistic, {y}, {1.0F / 256, -128}, {});
    return {add(name + "/silu", Op::kMul, {y, gate}, {1.0F / 32, -119}, {}), channels,
            kDeviation * kRectifiedShare};
  }

  Feature join(const std::string& name, std::initializer_list<Feature> parts) {
    Feature whole{kNoTensor, 0, 0};
    std::vector<TensorId> inputs;
    for (const Feature& part : parts) {
      inputs.push_back(part.id);
      whole.channels += part.channels;
      whole.deviation = std::max(whole.deviation, part.deviation);
    }
    whole.id = add_alike(name, Op::kConcatenation, std::move(inputs), Axis{3});
    return whole;
  }

  // Half of the channels go through a residual layer, whose result is concatenated with both
  // halves.
  Feature split_block(const std::string& name, Feature x) {
    const auto half = [&](int32_t index) {
      const int32_t first[] = {0, 0, 0, index * x.channels / 2};
      const int32_t sizes[] = {-1, -1, -1, x.channels / 2};
      return Feature{
          add_alike(cat(name, "/half_", index), Op::kSlice,
                    {x.id, graph_.add(int32_vector(first)), graph_.add(int32_vector(sizes))}, {}),
          x.channels / 2, x.deviation};
    };
    const Feature low = half(0);
    const Feature high = half(1);
    Feature sum = silu(name + "/inner", high, high.channels, 3);
    sum.deviation = std::hypot(sum.deviation, high.deviation);
    sum.id = add_alike(name + "/add", Op::kAdd, {high.id, sum.id}, {});
    return silu(name + "/mix", join(name + "/join", {low, high, sum}), x.channels, 1);
  }

  Feature bottleneck(const std::string& name, Feature x, int32_t expansion, int32_t channels,
                     int32_t stride) {
    Feature y = x;
    if (expansion > 1) {
      y = convolve(name + "/expand", Op::kConv2d, y, x.channels * expansion, 1, 1,
                   Activation::kRelu6);
    }
    y = convolve(name + "/depthwise", Op::kDepthwiseConv2d, y, y.channels, 3, stride,
                 Activation::kRelu6);
    y = convolve(name + "/project", Op::kConv2d, y, channels, 1, 1, Activation::kNone);
    if (stride != 1 || channels != x.channels) return y;
    const float deviation = std::hypot(x.deviation, y.deviation);
    return {add(name + "/add", Op::kAdd, {x.id, y.id}, centred(deviation), {}), channels,
            deviation};
  }

  Feature convolve(const std::string& name, Op op, Feature x, int32_t channels, int32_t size,
                   int32_t stride, Activation activation) {
    const bool depthwise = op == Op::kDepthwiseConv2d;
    const int32_t taps = size * size * (depthwise ? 1 : x.channels);
    const float input_scale = graph_.tensors[x.id].quantization.scale;
    std::vector<int8_t> weights(static_cast<size_t>(channels) * taps);
    std::vector<int32_t> biases;
    std::vector<float> scales;
    for (int32_t channel = 0; channel < channels; ++channel) {
      const std::vector<int> filter = balanced_filter(taps);
      for (int32_t tap = 0; tap < taps; ++tap) {
        weights[depthwise ? tap * channels + channel : channel * taps + tap] =
            static_cast<int8_t>(filter[tap]);
      }
      const float norm =
          std::sqrt(std::inner_product(filter.begin(), filter.end(), filter.begin(), 1.0F));
      const float scale = scales.emplace_back(kDeviation / (x.deviation * norm));
      const float bias = 0.2F * static_cast<float>(draw()) / kWeightLimit;
      biases.push_back(static_cast<int32_t>(bias / (input_scale * scale)));
    }
    const Shape shape =
        depthwise ? Shape{1, size, size, channels} : Shape{channels, size, size, x.channels};
    Tensor filter = constant_tensor(DType::kInt8, shape, weights.data());
    filter.quantization = {.channel_scales = std::move(scales), .channel_axis = depthwise ? 3 : 0};
    const bool rectified = activation == Activation::kRelu6;
    const Window window{Padding::kSame, {.stride = stride}, {.stride = stride}};
    const TensorId y =
        add(name, op, {x.id, graph_.add(std::move(filter)), graph_.add(int32_vector(biases))},
            rectified ? Quantization{6.0F / 255, -128} : centred(kDeviation),
            Convolution{window, activation});
    return {y, channels, kDeviation * (rectified ? kRectifiedShare : 1)};
  }

  std::vector<int> balanced_filter(int32_t taps) {
    std::vector<int> filter(taps);
    for (int32_t tap = 0; tap + 1 < taps; tap += 2) {
      filter[tap] = draw();
      filter[tap + 1] = -filter[tap];
    }
    // Not std::shuffle, whose order differs between standard libraries.
    for (int32_t tap = taps - 1; tap > 0; --tap) {
      std::swap(filter[tap], filter[random_() % (tap + 1)]);
    }
    return filter;
  }

  int draw() { return static_cast<int>(random_() % (2 * kWeightLimit + 1)) - kWeightLimit; }

  TensorId add(const std::string& name, Op op, std::vector<TensorId> inputs,
               Quantization quantization, const Attributes& attributes) {
    const TensorId y =
        graph_.add({.type = DType::kInt8, .quantization = std::move(quantization), .name = name});
    const auto origin = static_cast<int32_t>(graph_.nodes.size());
    graph_.nodes.push_back({op, std::move(inputs), {y}, attributes, origin});
    return y;
  }

  // Quantized like its first input.
  TensorId add_alike(const std::string& name, Op op, std::vector<TensorId> inputs,
                     const Attributes& attributes) {
    Quantization quantization = graph_.tensors[inputs[0]].quantization;
    return add(name, op, std::move(inputs), std::move(quantization), attributes);
  }

  Graph graph_;
  std::mt19937 random_;
};

}  // namespace

Graph seeded_mobilenet_v2() { return Builder().mobilenet(); }
Graph seeded_detector() { return Builder().detector(); }

}  // namespace linnet::bench
