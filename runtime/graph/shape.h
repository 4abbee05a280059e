// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <string>

#include "runtime/base/status.h"
#include "runtime/graph/limits.h"

namespace linnet {

// Row-major dimensions. A dimension, or the rank, may be unknown until a plan is specialised.
class Shape {
 public:
  static constexpr int32_t kUnknown = -1;

  // A scalar.
  Shape() = default;
  // Takes at most kMaxRank dimensions. Use `checked` on anything that comes from outside.
  Shape(std::initializer_list<int32_t> dimensions) : Shape(dimensions.begin(), dimensions.end()) {}
  Shape(const int32_t* first, const int32_t* last) {
    for (; first != last; ++first) push_back(*first);
  }
  static constexpr Shape unranked() {
    Shape shape;
    shape.rank_ = -1;
    return shape;
  }
  // Refuses negative dimensions and whatever exceeds the limits.
  static Result<Shape> checked(std::span<const int64_t> dimensions);

  bool has_rank() const { return rank_ >= 0; }
  int rank() const { return std::max(rank_, 0); }
  bool is_static() const {
    return has_rank() && std::all_of(begin(), end(), [](int32_t size) { return size >= 0; });
  }
  // Of a static shape; saturates just above kMaxElements.
  int64_t elements() const { return product(0, rank()); }
  // Of the dimensions in [first, last).
  int64_t product(int first, int last) const;
  // Whether the two agree wherever both are known.
  bool is_compatible_with(const Shape& other) const;

  int32_t operator[](int axis) const { return dimensions_[axis]; }
  int32_t& operator[](int axis) { return dimensions_[axis]; }
  int32_t back() const { return rank_ > 0 ? dimensions_[rank_ - 1] : 1; }
  const int32_t* begin() const { return dimensions_.data(); }
  const int32_t* end() const { return begin() + rank(); }
  // The rank must be known and below kMaxRank.
  void push_back(int32_t dimension) { dimensions_[rank_++] = dimension; }

  // Unlike the default, this compiles to a few instructions.
  bool operator==(const Shape& other) const { return std::memcmp(this, &other, sizeof other) == 0; }

 private:
  int32_t rank_ = 0;
  std::array<int32_t, kMaxRank> dimensions_{};
};

// As "[1,?,3]".
std::string to_string(const Shape& shape);

}  // namespace linnet
