// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/kernel.h"

#include <array>

#include "runtime/arithmetic/portable_kernel.h"

namespace linnet::reference {
namespace {

Status run_portable_kernel(Call& call) {
  const PortableKernel& kernel = *find_portable_kernel(call.op());
  PortableCall operands{call.node()};
  for (size_t i = 0; i < call.input_count() + call.output_count(); ++i) {
    const View view = i < call.input_count() ? call.input(i) : call.output(i - call.input_count());
    operands.operands[i] = {&view.tensor(), view.as<void>()};
  }
  if (kernel.check != nullptr) LINNET_TRY(kernel.check(operands));
  kernel.run(operands, 0, kernel.rows(operands));
  return {};
}

}  // namespace

std::byte* Scratch::take(size_t bytes) {
  if (next_ == blocks_.size()) blocks_.emplace_back();
  blocks_[next_].reserve(bytes);
  return blocks_[next_++].data();
}

std::span<const float> Call::reals(const View& view) {
  const int64_t size = view.size();
  if (view.type() == DType::kFloat32) return {view.as<float>(), static_cast<size_t>(size)};
  const std::span<float> values = scratch<float>(size);
  for (int64_t i = 0; i < size; ++i) values[i] = static_cast<float>(view.real(i));
  return values;
}

std::span<const int32_t> Call::centred_integers(const View& view) {
  const int64_t size = view.size();
  const std::span<int32_t> values = scratch<int32_t>(size);
  for (int64_t i = 0; i < size; ++i) {
    values[i] = static_cast<int32_t>(static_cast<uint32_t>(view.integer(i)) - view.zero_point());
  }
  return values;
}

const Kernel* find_kernel(Op op) {
  static const auto index = [] {
    std::array<const Kernel*, static_cast<size_t>(Op::kCount)> kernels{};
    for (const auto family :
         {convolution_kernels, detection_kernels, elementwise_kernels, image_kernels,
          indexing_kernels, layout_kernels, lookup_kernels, normalization_kernels, position_kernels,
          recurrent_kernels, reduction_kernels, signal_kernels}) {
      for (const Kernel& kernel : family()) kernels[static_cast<size_t>(kernel.op)] = &kernel;
    }
    static constexpr Kernel kPortable{Op::kCount, run_portable_kernel};
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (find_portable_kernel(static_cast<Op>(i)) != nullptr) kernels[i] = &kPortable;
    }
    return kernels;
  }();
  return index[static_cast<size_t>(op)];
}

}  // namespace linnet::reference
