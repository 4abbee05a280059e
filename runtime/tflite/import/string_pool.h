// SPDX-License-Identifier: Apache-2.0

// String tensors. In a graph each element is an index into a pool, so that the kernels for numbers
// move and compare them. TFLite packs a tensor as int32s (the count, each string's offset, and the
// size of the whole) followed by the strings' bytes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/base/status.h"

namespace linnet::tflite {

class PackedStrings {
 public:
  // The bytes need no alignment, and must outlive the result.
  static Result<PackedStrings> read(const void* data, size_t bytes);

  int32_t size() const { return word(0); }
  Result<std::string_view> at(int32_t index) const;

  // `string_at` gives a std::string_view for each index below `count`.
  template <typename StringAt>
  static Result<size_t> bytes_for(int64_t count, const StringAt& string_at) {
    auto bytes = static_cast<uint64_t>(count + 2) * sizeof(int32_t);
    for (int64_t i = 0; i < count && bytes <= INT32_MAX; ++i) bytes += string_at(i).size();
    LINNET_CHECK(bytes <= INT32_MAX, "a tensor's strings take more than 2 GiB");
    return bytes;
  }
  template <typename StringAt>
  static void write(int64_t count, const StringAt& string_at, char* data) {
    auto* words = reinterpret_cast<int32_t*>(data);
    words[0] = static_cast<int32_t>(count);
    words[1] = static_cast<int32_t>((count + 2) * sizeof(int32_t));
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view text = string_at(i);
      words[i + 2] =
          words[i + 1] + static_cast<int32_t>(text.copy(data + words[i + 1], text.size()));
    }
  }

 private:
  PackedStrings(const char* data, size_t bytes) : data_(data), bytes_(bytes) {}
  int32_t word(int64_t index) const;

  const char* data_;
  size_t bytes_;
};

// The strings of one translation of a model. Index 0 is the empty string.
class StringPool {
 public:
  // `text` must not lie in the pool.
  int32_t intern(std::string_view text);
  // Interns each string of a packed tensor, which must have `count` of them.
  Status intern(const void* packed, size_t bytes, int64_t count, std::vector<int32_t>& indices);
  // Valid until the next string is added. An unknown index gives the empty string.
  std::string_view operator[](int32_t index) const;

  // `forget_the_rest` drops the strings that were added since the last `keep_all`. So a run's
  // strings are gone before the next, unless a constant or a hash table holds them.
  void keep_all() { kept_ = entries_.size(); }
  void forget_the_rest();

 private:
  static constexpr int32_t kFree = -1;
  struct Slot {
    int32_t index = kFree;
    uint32_t hash = 0;
  };
  struct Entry {
    size_t end;  // In `text_`.
    uint32_t hash;
  };

  // The first slot from this hash on that is free, or has the hash and a string that matches.
  template <typename Matches>
  Slot& probe(uint32_t hash, const Matches& matches);
  Slot& slot_of(int32_t index);
  int32_t add(std::string_view text, uint32_t hash);

  std::vector<char> text_;
  std::vector<Entry> entries_ = {{}};
  // A hash table with linear probing, at most half full.
  std::vector<Slot> slots_ = std::vector<Slot>(1);
  size_t kept_ = 1;
};

}  // namespace linnet::tflite
