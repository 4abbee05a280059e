// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>
#include <typeinfo>

namespace linnet {

// A type ID for an attribute struct: the address of that struct's default value. Null for none.
using AttributeType = const void*;

template <typename T>
inline T default_attributes{};  // Not const, or the linker could merge those of two types.

template <typename T>
constexpr AttributeType attribute_type() {
  return &default_attributes<T>;
}

// A node's typed attributes: one plain struct, of the type that the operation's OpRow names.
class Attributes {
 public:
  Attributes() = default;
  template <typename T>
  Attributes(const T& value) : type_(attribute_type<T>()) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof bytes_);
    [[maybe_unused]] T* stored = new (bytes_) T(value);
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(stored);  // So that equal attributes hash alike.
#endif
  }

  // Attributes that were never set read as the defaults of the `declared` type. To ask for another
  // type is a bug, which must fail the caller's request rather than give a wrong result.
  template <typename T>
  const T& get(AttributeType declared) const {
    if ((is_set() ? type_ : declared) != attribute_type<T>()) throw std::bad_cast();
    return is_set() ? *std::launder(reinterpret_cast<const T*>(bytes_)) : default_attributes<T>;
  }

  AttributeType type() const { return type_; }
  bool is_set() const { return type_ != nullptr; }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  AttributeType type_ = nullptr;
  alignas(8) std::byte bytes_[80] = {};
};

}  // namespace linnet
