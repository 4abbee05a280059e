// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/layer.h"
#include "runtime/base/buffer.h"

namespace linnet::cpu {

// Copies one run of bytes. in_place.h removes those that sharing memory makes needless.
class ByteCopy final : public Layer {
 public:
  struct Span {
    TensorId from;
    size_t from_offset = 0;
    TensorId to;
    size_t to_offset = 0;
    size_t bytes;
    // The span is a whole tensor, a part of which the next layer overwrites.
    bool precedes_update = false;
  };

  // Each byte is XORed with `mask`, which turns int8 into stored form and back.
  ByteCopy(const Kernels& kernels, const Span& span, uint8_t mask = 0)
      : kernels_(kernels.convert), span_(span), mask_(mask) {
    name = "copy";
    inputs = {span.from};
    outputs = {span.to};
    rows = static_cast<int64_t>(divide_up(span.bytes, kRowBytes));
    ns = static_cast<double>(span.bytes) / 40;
  }

  const Span& span() const { return span_; }
  const ByteCopy* as_byte_copy() const override { return mask_ == 0 ? this : nullptr; }

  void run(const Memory& memory, Range range) const override {
    const size_t first = range.begin * kRowBytes;
    const size_t count = std::min(range.end * kRowBytes, span_.bytes) - first;
    const uint8_t* from = memory.at<uint8_t>(span_.from) + span_.from_offset + first;
    uint8_t* to = memory.at<uint8_t>(span_.to) + span_.to_offset + first;
    if (mask_ == 0) {
      std::memcpy(to, from, count);
    } else {
      kernels_.flip_bytes(from, to, static_cast<int64_t>(count), mask_);
    }
  }

 private:
  static constexpr size_t kRowBytes = 1024;
  const ConvertKernels& kernels_;
  Span span_;
  uint8_t mask_;
};

}  // namespace linnet::cpu
