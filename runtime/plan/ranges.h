// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/base/text.h"

namespace linnet {

// As "0-3, 7".
inline std::string ranges_of(const std::vector<int>& numbers) {
  std::string text;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += cat(first > 0 ? ", " : "", numbers[first]);
    if (last > first) text += cat("-", numbers[last]);
  }
  return text;
}

}  // namespace linnet
