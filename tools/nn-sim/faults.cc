// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/faults.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace linnet::sim {
namespace {

bool covers(const Fault& fault, FaultKind kind, uint64_t count) {
  return fault.kind == kind && fault.first <= count && count <= fault.last;
}

}  // namespace

void complain(std::string_view reason) {
  std::fputs(cat("nn-sim: ", reason, "\n").c_str(), stderr);
  if (std::getenv(kStrictVariable) != nullptr) std::abort();
}

void FaultInjector::refresh() {
  const char* value = std::getenv(kFaultsVariable);
  const std::string_view list = value != nullptr ? value : "";
  if (list == list_) return;
  *this = {};
  list_ = list;
  const auto faults = parse_faults(list);
  if (faults.ok()) {
    faults_ = *faults;
  } else {
    complain(faults.status().message());
  }
}

bool FaultInjector::strikes(FaultKind kind, uint64_t count) const {
  return std::ranges::any_of(faults_, [&](const Fault& f) { return covers(f, kind, count); });
}

OperationSet FaultInjector::struck_operations(FaultKind kind, uint64_t count) const {
  OperationSet operations;
  for (const Fault& fault : faults_) {
    if (covers(fault, kind, count)) operations.add(fault.operation);
  }
  return operations;
}

bool FaultInjector::next_opening_fails() {
  refresh();
  return strikes(FaultKind::kDeny, ++openings_);
}

bool FaultInjector::next_allocation_fails() {
  refresh();
  return strikes(FaultKind::kAllocate, ++allocations_);
}

JobFaults FaultInjector::next_job() {
  refresh();
  ++jobs_;
  vanished_ |= strikes(FaultKind::kVanish, jobs_);
  return {strikes(FaultKind::kRefuse, jobs_), strikes(FaultKind::kHang, jobs_),
          struck_operations(FaultKind::kWrong, jobs_)};
}

OperationSet FaultInjector::next_stream() {
  refresh();
  return struck_operations(FaultKind::kReject, ++streams_);
}

bool FaultInjector::is_other_chip() {
  refresh();
  return strikes(FaultKind::kOtherChip, 1);
}

bool FaultInjector::vanished() {
  refresh();
  return vanished_;
}

}  // namespace linnet::sim
