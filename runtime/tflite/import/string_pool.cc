#include "runtime/tflite/import/string_pool.h"

#include <cstring>

namespace linnet::tflite {

int32_t PackedStrings::word(int64_t index) const {
  int32_t value = 0;
  std::memcpy(&value, data_ + index * sizeof value, sizeof value);
  return value;
}

Result<PackedStrings> PackedStrings::read(const void* data, size_t bytes) {
  const PackedStrings strings(static_cast<const char*>(data), bytes);
  const auto words = static_cast<int64_t>(bytes / sizeof(int32_t));
  LINNET_CHECK(data != nullptr && words >= 2 && strings.size() >= 0 && strings.size() <= words - 2,
               "its ", bytes, " bytes do not start with a count of strings and their offsets");
  return strings;
}

Result<std::string_view> PackedStrings::at(int32_t index) const {
  LINNET_CHECK(index >= 0 && index < size(), "there is no string ", index, " among ", size());
  const int32_t begin = word(index + 1);
  const int32_t end = word(index + 2);
  LINNET_CHECK(begin >= 0 && begin <= end && static_cast<size_t>(end) <= bytes_, "string ", index,
               " does not lie inside its ", bytes_, " bytes");
  return std::string_view(data_ + begin, data_ + end);
}

StringPool::StringPool() : slots_(4, kFree) { slot_of("") = 0; }

std::string_view StringPool::operator[](int32_t index) const {
  if (index <= 0 || index >= std::ssize(ends_)) return "";
  return {text_.data() + ends_[index - 1], text_.data() + ends_[index]};
}

int32_t& StringPool::slot_of(std::string_view text) {
  for (size_t at = std::hash<std::string_view>()(text);; ++at) {
    int32_t& slot = slots_[at & (slots_.size() - 1)];
    if (slot == kFree || (*this)[slot] == text) return slot;
  }
}

int32_t StringPool::intern(std::string_view text) {
  if (2 * ends_.size() >= slots_.size()) {
    ends_.reserve(slots_.size());
    slots_ = std::vector<int32_t>(2 * slots_.size(), kFree);
    for (int32_t index = 0; index < std::ssize(ends_); ++index) slot_of((*this)[index]) = index;
  }
  int32_t& slot = slot_of(text);
  if (slot != kFree) return slot;
  text_.resize(ends_.back());
  ends_.push_back(text_.append(text).size());
  return slot = static_cast<int32_t>(ends_.size() - 1);
}

Status StringPool::intern(const void* packed, size_t bytes, int64_t count,
                          std::vector<int32_t>& indices) {
  indices.clear();
  if (count == 0) return {};
  LINNET_ASSIGN(const PackedStrings strings, PackedStrings::read(packed, bytes));
  LINNET_CHECK(strings.size() == count, "it holds ", strings.size(),
               " strings, but its shape needs ", count);
  for (int32_t i = 0; i < count; ++i) {
    LINNET_ASSIGN(const std::string_view text, strings.at(i));
    indices.push_back(intern(text));
  }
  return {};
}

// Going backwards leaves no gap in another string's sequence of probes.
void StringPool::forget_the_rest() {
  for (; ends_.size() > kept_; ends_.pop_back()) {
    slot_of((*this)[static_cast<int32_t>(ends_.size() - 1)]) = kFree;
  }
}

}  // namespace linnet::tflite
