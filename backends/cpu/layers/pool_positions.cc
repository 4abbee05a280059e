// SPDX-License-Identifier: Apache-2.0

// MediaPipe's max pool that also gives the positions of its maxima, and its reverse.

#include "backends/cpu/kernels/image.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

class PositionsLayer : public Layer {
 protected:
  PositionsLayer(Builder& builder, const Node& node, const Shape& image, const Shape& pooled)
      : kernels_(builder.kernels().image), pool_(node.get<Pool>()), image_(image), pooled_(pooled) {
    const RealRange range = activation_range(pool_.activation);
    row_ = {image[2],
            pooled[2],
            image[3],
            pool_.width,
            pool_.window.x.stride,
            pool_.window.x.pad_before,
            {.low = range.min, .high = range.max}};
    inputs.assign(node.inputs.begin(), node.inputs.end());
    outputs.assign(node.outputs.begin(), node.outputs.end());
    ns = static_cast<double>(image.elements()) / builder.kernels().lanes;
  }

  int64_t origin_of(int64_t row) const {
    return row % pooled_[1] * pool_.window.y.stride - pool_.window.y.pad_before;
  }
  WindowRows rows_under(int64_t row) const {
    return {std::max<int64_t>(-origin_of(row), 0),
            std::min<int64_t>(pool_.height, image_[1] - origin_of(row))};
  }
  float* image_row(const Memory& memory, TensorId id, int64_t row) const {
    const int64_t line = row / pooled_[1] * image_[1] + std::max<int64_t>(origin_of(row), 0);
    return memory.at<float>(id, line * image_.product(2, 4));
  }
  float* pooled_row(const Memory& memory, TensorId id, int64_t row) const {
    return memory.at<float>(id, row * pooled_.product(2, 4));
  }

  const ImageKernels& kernels_;
  Pool pool_;
  Shape image_;
  Shape pooled_;
  PoolRow row_;
};

class ArgmaxPoolLayer final : public PositionsLayer {
 public:
  ArgmaxPoolLayer(Builder& builder, const Node& node)
      : PositionsLayer(builder, node, builder.graph().input_of(node, 0).shape,
                       builder.graph().output_of(node).shape) {
    name = "max pool with positions";
    rows = pooled_.product(0, 2);
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      kernels_.max_pool_with_positions(row_, image_row(memory, inputs[0], row), rows_under(row),
                                       pooled_row(memory, outputs[0], row),
                                       pooled_row(memory, outputs[1], row));
    }
  }
};

// Windows may overlap, and then the last one wins. So one thread does all the work, inside `check`,
// which validates the positions as it goes.
class UnpoolLayer final : public PositionsLayer {
 public:
  UnpoolLayer(Builder& builder, const Node& node)
      : PositionsLayer(builder, node, builder.graph().output_of(node).shape,
                       builder.graph().input_of(node, 0).shape) {
    name = "max unpool";
    checks_data = true;
    ns = 0;
  }

  Status check(const Memory& memory) const override {
    float* cleared = memory.at<float>(outputs[0]);
    const auto clear_until = [&](float* end) {
      if (end > cleared) std::fill(std::exchange(cleared, end), end, 0.F);
    };
    int64_t placed = 0;
    for (int64_t row = 0; row < pooled_.product(0, 2); ++row) {
      const WindowRows under = rows_under(row);
      if (under.end <= under.first) continue;
      float* image = image_row(memory, outputs[0], row);
      clear_until(image + (under.end - under.first) * image_.product(2, 4));
      placed += kernels_.max_unpool(row_, pooled_row(memory, inputs[0], row),
                                    pooled_row(memory, inputs[1], row), under, image);
    }
    clear_until(memory.at<float>(outputs[0], image_.elements()));
    LINNET_CHECK(placed == pooled_.elements(), "an index is outside its window or the output");
    return {};
  }
  void run(const Memory& /*memory*/, Range /*range*/) const override {}
};

Status check(const Graph& graph, const Node& node) {
  for (const auto* side : {&node.inputs, &node.outputs}) {
    for (const TensorId id : *side) {
      if (graph.tensors[id].type != DType::kFloat32)
        return unsupported("it is tuned for float32 only");
    }
  }
  const auto& pool = node.get<Pool>();
  if (int64_t{pool.height} * pool.width >= 1 << 24)
    return unsupported("float32 cannot count the window's taps");
  return {};
}

template <typename Kind>
void lower(Builder& builder, const Node& node) {
  builder.add(std::make_unique<Kind>(builder, node));
}

constexpr Lowering kLowerings[] = {
    {Op::kMaxPoolWithArgmax2d, check, lower<ArgmaxPoolLayer>},
    {Op::kMaxUnpool2d, check, lower<UnpoolLayer>},
};

}  // namespace

std::span<const Lowering> pool_position_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
