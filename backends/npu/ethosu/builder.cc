// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/builder.h"

#include "backends/npu/ethosu/timing.h"
#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

// An axis of the output and the two inputs of an element-wise operation.
struct SharedAxis {
  int32_t size = 1;
  std::array<int64_t, 3> strides = {};

  bool continues(const SharedAxis& inner) const {
    for (size_t i = 0; i < strides.size(); ++i) {
      if (strides[i] != inner.strides[i] * inner.size) return false;
    }
    return int64_t{size} * inner.size <= kMaxExtent;
  }
};

// Merges contiguous axes while there are more than three, or the innermost is shorter than a brick.
std::vector<SharedAxis> shared_axes(const std::array<const View*, 3>& views) {
  std::vector<SharedAxis> axes;
  for (int axis = 0; axis < views[0]->shape.rank(); ++axis) {
    if (views[0]->shape[axis] == 1) continue;
    axes.push_back({views[0]->shape[axis],
                    {views[0]->strides[axis], views[1]->strides[axis], views[2]->strides[axis]}});
  }
  for (int outer = static_cast<int>(axes.size()) - 2; outer >= 0; --outer) {
    SharedAxis& inner = axes[outer + 1];
    const bool is_thin = &inner == &axes.back() && inner.size < kBrickChannels;
    if ((axes.size() <= 3 && !is_thin) || !axes[outer].continues(inner)) continue;
    inner.size *= axes[outer].size;
    axes.erase(axes.begin() + outer);
  }
  return axes;
}

// Removes and returns the axes that one operation covers, as kY, kX and kC. Those that remain need
// a loop.
std::array<SharedAxis, 3> take_covered(std::vector<SharedAxis>& axes) {
  std::array<SharedAxis, 3> covered;
  if (!axes.empty()) {
    const std::array<int64_t, 3>& last = axes.back().strides;
    if (last[0] == 1 && last[1] == 1 && (last[2] == 1 || last[2] == 0)) {
      covered[kC] = axes.back();
      axes.pop_back();
    }
  }
  const auto worth = [](const SharedAxis& axis) { return axis.strides[1] > 0 ? axis.size : 0; };
  for (const Dimension dimension : {kX, kY}) {
    const auto best = std::max_element(axes.begin(), axes.end(), [&](const auto& a, const auto& b) {
      return worth(a) < worth(b);
    });
    if (best == axes.end() || worth(*best) == 0) break;
    covered[dimension] = *best;
    axes.erase(best);
  }
  if (covered[kY].size > 1 && covered[kY].strides[0] < covered[kX].strides[0]) {
    std::swap(covered[kY], covered[kX]);
  }
  return covered;
}

// The covered axes of one operand, as an image.
View image_over(View view, const std::array<SharedAxis, 3>& covered, size_t operand) {
  view.shape = {1, covered[kY].size, covered[kX].size, covered[kC].size};
  view.strides = {0, covered[kY].strides[operand], covered[kX].strides[operand],
                  covered[kC].strides[operand]};
  return view;
}

}  // namespace

void Builder::begin(const npu::NpuLayer& layer, std::shared_ptr<const Table> table) {
  layer_ = &layer;
  table_ = std::move(table);
}

View Builder::add_storage(Storage storage, const Tensor& form) {
  storage.bytes = static_cast<int64_t>(form.bytes());
  lowered_.storages.push_back(storage);
  return View::of(static_cast<int>(lowered_.storages.size()) - 1, form);
}

View Builder::temporary(const Tensor& form) { return add_storage({}, form); }

View Builder::filled(const View& form, int32_t value) {
  const auto filler = static_cast<uint16_t>(is_8_bit(form.type) ? (value & 0xff) * 0x101 : value);
  return add_storage({.kind = Storage::Kind::kConstant, .filler = filler},
                     {form.type, form.shape, {.zero_point = form.zero_point}});
}

Operation Builder::with_activation(Opcode opcode) const {
  return {.opcode = opcode, .range = layer_->range, .table = table_};
}

Status Builder::add_in_parts(const Operation& operation, Dimension dimension, int32_t size) {
  const int32_t whole = operation.ofm.size[dimension];
  for (int64_t first = 0; first < whole; first += size) {
    LINNET_TRY(add(operation.part(dimension, first, std::min<int64_t>(size, whole - first))));
  }
  return {};
}

