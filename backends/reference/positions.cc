// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/positions.h"

#include "backends/reference/addressing.h"
#include "runtime/ops/slicing.h"

namespace linnet::reference {
namespace {

Result<int64_t> offset_of(const Call& call, size_t indices) {
  const Position position(call.graph(), call.node());
  LINNET_TRY(position.check(call.input(indices).as<void>()));
  return position.offset(call.input(indices).as<void>());
}

Status slice_bounds(Call& call) {
  std::array<const void*, 4> inputs = {};
  std::array<int32_t*, 4> outputs = {};
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (call.has_input(i)) inputs[i] = call.input(i).as<void>();
    outputs[i] = call.output(i).as<int32_t>();
  }
  return SliceBounds(call.graph(), call.node()).compute(inputs, outputs);
}

Status dynamic_slice(Call& call) {
  Addressing source = Addressing::dense(call.input(0).shape());
  LINNET_ASSIGN(source.origin, offset_of(call, 1));
  Shape extent;
  for (int axis = 0; axis < source.rank; ++axis) {
    extent.push_back(static_cast<int32_t>(call.input(2).integer(axis)));
    source.strides[axis] *= call.input(3).integer(axis);
  }
  copy_block(extent, call.input(0), source, call.output(), Addressing::dense(extent));
  return {};
}

Status dynamic_update_slice(Call& call) {
  const View update = call.input(1);
  const View y = call.output();
  Addressing target = Addressing::dense(y.shape());
  LINNET_ASSIGN(target.origin, offset_of(call, 2));
  copy_elements(call.input(0), 0, y, 0, y.size());
  copy_block(update.shape(), update, Addressing::dense(update.shape()), y, target);
  return {};
}

Status splice(Call& call) {
  const View x = call.input(0);
  const View update = call.input(1);
  const View y = call.output();
  LINNET_ASSIGN(const int64_t head, offset_of(call, 2));
  const int64_t runs = y.shape().product(0, call.get<Axis>().axis);
  const int64_t x_run = x.size() / runs;
  const int64_t update_run = update.size() / runs;
  const int64_t y_run = y.size() / runs;
  const int64_t tail = y_run - head - update_run;
  LINNET_CHECK(tail <= x_run, "the part after the position would start before the tensor");
  for (int64_t run = 0; run < runs; ++run) {
    copy_elements(x, run * x_run, y, run * y_run, head);
    copy_elements(update, run * update_run, y, run * y_run + head, update_run);
    copy_elements(x, (run + 1) * x_run - tail, y, (run + 1) * y_run - tail, tail);
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kDynamicSlice, dynamic_slice},
    {Op::kDynamicUpdateSlice, dynamic_update_slice},
    {Op::kSliceBounds, slice_bounds},
    {Op::kSplice, splice},
};

}  // namespace

std::span<const Kernel> position_kernels() { return kKernels; }

}  // namespace linnet::reference
