// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/nn-sim/options.h"

namespace linnet::sim {

// Writes "nn-sim: " and the reason for refusing something to standard error, and aborts under
// --strict. Injected faults are silent.
void complain(std::string_view reason);

// Complains, and returns the negated error number, as an ioctl does.
template <typename... Pieces>
int refuse(int error_number, const Pieces&... pieces) {
  complain(cat(pieces...));
  return -error_number;
}

class OperationSet {
 public:
  void add(Operation operation) { bits_ |= bit(operation); }
  bool contains(Operation operation) const {
    return (bits_ & (bit(Operation::kAny) | bit(operation))) != 0;
  }

 private:
  static uint32_t bit(Operation operation) { return 1U << static_cast<int>(operation); }

  uint32_t bits_ = 0;
};

struct JobFaults {
  bool refused = false;
  bool hung = false;
  OperationSet wrong_operations = {};

  bool wrong(Operation operation) const { return wrong_operations.contains(operation); }
};

// Counts a process's openings, allocations, command streams and jobs, and says which of them fail.
// A test may change NN_SIM_FAULTS as it runs, which restarts the counts.
class FaultInjector {
 public:
  bool next_opening_fails();
  bool next_allocation_fails();
  JobFaults next_job();
  // The operations for which the driver rejects the next command stream.
  OperationSet next_stream();
  bool vanished();
  bool is_other_chip();

 private:
  void refresh();
  bool strikes(FaultKind kind, uint64_t count) const;
  OperationSet struck_operations(FaultKind kind, uint64_t count) const;

  std::string list_;
  std::vector<Fault> faults_;
  uint64_t openings_ = 0;
  uint64_t allocations_ = 0;
  uint64_t streams_ = 0;
  uint64_t jobs_ = 0;
  bool vanished_ = false;
};

}  // namespace linnet::sim