Status Builder::add(const Operation& whole) {
  const Extent& size = whole.ofm.size;
  const Operation operation = whole.part(kY, 0, size[kY]).part(kX, 0, size[kX]);
  const bool is_slow = estimate_ns(operation) > longest_ns_;
  for (const Dimension dimension : {kY, kX}) {
    if (operation.kernel[dimension].stride > kMaxStride) {
      return add_in_parts(operation, dimension, 1);
    }
    const bool is_long = std::max(size[dimension], operation.ifm.size[dimension]) > kMaxExtent;
    if (is_long || (is_slow && size[dimension] > 2)) {
      return add_in_parts(operation, dimension, round_up(divide_up(size[dimension], 2), 2));
    }
  }
  if (size[kC] > kMaxExtent || (is_slow && size[kC] > kBrickChannels)) {
    return add_in_parts(operation, kC, round_up(size[kC] / 2, kBrickChannels));
  }
  if (is_slow) return unsupported("even its smallest part could outlast the driver's time limit");
  if (lowered_.operations.size() == most_operations_) {
    return unsupported("its strides, sizes or groups need more than ", most_operations_,
                       " commands");
  }
  lowered_.operations.push_back(operation);
  return {};
}

Status Builder::add_images(Operation operation, const View& y, const View& a, const View* b) {
  for (int32_t batch = 0; batch < y.shape[0]; ++batch) {
    operation.ifm = a.image(batch);
    if (b != nullptr) operation.ifm2 = b->image(batch);
    operation.ofm = y.image(batch);
    LINNET_TRY(add(operation));
  }
  return {};
}

Status Builder::map(Operation operation, const View& y, const View& a, const View* b) {
  const std::array<const View*, 3> views = {&y, &a, b != nullptr ? b : &y};
  const auto is_bricks = [](const View* view) { return view->layout == Layout::kBricks; };
  if (std::ranges::any_of(views, is_bricks)) return add_images(std::move(operation), y, a, b);
  std::vector<SharedAxis> loops = shared_axes(views);
  const std::array<SharedAxis, 3> covered = take_covered(loops);
  int64_t count = 1;
  for (const SharedAxis& loop : loops) count *= loop.size;
  const std::array<FeatureMap*, 3> maps = {&operation.ofm, &operation.ifm, &operation.ifm2};
  for (int64_t index = 0; index < count; ++index) {
    for (size_t operand = 0; operand < (b != nullptr ? 3U : 2U); ++operand) {
      View image = image_over(*views[operand], covered, operand);
      int64_t rest = index;
      for (const SharedAxis& loop : loops) {
        image.offset += rest % loop.size * loop.strides[operand];
        rest /= loop.size;
      }
      *maps[operand] = image.image(0);
    }
    LINNET_TRY(add(operation));
  }
  return {};
}

Status Builder::copy(const View& from, const View& to, std::shared_ptr<const Table> table) {
  if (table == nullptr && from.has_same_elements(to)) return {};
  View target = to;
  target.type = from.type;
  target.zero_point = from.zero_point;
  return map({.scale = kUnitScale, .range = range_of(from.type), .table = std::move(table)}, target,
             from);
}

Status Builder::broadcast(const View& from, const View& to) {
  View target = to;
  target.zero_point = from.zero_point;
  const IntegerRange range = range_of(to.type);
  return map(
      {.opcode = Opcode::kElementwise, .elementwise = ElementwiseMode::kMaximum, .range = range},
      target, filled(target, static_cast<int32_t>(range.min)), &from);
}

Result<Scale> scale_of(double factor) {
  if (!(factor >= 0 && factor < 0x1p30)) return unsupported("it rescales by ", factor);
  return scale_of(Multiplier::from(factor));
}

Result<Scale> scale_of(Multiplier multiplier) {
  if (multiplier.shift > 30) return unsupported("it rescales by 2^30 or more");
  return Scale{static_cast<uint32_t>(multiplier.mantissa), 31 - multiplier.shift};
}

}  // namespace linnet::ethosu
