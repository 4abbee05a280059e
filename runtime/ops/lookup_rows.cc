// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/block_scales.h"
#include "runtime/ops/recurrent_attributes.h"
#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

// The output has one of the table's rows for each element of the first input.
Status set_looked_up_rows(ShapeRule& rule, size_t table, int least_rank) {
  LINNET_TRY(rule.expect_rank(0, 1));
  Shape shape = rule.shape(table);
  LINNET_CHECK(shape.rank() >= least_rank, "the table has shape ", shape, ", but needs rank ",
               least_rank, " or more");
  shape[0] = rule.shape(0)[0];
  return rule.set_output(0, shape);
}

Status embedding_shapes(ShapeRule& rule) {
  const Tensor& table = rule.input(1);
  LINNET_CHECK(is_float(rule.output().type) ||
                   (rule.output().type == table.type && !table.quantization.is_per_channel()),
               "a table of ", table, " cannot give ", rule.output().type);
  LINNET_CHECK(!is_packed(table.type) ||
                   table.shape.product(1, table.shape.rank()) * element_bits(table.type) % 8 == 0,
               "the rows of ", table, " are not whole bytes");
  if (rule.has_input(2)) {
    LINNET_CHECK(is_float(rule.output().type), "block scales need a float output");
    LINNET_TRY(check_block_scales(table, rule.input(2)));
  }
  return set_looked_up_rows(rule, 1, 2);
}

Status hashtable_shapes(ShapeRule& rule) {
  LINNET_TRY(set_looked_up_rows(rule, 2, 1));
  LINNET_TRY(rule.expect_shape(1, {rule.shape(2)[0]}));
  return rule.set_output(1, rule.shape(0));
}

Status lsh_shapes(ShapeRule& rule) {
  constexpr int kMaxBits = 32;
  LINNET_TRY(rule.expect_rank(0, 2));
  const Shape& seeds = rule.shape(0);
  LINNET_CHECK(seeds[1] <= kMaxBits, "a hash has ", seeds[1], " bits, above ", kMaxBits);
  LINNET_CHECK(rule.shape(1).rank() >= 1 && rule.shape(1).elements() > 0, "the input has shape ",
               rule.shape(1), ", which leaves no row to hash");
  if (rule.has_input(2) && rule.shape(2).elements() > 0) {
    LINNET_TRY(rule.expect_shape(2, {rule.shape(1)[0]}));
  }
  const bool is_dense = rule.get<LshProjection>().kind == LshProjection::Kind::kDense;
  return rule.set_output(0, {is_dense ? seeds[0] * seeds[1] : seeds[0]});
}

constexpr OpRow kRows[] = {
    {.op = Op::kEmbeddingLookup,
     .name = "EMBEDDING_LOOKUP",
     .signature = "I W F? -> N",
     .shape_rule = embedding_shapes},
    {.op = Op::kHashtableLookup,
     .name = "HASHTABLE_LOOKUP",
     .signature = "I I T -> T N",
     .shape_rule = hashtable_shapes},
    {.op = Op::kLshProjection,
     .name = "LSH_PROJECTION",
     .signature = "F * F? -> T",
     .types = type_bit(DType::kInt32),
     .attributes = attribute_type<LshProjection>(),
     .shape_rule = lsh_shapes},
};

}  // namespace

std::span<const OpRow> lookup_rows() { return kRows; }

}  // namespace linnet
