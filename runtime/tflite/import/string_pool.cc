// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/string_pool.h"

#include <xxhash.h>

#include <bit>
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

std::string_view StringPool::operator[](int32_t index) const {
  if (index <= 0 || index >= std::ssize(entries_)) return "";
  return {text_.data() + entries_[index - 1].end, text_.data() + entries_[index].end};
}

template <typename Matches>
StringPool::Slot& StringPool::probe(uint32_t hash, const Matches& matches) {
  for (size_t at = hash;; ++at) {
    Slot& slot = slots_[at & (slots_.size() - 1)];
    if (slot.index == kFree || (slot.hash == hash && matches(slot.index))) return slot;
  }
}

StringPool::Slot& StringPool::slot_of(int32_t index) {
  return probe(entries_[index].hash, [&](int32_t found) { return found == index; });
}

[[gnu::noinline]] int32_t StringPool::add(std::string_view text, uint32_t hash) {
  const auto next = static_cast<int32_t>(entries_.size());
  if (2 * entries_.size() > slots_.size()) {
    slots_ = std::vector<Slot>(std::bit_ceil(2 * entries_.size()));
    for (int32_t index = 1; index < next; ++index) slot_of(index) = {index, entries_[index].hash};
  }
  text_.resize(entries_.back().end);
  text_.insert(text_.end(), text.begin(), text.end());
  entries_.push_back({text_.size(), hash});
  slot_of(next) = {next, hash};
  return next;
}

int32_t StringPool::intern(std::string_view text) {
  if (text.empty()) return 0;
  const auto hash = static_cast<uint32_t>(XXH3_64bits(text.data(), text.size()));
  const Slot& slot = probe(hash, [&](int32_t index) { return (*this)[index] == text; });
  return slot.index != kFree ? slot.index : add(text, hash);
}

[[gnu::hot, gnu::flatten]] Status StringPool::intern(const void* packed, size_t bytes,
                                                     int64_t count, std::vector<int32_t>& indices) {
  if (count == 0) return {};
  LINNET_ASSIGN(const PackedStrings strings, PackedStrings::read(packed, bytes));
  LINNET_CHECK(strings.size() == count, "it holds ", strings.size(),
               " strings, but its shape needs ", count);
  indices.resize(count);
  for (int32_t i = 0; i < count; ++i) {
    LINNET_ASSIGN(const std::string_view text, strings.at(i));
    indices[i] = intern(text);
  }
  return {};
}

// Removing in reverse order of insertion leaves no gap in another string's probe sequence.
[[gnu::hot]] void StringPool::forget_the_rest() {
  for (; entries_.size() > kept_; entries_.pop_back())
    slot_of(static_cast<int32_t>(entries_.size() - 1)) = {};
}

}  // namespace linnet::tflite
