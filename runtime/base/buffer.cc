// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <new>

namespace linnet {
namespace {

constexpr size_t kHugePage = 2 << 20;
// From this size up, zeroing one huge page is far quicker than faulting in the small pages.
constexpr size_t kLeastForHugePage = kHugePage / 2;
constexpr size_t kLeastPopulated = 64 << 10;

std::byte* page_of(std::byte* address) {
  return address - reinterpret_cast<uintptr_t>(address) % getpagesize();
}

size_t mapped_length(size_t size) {
  return size % kHugePage >= kLeastForHugePage ? round_up(size, kHugePage)
                                               : round_up(size, getpagesize());
}

// A cache of the last few freed mappings, so that a recompiled model or a new arena need not wait
// for fresh pages to be zeroed. MADV_FREE lets the kernel reclaim them at any time.
class SpareMappings {
 public:
  ~SpareMappings() { clear(); }

  // Null if no mapping has this length. All are then unmapped, so that they never add to the
  // process's peak memory.
  std::byte* take(size_t length) {
    for (Slot& slot : slots_) {
      uintptr_t entry = slot.load();
      if (length_of(entry) == length && slot.compare_exchange_strong(entry, 0))
        return address_of(entry);
    }
    clear();
    return nullptr;
  }

  void give(std::byte* bytes, size_t length) {
    if (length <= kLongest && madvise(bytes, length, MADV_FREE) == 0) {
      for (Slot& slot : slots_) {
        uintptr_t empty = 0;
        if (slot.compare_exchange_strong(empty,
                                         reinterpret_cast<uintptr_t>(bytes) + length / kUnit))
          return;
      }
    }
    munmap(bytes, length);
  }

 private:
  // A mapping starts on a huge page, which leaves the low bits of its address for its length.
  using Slot = std::atomic<uintptr_t>;
  static constexpr size_t kUnit = 4096;
  static constexpr size_t kLongest = 16 << 20;
  static size_t length_of(uintptr_t entry) { return entry % kHugePage * kUnit; }
  static std::byte* address_of(uintptr_t entry) {
    return reinterpret_cast<std::byte*>(entry - entry % kHugePage);
  }

  void clear() {
    for (Slot& slot : slots_) {
      if (const uintptr_t entry = slot.exchange(0)) munmap(address_of(entry), length_of(entry));
    }
  }

  Slot slots_[4] = {};
};

constinit SpareMappings spare_mappings;

// Huge pages save page faults in the first run, and TLB misses in every later one.
std::byte* map_on_huge_page(size_t size) {
  if (size > SIZE_MAX / 2) throw std::bad_alloc();
  const size_t length = mapped_length(size);
  if (std::byte* spare = spare_mappings.take(length)) return spare;
  void* mapped =
      mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  std::byte* bytes = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(bytes + length, kHugePage - before);
  madvise(bytes, length, MADV_HUGEPAGE);
  populate(bytes + length / kHugePage * kHugePage, bytes + size);
  return bytes;
}

// Memory that malloc has used before mostly is, and `populate` would still walk all its pages.
bool is_resident(std::byte* address) {
  unsigned char state = 0;
  return mincore(page_of(address), 1, &state) == 0 && (state & 1) != 0;
}

std::byte* allocate(size_t size) {
  if (size >= kLeastForHugePage) return map_on_huge_page(size);
  auto* bytes = static_cast<std::byte*>(::operator new (size, std::align_val_t{kBufferAlignment}));
  if (size >= kLeastPopulated && !is_resident(bytes + size / 2)) populate(bytes, bytes + size);
  return bytes;
}

}  // namespace

void populate(std::byte* begin, std::byte* end) {
  // MADV_POPULATE_WRITE, which old headers lack. Old kernels refuse it, which does no harm.
  constexpr int kPopulateWrite = 23;
  if (begin < end) madvise(page_of(begin), end - page_of(begin), kPopulateWrite);
}

Buffer::Buffer(size_t size) : bytes_(allocate(size), Release{size}) {}

void Buffer::Release::operator()(std::byte* bytes) const {
  if (size >= kLeastForHugePage) {
    spare_mappings.give(bytes, mapped_length(size));
  } else {
    ::operator delete (bytes, std::align_val_t{kBufferAlignment});
  }
}

}  // namespace linnet
