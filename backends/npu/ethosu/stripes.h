// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "backends/npu/ethosu/operation.h"

namespace linnet::ethosu {

// Whether operations can run interleaved, a few rows at a time. Every access to a storage that one
// of them writes must use the same rows and row stride.
bool can_run_in_stripes(std::span<const Operation> operations);

// The rows that each operation of a cascade computes in each iteration. The last operation advances
// by `height` rows per iteration, and each other one as far as its readers need.
class Stripes {
 public:
  // The operations must outlive this.
  Stripes(std::span<const Operation> operations, int32_t height);

  int iterations() const { return iterations_; }
  // The OFM rows that operation `index` computes in an iteration. They may be empty, and always are
  // for an iteration out of range.
  Interval made(int iteration, size_t index) const {
    return {done(iteration - 1, index), done(iteration, index)};
  }
  // The rows of the first operation's IFM that this iteration needs and no earlier one did.
  Interval newly_read(int iteration) const;

  // The heights of rolling buffers. For a storage that only these operations use:
  int32_t rows_between(int storage) const;
  // For the first IFM, which is prefetched one iteration ahead:
  int32_t rows_fetched() const;
  // For the last OFM, which is stored one iteration behind:
  int32_t rows_stored() const;

 private:
  int32_t done(int iteration, size_t index) const;
  int32_t read_by_first(int iteration) const;

  std::span<const Operation> operations_;
  int iterations_;
  // The rows that are complete after each iteration, as [iteration][operation].
  std::vector<int32_t> done_;
};

}  // namespace linnet::ethosu
