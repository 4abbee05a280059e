// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/table.h"

#include <array>

namespace linnet {
namespace {

using RowIndex = std::array<const OpRow*, static_cast<size_t>(Op::kCount)>;

RowIndex index_rows() {
  static constexpr OpRow kMissing{.op = Op::kCount, .name = "UNKNOWN", .signature = "*~ -> *~"};
  RowIndex index;
  index.fill(&kMissing);
  for (const auto family :
       {control_rows, convolution_rows, detection_rows, elementwise_rows, image_rows, indexing_rows,
        layout_rows, lookup_rows, normalization_rows, position_rows, recurrent_rows, reduction_rows,
        signal_rows, window_rows}) {
    for (const OpRow& row : family()) index[static_cast<size_t>(row.op)] = &row;
  }
  return index;
}

// Matches a node's inputs, and then its outputs, against OpRow::signature.
class SignatureMatcher {
 public:
  SignatureMatcher(const Graph& graph, TypeSet row_types) : graph_(graph), same_t_(row_types) {}

  Status match(std::string_view pattern, std::span<const TensorId> ids, const char* side) {
    size_t next = 0;
    for (size_t at = 0; at < pattern.size(); ++at) {
      const char letter = pattern[at];
      if (letter == ' ') continue;
      const char suffix = at + 1 < pattern.size() ? pattern[++at] : ' ';
      const bool optional = suffix == '?' || suffix == '~';
      const size_t end = suffix == '+' || suffix == '~' ? std::max(ids.size(), next + 1) : next + 1;
      for (; next < end; ++next) {
        if (next >= ids.size() || ids[next] == kNoTensor) {
          LINNET_CHECK(optional, side, " ", next, " is missing");
          continue;
        }
        const DType type = graph_.tensors[ids[next]].type;
        if (!accept(letter, type)) return unsupported(side, " ", next, " cannot be ", type);
      }
    }
    LINNET_CHECK(next >= ids.size(), ids.size(), " ", side, "s are too many");
    return {};
  }

 private:
  bool accept(char letter, DType type) {
    const TypeSet bit = type_bit(type);
    switch (letter) {
      case 'T':
        return (same_t_ &= bit) != 0;
      case 'U':
        return (same_u_ &= bit) != 0;
      case 'F':
        return (types::kFloats & bit) != 0;
      case 'I':
        return (types::kIndices & bit) != 0;
      case 'B':
        return types::kBool == bit;
      case 'C':
        return types::kComplex == bit;
      case 'W':
        return ((types::kNumbers | types::kPacked) & bit) != 0;
      case 'N':
        return (types::kNumbers & bit) != 0;
      default:
        return (types::kAny & bit) != 0;
    }
  }

  const Graph& graph_;
  TypeSet same_t_;
  TypeSet same_u_ = types::kAny;
};

}  // namespace

const OpRow& row_of(Op op) {
  static const RowIndex index = index_rows();
  return *index[static_cast<size_t>(op)];
}

AttributeType attribute_type_of(Op op) { return row_of(op).attributes; }

const char* to_string(Op op) { return row_of(op).name; }

std::string describe(const Node& node) {
  if (node.origin < 0) return to_string(node.op);
  return cat("operation ", node.origin, " (", node.op, ")");
}

Status check_signature(const Graph& graph, const Node& node) {
  const OpRow& row = row_of(node.op);
  LINNET_CHECK(!node.attributes.is_set() || node.attributes.type() == row.attributes,
               "its attributes are those of another operation");
  const std::string_view signature = row.signature;
  const size_t arrow = signature.find("->");
  SignatureMatcher matcher(graph, row.types);
  LINNET_TRY(matcher.match(signature.substr(0, arrow), node.inputs, "input"));
  return matcher.match(signature.substr(arrow + 2), node.outputs, "output");
}

}  // namespace linnet
