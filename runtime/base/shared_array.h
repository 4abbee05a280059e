// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <memory>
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
    if (!values.empty()) values_ = std::make_shared<const std::vector<T>>(std::move(values));
  }
  // Calls element(index) for each index, in order.
  template <typename Element>
  static SharedArray generate(size_t count, Element element) {
    std::vector<T> values(count);
    for (size_t index = 0; index < count; ++index) values[index] = static_cast<T>(element(index));
    return values;
  }

  bool empty() const { return values_ == nullptr; }
  size_t size() const { return empty() ? 0 : values_->size(); }
  const T* data() const { return empty() ? nullptr : values_->data(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& operator[](size_t index) const { return (*values_)[index]; }

  bool operator==(const SharedArray& other) const {
    return values_ == other.values_ || std::ranges::equal(*this, other);
  }

 private:
  std::shared_ptr<const std::vector<T>> values_;
};

}  // namespace linnet
