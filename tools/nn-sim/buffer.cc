// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "runtime/base/text.h"

namespace linnet::sim {
namespace {

constexpr char kName[] = "nn-sim dma-buf";
constexpr uint64_t kLargestBuffer = uint64_t{1} << 32;

// Takes over the descriptor.
std::shared_ptr<Buffer> map_buffer(int descriptor, uint64_t size) {
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) {
    close(descriptor);
    return nullptr;
  }
  return std::make_shared<Buffer>(descriptor, std::span(static_cast<uint8_t*>(data), size));
}

}  // namespace

FileId file_id(int descriptor, unsigned type) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || (status.st_mode & S_IFMT) != type) return 0;
  return status.st_ino ^ (uint64_t{status.st_dev} << 40);
}

std::shared_ptr<Buffer> Buffer::create(uint64_t size) {
  if (size > kLargestBuffer) return nullptr;
  size = (size + kPageBytes - 1) / kPageBytes * kPageBytes;
  const int descriptor = memfd_create(kName, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) return nullptr;
  if (ftruncate(descriptor, static_cast<off_t>(size)) != 0) {
    close(descriptor);
    return nullptr;
  }
  fcntl(descriptor, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL);
  return map_buffer(descriptor, size);
}

std::shared_ptr<Buffer> Buffer::import(int dma_buf) {
  struct stat status {};
  if (fstat(dma_buf, &status) != 0) return nullptr;
  return map_buffer(fcntl(dma_buf, F_DUPFD_CLOEXEC, 0), status.st_size);
}

bool Buffer::is_dma_buf(int descriptor) {
  std::array<char, 64> target{};
  return readlink(cat("/proc/self/fd/", descriptor).c_str(), target.data(), target.size() - 1) >
             0 &&
         std::string_view(target.data()).starts_with(cat("/memfd:", kName));
}

Buffer::Buffer(int descriptor, std::span<uint8_t> bytes)
    : descriptor_(descriptor), id_(file_id(descriptor, S_IFREG)), bytes_(bytes) {}

Buffer::~Buffer() {
  munmap(bytes_.data(), bytes_.size());
  close(descriptor_);
}

}  // namespace linnet::sim
