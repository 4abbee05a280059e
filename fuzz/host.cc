// SPDX-License-Identifier: Apache-2.0

#include "fuzz/host.h"

#include <android/NeuralNetworks.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <new>
#include <string>

namespace {

constexpr size_t kLargestAllocation = 24 << 20;  // libFuzzer itself needs 20 MB.
constexpr size_t kLargestMapping = 2 << 20;

}  // namespace

// TFLite's dynamic tensors come from realloc, which should fail in the same way.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): ASan's name.
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=256";
}

// These replace ASan's operators, which would abort where an allocation should throw.
void* operator new(size_t size) {
  void* memory = size <= kLargestAllocation ? std::malloc(size) : nullptr;
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return size <= kLargestAllocation ? std::malloc(size) : nullptr;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

// The runtime maps its large buffers, so large anonymous mappings fail too. ASan could not guard
// them anyway.
extern "C" void* mmap(void* address, size_t length, int protection, int flags, int fd,
                      off_t offset) noexcept {
  static const auto next = reinterpret_cast<decltype(&mmap)>(dlsym(RTLD_NEXT, "mmap"));
  if ((flags & MAP_ANONYMOUS) == 0 || length <= kLargestMapping) {
    return next(address, length, protection, flags, fd, offset);
  }
  errno = ENOMEM;
  return MAP_FAILED;
}

namespace linnet::fuzz {
namespace {

#ifdef __x86_64__
constexpr const char* kInstructionSets[] = {"", "generic", "avx2", "avxvnni", "avx512"};
#else
constexpr const char* kInstructionSets[] = {"", "generic", "neon"};
#endif

// The values for LINNET_DEVICES: empty, and each suffix of the list of devices.
std::vector<std::string> device_lists() {
  setenv("LINNET_DELEGATE", LINNET_DELEGATE_LIBRARY, 1);
  uint32_t count = 0;
  ANeuralNetworks_getDeviceCount(&count);
  std::vector<std::string> lists = {""};
  while (count-- > 0) {
    ANeuralNetworksDevice* device = nullptr;
    const char* name = nullptr;
    ANeuralNetworks_getDevice(count, &device);
    ANeuralNetworksDevice_getName(device, &name);
    lists.push_back(name + ("," + lists.back()));
  }
  return lists;
}

}  // namespace

void choose_settings(uint32_t choice) {
  static const std::vector<std::string> lists = device_lists();
  setenv("LINNET_DEVICES", lists[(choice & 0xFF) % lists.size()].c_str(), 1);
  setenv("LINNET_ISA", kInstructionSets[(choice >> 8 & 0xFF) % std::size(kInstructionSets)], 1);
  setenv("LINNET_THREADS", (choice >> 16) % 4 == 3 ? "3" : "1", 1);
  setenv("LINNET_REPORT", (choice >> 18) % 16 == 15 ? "/dev/null" : "", 1);
  setenv("LINNET_LOOP_TIMEOUT", "0.002", 1);
  setenv("LINNET_LOG", "off", 0);
}

Bytes repeated(std::span<const uint8_t> pattern, size_t size) {
  Bytes bytes(size);
  for (size_t done = 0; done < size && !pattern.empty(); done += pattern.size()) {
    std::copy_n(pattern.data(), std::min(pattern.size(), size - done), &bytes[done]);
  }
  return bytes;
}

void require(bool condition, const char* promise) {
  if (condition) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

void require_few_descriptors() {
  const std::filesystem::directory_iterator descriptors("/proc/self/fd");
  require(std::distance(begin(descriptors), end(descriptors)) < 24, "no descriptor leaks");
}

}  // namespace linnet::fuzz
