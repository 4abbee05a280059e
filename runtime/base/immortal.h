// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <new>

namespace linnet {

// A static object that is never destroyed, so that other threads may still use it during exit.
template <typename T>
class Immortal {
 public:
  Immortal() : object_(new (storage_) T()) {}
  T& get() const { return *object_; }

 private:
  alignas(T) std::byte storage_[sizeof(T)];
  T* object_;
};

}  // namespace linnet
