// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <string_view>

namespace linnet {

// A hash, never 0, of a CPU set and the calling thread's scheduling policy and priority. A thread
// inherits these from its creator and may lack the right to change them, so a pooled thread serves
// only callers with the same key.
inline size_t scheduling_key(const cpu_set_t& cpus) {
  struct {
    cpu_set_t cpus;
    int policy;
    int priority;
  } facts{cpus, sched_getscheduler(0), 0};
  const int policy = facts.policy & ~SCHED_RESET_ON_FORK;
  if (sched_param real_time{}; policy == SCHED_FIFO || policy == SCHED_RR) {
    sched_getparam(0, &real_time);
    facts.priority = real_time.sched_priority;
  } else {
    facts.priority = getpriority(PRIO_PROCESS, 0);  // On Linux, the thread's own.
  }
  const std::string_view bytes(reinterpret_cast<const char*>(&facts), sizeof facts);
  return std::max<size_t>(std::hash<std::string_view>()(bytes), 1);
}

}  // namespace linnet
