// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/steps.h"

// Converts requantization scales to the DPU's 16-bit multipliers. A step is refused if their
// precision could put a result more than one LSB from the reference device's.

namespace linnet::rocket {

// mantissa / 2^shift, with a mantissa of 15 bits and a sign.
struct Gain {
  int32_t mantissa = 0;
  int32_t shift = 0;
};

// What all channels share: a clamp, and then a gain.
struct OutputScaling {
  Gain gain;
  std::optional<int32_t> ceiling;  // Before the gain.
};

struct Channels {
  int32_t first = 0;
  int32_t count = 0;
};

// The scaling of a convolution's second operand. In a fused add, the convolution's own clamp still
// applies. The NPU clamps only from zero up, so the accumulators are raised by `lift` before the
// clamp, and lowered after it.
struct OperandScaling {
  Gain gain;
  OutputScaling output;
  int32_t lift = 0;
  std::optional<int32_t> lifted_ceiling = {};
};

// The requantization of some output channels: (accumulator + addend) * factor >> factor_shift, and
// then `output`.
struct ConvolutionScaling {
  std::vector<int32_t> addends;
  std::vector<int16_t> factors;  // Empty where one gain serves all.
  int32_t factor_shift = 0;
  OutputScaling output;
  // In place of `output`, for a step with a second operand or with a table. The table's gain is the
  // output's, with a shift that leaves room to add kMiddleEntry.
  OperandScaling operand;
  Gain table_gain;
};

// Whether the step needs a factor for each channel, besides the shared gain.
bool needs_factors(const ConvolutionStep& step);
// A task's factors share one shift, so small ones can be too coarse beside the largest. Returns the
// multipliers of as many passes as that needs. Each channel's multiplier is 0 in all passes but
// one.
Result<std::vector<std::vector<double>>> split_multipliers(const ConvolutionStep& step);
// `coverage` is an average's divisor, or 1.
Result<ConvolutionScaling> scale(const ConvolutionStep& step, Channels channels, int32_t coverage);

// The LUT for a multiply whose operands are the LUTs `first` and `second` of one tensor. It gives
// the results of a multiply step with `operand`. `first_zero` is the first operand's zero point.
Result<Table> product_table(const Table& first, int32_t first_zero, const Table& second,
                            const Operand& operand);

inline constexpr int32_t kFirstOperandGain = 1 << 14;

struct ElementwiseScaling {
  Gain second;
  OutputScaling output;
};

Result<ElementwiseScaling> scale(const ElementwiseStep& step);

}  // namespace linnet::rocket
