// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>

#include "tools/nn-sim/rocket/task.h"

namespace linnet::sim::rk3588 {

// The DPU's two lookup tables, with the faults that rockchip-npu-notes reports of them.
class Lut {
 public:
  explicit Lut(TaskRegisters& task);

  Status check() const;
  // Gives nothing where a board gives garbage: at an entry of 0, between or beside equal entries,
  // and beyond an end that has no slope.
  std::optional<int64_t> look_up(int64_t index) const;

 private:
  struct Table {
    std::vector<int16_t> entries;
    int spacing;
    int64_t start;
    int64_t slope;
    int slope_shift;
  };

  std::array<Table, 2> tables_;
};

}  // namespace linnet::sim::rk3588
