// Stand-ins for the allocator and a few more libc functions, which watch them and make them fail.
#pragma once

#include <atomic>
#include <cstdint>

namespace linnet::system_faults {

inline std::atomic<int64_t> allocations;
inline std::atomic<int64_t> live_allocations;
inline std::atomic<int64_t> threads_started;
inline std::atomic<bool> threads_fail;

// Makes one allocation fail: the next but `skipped`.
void fail_allocation(int64_t skipped);
// Tells whether it came to that one. No later one fails.
bool allocation_has_failed();

}  // namespace linnet::system_faults
