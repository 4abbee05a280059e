// SPDX-License-Identifier: Apache-2.0

// Replacements for the allocator and pthread_create, which count calls and inject failures.
#pragma once

#include <atomic>
#include <cstdint>

namespace linnet::system_faults {

inline std::atomic<int64_t> allocations;
inline std::atomic<int64_t> live_allocations;
inline std::atomic<int64_t> threads_started;
inline std::atomic<bool> threads_fail;

// Makes one allocation fail, after `skipped` more have succeeded.
void fail_allocation(int64_t skipped);
// Whether that allocation was reached. No later one will fail.
bool allocation_has_failed();

}  // namespace linnet::system_faults
