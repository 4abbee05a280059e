#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>

namespace linnet {

// A node's typed attributes: one plain struct from runtime/ops/attributes.h. A struct that was
// never set reads as its defaults.
class Attributes {
 public:
  Attributes() = default;
  template <typename T>
  Attributes(const T& value) : type_(&kDefaults<T>) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof bytes_);
    [[maybe_unused]] T* stored = new (bytes_) T(value);
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(stored);  // So that equal attributes hash alike.
#endif
  }

  template <typename T>
  const T& get() const {
    if (type_ != &kDefaults<T>) return kDefaults<T>;
    return *std::launder(reinterpret_cast<const T*>(bytes_));
  }

  bool is_set() const { return type_ != nullptr; }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  template <typename T>
  static inline T kDefaults{};  // Not const, or the linker could merge those of two types.

  const void* type_ = nullptr;
  alignas(8) std::byte bytes_[80] = {};
};

}  // namespace linnet
