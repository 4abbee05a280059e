// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <memory>

namespace linnet {

constexpr size_t kBufferAlignment = 64;

template <typename T, typename U>
constexpr T divide_up(T value, U step) {
  return (value + static_cast<T>(step) - 1) / static_cast<T>(step);
}
template <typename T, typename U>
constexpr T round_up(T value, U step) {
  return divide_up(value, step) * static_cast<T>(step);
}

// Prefaults a range in one system call, which is several times faster than a fault for each page.
void populate(std::byte* begin, std::byte* end);

// Uninitialised bytes that start on a cache line. Allocation throws std::bad_alloc.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size);

  std::byte* data() const { return bytes_.get(); }
  size_t size() const { return bytes_ ? bytes_.get_deleter().size : 0; }
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

  // Makes room for `size` bytes. Growing loses the contents.
  void reserve(size_t size) {
    if (!bytes_ || size > this->size()) *this = Buffer(size);
  }
  // As `reserve`, but grows by at least a quarter, for sizes that keep creeping up.
  void reserve_ahead(size_t size) {
    if (bytes_ && size <= this->size()) return;
    const size_t ahead = this->size() + this->size() / 4;
    bytes_ = nullptr;
    *this = Buffer(size > ahead ? size : ahead);
  }

 private:
  struct Release {
    size_t size;
    void operator()(std::byte* bytes) const;
  };
  std::unique_ptr<std::byte, Release> bytes_;
};

}  // namespace linnet
