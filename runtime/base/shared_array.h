// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

namespace linnet {

// An immutable array whose copies share their elements, for values that are copied far more often
// than they are made.
template <typename T>
class SharedArray {
 public:
  SharedArray() = default;
  SharedArray(std::initializer_list<T> values) : SharedArray(std::vector<T>(values)) {}
  SharedArray(std::vector<T> values) {
    if (values.empty()) return;
    const auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    *this = SharedArray(owner, *owner);
  }
  // Shares elements that `owner` keeps alive and unchanged.
  SharedArray(const std::shared_ptr<const void>& owner, std::span<const T> values)
      : first_(owner, values.data()), size_(values.size()) {}
  // Calls element(index) for each index, in order.
  template <typename Element>
  static SharedArray generate(size_t count, Element element) {
    std::vector<T> values(count);
    for (size_t index = 0; index < count; ++index) values[index] = static_cast<T>(element(index));
    return values;
  }

  bool empty() const { return size() == 0; }
  // One that has been moved from is empty.
  size_t size() const { return first_ != nullptr ? size_ : 0; }
  const T* data() const { return first_.get(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& operator[](size_t index) const { return data()[index]; }

  bool operator==(const SharedArray& other) const {
    return size() == other.size() && (first_ == other.first_ || std::ranges::equal(*this, other));
  }

 private:
  std::shared_ptr<const T> first_;
  size_t size_ = 0;
};

}  // namespace linnet
