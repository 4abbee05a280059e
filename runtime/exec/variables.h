// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <vector>

#include "runtime/base/buffer.h"
#include "runtime/device/device.h"

namespace linnet {

// A tensor that lasts from run to run. Its value is a window in a larger buffer, so that a
// streaming model can drop its oldest rows by moving the window instead of copying.
class Variable {
 public:
  // See Model::variables.
  explicit Variable(Tensor start) : start_(std::move(start)) {}

  bool has_value() const { return value_.shape.has_rank(); }
  // Gives it its starting value.
  Status initialize();
  // In the layout that was last arranged.
  const Value& value() const { return value_; }

  // Converts the value to the layout that a partition wants, and returns its new address.
  std::byte* arrange(const StateLayout& layout) {
    if (layout.is_biased != is_biased_ || layout.advance > room_) [[unlikely]]
      rearrange(layout);
    return static_cast<std::byte*>(value_.data);
  }
  // The memory for a new value, if that is as large as the present one. Otherwise null.
  std::byte* memory_for(size_t bytes) {
    return has_value() && bytes == value_.capacity ? arrange({}) : nullptr;
  }

  // A value that lies in memory from `arrange` or `memory_for` is not copied.
  void assign(const Value& value, DType type) {
    const size_t advance =
        reinterpret_cast<uintptr_t>(value.data) - reinterpret_cast<uintptr_t>(value_.data);
    if (advance > room_ || !has_value()) return copy_from(value, type);
    room_ -= advance;
    value_.data = value.data;
    value_.shape = value.shape;
  }
  void reset() { value_.shape = Shape::unranked(); }

 private:
  void make_room(size_t bytes);
  void rearrange(const StateLayout& layout);
  void copy_from(const Value& value, DType type);

  Value value_{.shape = Shape::unranked()};  // `capacity` is the value's size, not the buffer's.
  // How far the window may move.
  size_t room_ = 0;
  bool is_biased_ = false;
  Buffer buffer_;
  Tensor start_;
};

// In the order of Model::variables. Sessions may share some, if they never run at the same time.
using Variables = std::vector<std::shared_ptr<Variable>>;

}  // namespace linnet
