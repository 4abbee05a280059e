// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

// The rule of an operation that normalizes along the `axis` of its attributes.
template <typename WithAxis>
Status along_axis(ShapeRule& rule) {
  for (const Tensor* tensor : {&rule.input(0), &rule.output()}) {
    const bool fits = is_float(rule.input(0).type) ? is_float(tensor->type)
                                                   : tensor->quantization.scale > 0 &&
                                                         !tensor->quantization.is_per_channel();
    if (!fits) return unsupported("cannot normalize ", rule.input(0), " to ", rule.output());
  }
  auto attributes = rule.get<WithAxis>();
  LINNET_ASSIGN(attributes.axis, resolve_axis(attributes.axis, rule.shape(0).rank()));
  rule.set(attributes);
  return same_shape_as_input(rule);
}

Status local_response_shape(ShapeRule& rule) {
  const int32_t radius = rule.get<LocalResponse>().radius;
  LINNET_CHECK(radius >= 0, "radius ", radius, " is negative");
  return along_axis<LocalResponse>(rule);
}

Status instance_normalization_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 4));
  return same_shape_as_input(rule);
}

constexpr OpRow kRows[] = {
    {.op = Op::kSoftmax,
     .name = "SOFTMAX",
     .signature = "T -> N",
     .types = types::kLayerValues,
     .attributes = attribute_type<Softmax>(),
     .shape_rule = along_axis<Softmax>},
    {.op = Op::kLogSoftmax,
     .name = "LOG_SOFTMAX",
     .signature = "T -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Softmax>(),
     .shape_rule = along_axis<Softmax>},
    {.op = Op::kL2Normalization,
     .name = "L2_NORMALIZATION",
     .signature = "T -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Axis>(),
     .shape_rule = along_axis<Axis>},
    {.op = Op::kLocalResponseNormalization,
     .name = "LOCAL_RESPONSE_NORMALIZATION",
     .signature = "T -> T",
     .types = types::kLayerFloats,
     .attributes = attribute_type<LocalResponse>(),
     .shape_rule = local_response_shape},
    {.op = Op::kInstanceNormalization,
     .name = "INSTANCE_NORMALIZATION",
     .signature = "T -> T",
     .types = types::kLayerFloats,
     .attributes = attribute_type<InstanceNormalization>(),
     .shape_rule = instance_normalization_shape},
};

}  // namespace

std::span<const OpRow> normalization_rows() { return kRows; }

}  // namespace linnet
