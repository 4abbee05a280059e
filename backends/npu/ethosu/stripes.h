#pragma once

#include <span>

#include "backends/npu/ethosu/operation.h"

namespace linnet::ethosu {

// Whether operations can take turns, each making a few rows: all that touch a storage which one of
// them writes must agree on its rows.
bool can_run_in_stripes(std::span<const Operation> operations);

// The rows that each of some operations makes in each step. In a step, the last operation advances
// by `height` rows, and each other one as far as its readers need.
class Stripes {
 public:
  // The operations must outlive this.
  Stripes(std::span<const Operation> operations, int32_t height);

  int steps() const { return steps_; }
  // Of an operation's OFM. They may be none, and are outside the steps.
  Interval made(int step, size_t index) const { return {done(step - 1, index), done(step, index)}; }
  // The rows of the first operation's IFM that a step is the first to need.
  Interval newly_read(int step) const;

  // The heights of rolling buffers. For a storage that only these operations use:
  int32_t rows_between(int storage) const;
  // For the first IFM, copied in a step ahead:
  int32_t rows_fetched() const;
  // For the last OFM, copied out a step behind:
  int32_t rows_stored() const;

 private:
  int32_t done(int step, size_t index) const;
  int32_t read_by_first(int step) const;

  std::span<const Operation> operations_;
  int steps_;
  // The rows that are made by the end of a step, as [step][operation].
  std::vector<int32_t> done_;
};

}  // namespace linnet::ethosu
