// SPDX-License-Identifier: Apache-2.0

// A resize is periodic: outputs a fixed distance apart have the same interpolation weights. Each
// such *phase* is one strided copy, or one depthwise convolution of up to 2x2 taps with a strided
// output. A nearest resize by 2 uses the NPU's own upscaling.
#include <cmath>
#include <numeric>

#include "backends/npu/ethosu/layers.h"
#include "runtime/arithmetic/resizing.h"

namespace linnet::ethosu {
namespace {

using npu::NpuLayer;

constexpr size_t kMaxPhasePairs = 1024;
constexpr int kMaxWeight = 255;

// Output `first + i * step` lies `fraction` beyond input `source + i * source_step`.
struct Phase {
  int32_t first;
  int32_t step;
  int32_t count;
  int32_t source;
  int32_t source_step;
  float fraction;

  int32_t taps() const { return fraction != 0 ? 2 : 1; }
  double weight(int tap) const { return tap == 0 ? 1.0 - fraction : fraction; }
};

Interpolation source_of(const NpuLayer& layer, const ResizeAxis& axis, int32_t position) {
  if (layer.kind == npu::LayerKind::kResizeNearest) {
    return {axis.nearest(position), axis.nearest(position), 0};
  }
  Interpolation source = resizes_in_fixed_point(layer.y().type, layer.node->has_input(1))
                             ? axis.fixed_point_bilinear(position)
                             : axis.bilinear(position);
  if (source.lower == source.upper) source.fraction = 0;
  return source;
}

// The phases along one axis. Stops early once there are more than kMaxPhasePairs.
std::vector<Phase> phases_of(const NpuLayer& layer, int axis) {
  // Positions are float32, so equal fractions may differ by this much, which is 1/40 LSB at most.
  constexpr float kSameFraction = 1e-4F;
  const auto& resize = layer.node->get<Resize>();
  const int32_t inputs = layer.x().shape[axis];
  const int32_t outputs = layer.y().shape[axis];
  const int32_t corner = resize.align_corners && inputs > 1 && outputs > 1 ? 1 : 0;
  const int32_t repeats = std::gcd(inputs - corner, outputs - corner);
  const int32_t step = (outputs - corner) / repeats;
  const int32_t source_step = (inputs - corner) / repeats;
  const ResizeAxis positions(resize, inputs, outputs);
  std::vector<Phase> phases;
  for (int32_t start = 0; start < step; ++start) {
    for (int64_t position = start; position < outputs; position += step) {
      const Interpolation source = source_of(layer, positions, static_cast<int32_t>(position));
      Phase* last = position != start ? &phases.back() : nullptr;
      if (last != nullptr && source.lower == last->source + last->count * source_step &&
          (source.fraction == 0) == (last->fraction == 0) &&
          std::abs(source.fraction - last->fraction) < kSameFraction) {
        ++last->count;
      } else {
        phases.push_back(
            {static_cast<int32_t>(position), step, 1, source.lower, source_step, source.fraction});
        if (phases.size() > kMaxPhasePairs) return phases;
      }
    }
  }
  return phases;
}

struct Blend {
  std::array<int16_t, 4> weights = {};
  int sum = 0;
};

// Integer weights in nearly the proportions of the bilinear ones. They are exact for the usual
// scale factors.
Result<Blend> blend_of(const Phase& row, const Phase& column) {
  const int taps = row.taps() * column.taps();
  const auto share = [&](int tap) {
    return row.weight(tap / column.taps()) * column.weight(tap % column.taps());
  };
  Blend best;
  // In output LSBs. Below 1, the rounded result is at most one LSB off.
  double least_error = 0.9;
  for (int total = 1; total <= 4 * kMaxWeight && least_error > 1e-3; ++total) {
    Blend blend;
    for (int tap = 0; tap < taps; ++tap) {
      blend.sum += blend.weights[tap] = static_cast<int16_t>(std::lround(share(tap) * total));
    }
    if (*std::max_element(blend.weights.begin(), blend.weights.end()) > kMaxWeight) break;
    if (blend.sum != total) continue;
    double error = 0;
    for (int tap = 0; tap < taps; ++tap) {
      error += std::abs(static_cast<double>(blend.weights[tap]) / total - share(tap)) * 255 / 2;
    }
    if (error < least_error) {
      least_error = error;
      best = blend;
    }
  }
  if (best.sum == 0) return unsupported("its fractions need weights of more than 8 bits");
  return best;
}

Status add_blend(const NpuLayer& layer, const Phase& row, const Phase& column, const View& target,
                 Builder& builder) {
  if (!is_8_bit(layer.x().type)) return unsupported("it blends only 8 bits");
  LINNET_ASSIGN(const Blend blend, blend_of(row, column));
  // With a shift of at most 31, the NPU rounds only once, and halves go up.
  Scale scale{static_cast<uint32_t>(std::lround(0x1p30 / blend.sum)), 30};
  // A slightly larger multiplier rounds halves away from zero.
  if (resizes_in_fixed_point(layer.y().type, layer.node->has_input(1))) ++scale.multiplier;
  Operation operation = builder.with_activation(Opcode::kDepthwise);
  operation.kernel = {{{row.taps(), row.source_step}, {column.taps(), column.source_step}}};
  operation.weights = std::make_shared<Weights>(
      Weights{[blend, taps = operation.taps()](int32_t, int16_t* weights) {
                std::copy_n(blend.weights.begin(), taps, weights);
              },
              [](int32_t) { return int64_t{0}; }, [scale](int32_t) { return scale; }});
  const Shape& shape = layer.x().shape;
  const View source = builder.x()
                          .part(1, row.source, shape[1] - row.source)
                          .part(2, column.source, shape[2] - column.source);
  for (int32_t batch = 0; batch < shape[0]; ++batch) {
    operation.ifm = source.image(batch);
    operation.ofm = target.image(batch);
    operation.ifm.zero_point = operation.ofm.zero_point = 0;
    LINNET_TRY(builder.add(operation));
  }
  return {};
}

bool broadcasts_one_pixel(const NpuLayer& layer) {
  return layer.x().shape[1] == 1 && layer.x().shape[2] == 1;
}

bool doubles_each_pixel(const NpuLayer& layer) {
  if (layer.kind != npu::LayerKind::kResizeNearest) return false;
  for (const int axis : {1, 2}) {
    const int32_t outputs = layer.y().shape[axis];
    if (outputs != int64_t{2} * layer.x().shape[axis] || outputs > kMaxExtent) return false;
    const ResizeAxis positions(layer.node->get<Resize>(), outputs / 2, outputs);
    for (int32_t position = 0; position < outputs; ++position) {
      if (positions.nearest(position) != position / 2) return false;
    }
  }
  return true;
}

}  // namespace

StridedSupport strided_support_of_resize(const NpuLayer& layer) {
  const bool is_one_operation = broadcasts_one_pixel(layer) || doubles_each_pixel(layer);
  return {is_one_operation, is_one_operation};
}

Status lower_resize(const NpuLayer& layer, Builder& builder) {
  if (broadcasts_one_pixel(layer)) {
    return builder.broadcast(builder.x().broadcast_to(layer.y().shape), builder.y());
  }
  if (doubles_each_pixel(layer)) {
    View target = builder.y();
    target.zero_point = builder.x().zero_point;
    return builder.add_images(
        {.upscales = true, .scale = kUnitScale, .range = range_of(target.type)}, target,
        builder.x());
  }
  const std::vector<Phase> rows = phases_of(layer, 1);
  const std::vector<Phase> columns = phases_of(layer, 2);
  if (rows.size() * columns.size() > kMaxPhasePairs) {
    return unsupported("resizing ", layer.x().shape, " to ", layer.y().shape, " needs more than ",
                       kMaxPhasePairs, " different kernels");
  }
  for (const Phase& row : rows) {
    for (const Phase& column : columns) {
      const View target = builder.y()
                              .part(1, row.first, row.count, row.step)
                              .part(2, column.first, column.count, column.step);
      if (row.taps() * column.taps() > 1) {
        LINNET_TRY(add_blend(layer, row, column, target, builder));
        continue;
      }
      LINNET_TRY(builder.copy(builder.x()
                                  .part(1, row.source, row.count, row.source_step)
                                  .part(2, column.source, column.count, column.source_step),
                              target));
    }
  }
  return {};
}

}  // namespace linnet::ethosu
