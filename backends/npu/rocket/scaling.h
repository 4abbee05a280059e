#pragma once

#include "backends/npu/rocket/steps.h"

// Multipliers as the DPU's 16-bit operands. A step is refused where those could put a result more
// than one step from the reference device's.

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

// For a convolution's second operand. In a sum, the convolution's own range still applies. The NPU
// clamps only from zero up, so its results are raised by `lift` for that, and then lowered again.
struct OperandScaling {
  Gain gain;
  OutputScaling output;
  int32_t lift = 0;
  std::optional<int32_t> lifted_ceiling = {};
};

// Of some output channels: (sum + addend) * factor >> factor_shift comes before `output`.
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

bool needs_factors(const ConvolutionStep& step);
// A task's factors share one shift, so small ones can be too coarse beside the largest. Returns
// the multipliers for as many passes as that needs. Each channel's is 0 in all but one.
Result<std::vector<std::vector<double>>> split_multipliers(const ConvolutionStep& step);
// `coverage` is what the step divides by, or 1.
Result<ConvolutionScaling> scale(const ConvolutionStep& step, Channels channels, int32_t coverage);

// The function that a step with this operand would compute, were the two factors these functions
// of one value. `first_zero` is the step's input's.
Result<Table> product_table(const Table& first, int32_t first_zero, const Table& second,
                            const Operand& operand);

inline constexpr int32_t kFirstOperandGain = 1 << 14;

struct ElementwiseScaling {
  Gain second;
  OutputScaling output;
};

Result<ElementwiseScaling> scale(const ElementwiseStep& step);

}  // namespace linnet::rocket
