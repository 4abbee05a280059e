// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>

namespace linnet {

struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  bool operator==(const Digest& other) const = default;
  struct Hash {
    size_t operator()(const Digest& digest) const noexcept { return digest.low; }
  };
};

// The 128-bit XXH3 hash of a sequence of values. Equal digests are taken for equal sequences.
class Fingerprint {
 public:
  Fingerprint() = default;
  Fingerprint(const Fingerprint&) = delete;
  Fingerprint& operator=(const Fingerprint&) = delete;

  template <typename... Values>
  Fingerprint& add(const Values&... values) {
    static_assert(
        ((std::is_scalar_v<Values> || std::has_unique_object_representations_v<Values>)&&...),
        "padding bytes would be hashed");
    (append(&values, sizeof values), ...);  // NOLINT(bugprone-sizeof-expression)
    return *this;
  }
  // Lengths go in too, so that no two sequences of lists give the same bytes.
  template <typename... Lists>
  Fingerprint& add_lists(const Lists&... lists) {
    (add_bytes(std::as_bytes(std::span(lists))), ...);
    return *this;
  }

  Digest digest();

 private:
  struct Stream;
  struct DeleteStream {
    void operator()(Stream* stream) const;
  };

  void add_bytes(std::span<const std::byte> bytes) {
    add(bytes.size());
    if (!bytes.empty()) append(bytes.data(), bytes.size());
  }
  void append(const void* bytes, size_t count) {
    if (count > sizeof pending_ - used_) return flush_with(bytes, count);
    std::memcpy(pending_ + used_, bytes, count);
    used_ += count;
  }
  void flush_with(const void* bytes, size_t count);

  // Most sequences are short, and are hashed in one call.
  std::byte pending_[512];
  size_t used_ = 0;
  std::unique_ptr<Stream, DeleteStream> stream_;
};

}  // namespace linnet
