// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/operation.h"

#include "runtime/base/buffer.h"

namespace linnet::ethosu {

int64_t FeatureMap::offset_along(Dimension dimension, int32_t position) const {
  if (dimension != kC || layout == Layout::kNhwc) return position * strides[dimension];
  return position / kBrickChannels * strides[kC] +
         int64_t{position % kBrickChannels} * element_bytes;
}

FeatureMap FeatureMap::part(Dimension dimension, int32_t first, int32_t count) const {
  FeatureMap result = *this;
  result.offset += offset_along(dimension, first);
  result.size[dimension] = count;
  return result;
}

int32_t FeatureMap::stored_depth() const {
  return layout == Layout::kBricks ? round_up(size[kC], kBrickChannels) : size[kC];
}

int64_t FeatureMap::row_reach() const {
  return offset_along(kX, size[kX] - 1) + offset_along(kC, stored_depth() - 1) + element_bytes;
}

bool Operation::goes_kernel_first() const {
  if (opcode != Opcode::kConvolution) return false;
  const int64_t depth = inputs();
  return depth <= kMicroblockDepth ||
         round_up(depth, kMicroblockDepth) * round_up(taps(), taps_at_once()) <
             round_up(depth, inputs_at_once()) * taps();
}

Extent Operation::input_block(const Extent& block) const {
  Extent result = block;
  for (const Dimension dimension : {kY, kX}) {
    const KernelAxis& axis = kernel[dimension];
    const int32_t side =
        (block[dimension] - 1) * axis.stride + std::min(axis.span(), kMaxSubkernel);
    result[dimension] = round_up(upscales ? side / 2 + 1 : side, kMicroblockSide);
  }
  if (opcode == Opcode::kConvolution) {
    result[kC] = round_up(std::min(inputs(), goes_kernel_first() ? 16 : inputs_at_once()),
                          kMicroblockDepth / ifm.element_bytes);
  }
  return result;
}

Interval Operation::padded_input(Dimension dimension, const Interval& outputs) const {
  if (upscales) return {outputs.begin / 2, divide_up(outputs.end, 2)};
  const KernelAxis& axis = kernel[dimension];
  return {outputs.begin * axis.stride - axis.pad_before,
          (outputs.end - 1) * axis.stride - axis.pad_before + axis.span()};
}

Operation Operation::part(Dimension dimension, int32_t first, int32_t count) const {
  Operation result = *this;
  result.ofm = ofm.part(dimension, first, count);
  if (reads_ifm2() && ifm2.size[dimension] > 1) result.ifm2 = ifm2.part(dimension, first, count);
  if (dimension == kC) {
    result.first_channel += first;
    if (opcode != Opcode::kConvolution) result.ifm = ifm.part(kC, first, count);
    return result;
  }
  const Interval padded = padded_input(dimension, {first, first + count});
  const Interval read = padded.within(ifm.size[dimension]);
  KernelAxis& axis = result.kernel[dimension];
  axis.pad_before = read.begin - padded.begin;
  axis.pad_after = padded.end - read.end;
  result.ifm = ifm.part(dimension, read.begin, read.size());
  if (count == 1 && axis.stride > kMaxStride) axis.stride = 1;
  return result;
}

}  // namespace linnet::ethosu
