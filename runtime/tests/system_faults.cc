// SPDX-License-Identifier: Apache-2.0

#include "runtime/tests/system_faults.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <new>

using namespace linnet::system_faults;

namespace {

std::atomic<int64_t> failing_allocation = -1;

bool is_refused() {
  if (allocations++ != failing_allocation) return false;
  errno = ENOMEM;
  return true;
}

void* counted(void* address) {
  live_allocations += address != nullptr;
  return address;
}

}  // namespace

void linnet::system_faults::fail_allocation(int64_t skipped) {
  failing_allocation = allocations + skipped;
}

bool linnet::system_faults::allocation_has_failed() {
  return failing_allocation.exchange(-1) < allocations;
}

#ifdef LINNET_SANITIZED  // The sanitizer has replaced malloc already.

void* operator new(size_t size, std::align_val_t alignment) {
  void* address = nullptr;
  if (is_refused() ||
      posix_memalign(&address, std::max(static_cast<size_t>(alignment), sizeof address), size)) {
    throw std::bad_alloc();
  }
  return counted(address);
}
void* operator new(size_t size) {
  return operator new (size, std::align_val_t{alignof(std::max_align_t)});
}
void* operator new(size_t size, const std::nothrow_t&) noexcept try {
  return operator new(size);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* address) noexcept {
  live_allocations -= address != nullptr;
  free(address);
}
void operator delete(void* address, size_t) noexcept { operator delete(address); }
void operator delete(void* address, std::align_val_t) noexcept { operator delete(address); }
void operator delete(void* address, size_t, std::align_val_t) noexcept { operator delete(address); }

#else

extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* address, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* address);

void* malloc(size_t size) noexcept { return is_refused() ? nullptr : counted(__libc_malloc(size)); }
// Only libc itself calls this one.
void* calloc(size_t count, size_t size) noexcept { return counted(__libc_calloc(count, size)); }
void* realloc(void* address, size_t size) noexcept {
  if (address == nullptr) return malloc(size);
  return is_refused() ? nullptr : __libc_realloc(address, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return is_refused() ? nullptr : counted(__libc_memalign(alignment, size));
}
void free(void* address) noexcept {
  live_allocations -= address != nullptr;
  __libc_free(address);
}

}  // extern "C"

#endif

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) noexcept {
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  threads_started += !threads_fail;
  return threads_fail ? EAGAIN : real(thread, attributes, function, argument);
}
