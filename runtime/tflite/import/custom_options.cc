// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/custom_options.h"

#include "runtime/graph/elements.h"

namespace linnet::tflite {
namespace {

// The fields of a protocol buffer, up to the first that is neither a varint nor a string.
class ProtoFields {
 public:
  explicit ProtoFields(std::string_view bytes) : rest_(bytes) {}

  bool next() {
    constexpr uint64_t kVarint = 0;
    constexpr uint64_t kLengthDelimited = 2;
    const uint64_t tag = varint();
    field = tag >> 3;
    number = varint();
    text = rest_.substr(0, tag % 8 == kLengthDelimited ? number : 0);
    rest_.remove_prefix(text.size());
    return field != 0 && (tag % 8 == kVarint || tag % 8 == kLengthDelimited);
  }

  uint64_t field = 0;
  uint64_t number = 0;
  std::string_view text;

 private:
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view rest_;
};

}  // namespace

// The copy is aligned, and its extra NUL ends a key that the verifier lets run to the end.
FlexBuffer::FlexBuffer(std::span<const uint8_t> bytes) {
  constexpr size_t kMostBytes = 1 << 18;
  if (bytes.size() >= kMostBytes) return;
  bytes_.assign(bytes.begin(), bytes.end());
  bytes_.push_back(0);
  std::vector<uint8_t> visited;
  if (flexbuffers::VerifyBuffer(bytes_.data(), bytes.size(), &visited)) {
    root_ = flexbuffers::GetRoot(bytes_.data(), bytes.size());
  }
}

double NumberMap::number(const char* key, std::optional<double> fallback) {
  const flexbuffers::Reference value = buffer_.root().AsMap()[key];
  if (value.IsNumeric() || value.IsBool())
    return value.IsBool() ? value.AsBool() : value.AsDouble();
  if (!fallback && missing_ == nullptr) missing_ = key;
  return fallback.value_or(0);
}

int32_t NumberMap::integer(const char* key, std::optional<double> fallback) {
  return static_cast<int32_t>(saturate(number(key, fallback), range_of(DType::kInt32)));
}

// The options are a vector of the operator's name and a serialized TensorFlow NodeDef. Each of the
// NodeDef's `attr` entries holds a name and then a value.
uint64_t flex_attribute(std::span<const uint8_t> options, std::string_view name) {
  constexpr uint64_t kAttributeField = 5;
  const FlexBuffer buffer(options);
  const flexbuffers::Reference stored = buffer.root().AsVector()[1];
  if (!stored.IsString()) return 0;
  for (ProtoFields node({stored.AsString().c_str(), stored.AsString().size()}); node.next();) {
    ProtoFields entry(node.text);
    if (node.field != kAttributeField || !entry.next() || entry.text != name || !entry.next())
      continue;
    ProtoFields value(entry.text);
    return value.next() ? value.number : 0;
  }
  return 0;
}

}  // namespace linnet::tflite
