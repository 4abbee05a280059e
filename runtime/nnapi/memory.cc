// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/memory.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <cerrno>

#include "runtime/base/mutex.h"

namespace linnet::nnapi {
namespace {

// Returns 0 or an errno value.
int sync_dma_buf(int fd, uint64_t moment, Side side) {
  // A write may cover only part of the buffer, so it needs the rest to be current too.
  dma_buf_sync request{moment | (side == Side::kInput ? DMA_BUF_SYNC_READ : DMA_BUF_SYNC_RW)};
  while (ioctl(fd, DMA_BUF_IOCTL_SYNC, &request) != 0) {
    if (errno != EINTR && errno != EAGAIN) return errno;
  }
  return 0;
}

Status check_region(size_t offset, size_t length, uint64_t size, const char* whole) {
  LINNET_CHECK(offset <= size && length <= size - offset, length, " bytes at offset ", offset,
               " run past the end of the ", whole, ", which has ", size);
  return {};
}

// Whether reading the byte would raise SIGBUS. This futex call has no effect but to make the kernel
// read the enclosing word, which fails with EFAULT instead of a signal.
bool is_past_end_of_file(const std::byte* byte) {
  const std::byte* word = byte - reinterpret_cast<uintptr_t>(byte) % sizeof(uint32_t);
  return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word, 0) < 0 && errno == EFAULT;
}

}  // namespace

Memory::Memory(Buffer buffer, std::optional<MemoryPurpose> purpose)
    : buffer_(std::move(buffer)),
      purpose_(std::move(purpose)),
      data_(buffer_.data()),
      size_(buffer_.size()) {}

Memory::Memory(std::unique_ptr<DeviceMemory> on_device, size_t size, MemoryPurpose purpose)
    : purpose_(std::move(purpose)),
      on_device_(std::move(on_device)),
      data_(on_device_->data()),
      size_(size) {}

Memory::Memory(Buffer buffer, ImageLayout image) : Memory(std::move(buffer)) {
  image_ = std::move(image);
}

std::shared_ptr<Memory> Memory::packed(std::shared_ptr<Memory> memory) {
  if (!memory->image_ || memory->image_->packed_bytes() == memory->size_) return memory;
  auto copy = std::make_shared<Memory>(Buffer(memory->image_->packed_bytes()), *memory->image_);
  copy->padded_original_ = std::move(memory);
  return copy;
}

Memory::~Memory() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

Result<std::shared_ptr<Memory>> Memory::map(int fd, size_t offset, size_t size, bool writable) {
  struct stat file;
  struct statfs file_system;
  if (fstat(fd, &file) != 0 || fstatfs(fd, &file_system) != 0) {
    const int problem = errno;
    return system_failure(cat("descriptor ", fd), problem);
  }
  // Touching a page beyond the end of a file would raise SIGBUS.
  LINNET_TRY(
      check_region(offset, size, S_ISREG(file.st_mode) ? file.st_size : PTRDIFF_MAX, "file"));
  auto memory = std::make_shared<Memory>(Buffer(0));
  memory->writable_ = writable;
  if (size == 0) return memory;

  const size_t lead = offset % sysconf(_SC_PAGESIZE);
  void* address = mmap(nullptr, lead + size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
                       fd, static_cast<off_t>(offset - lead));
  if (address == MAP_FAILED) return system_failure("the descriptor cannot be mapped", errno);
  memory->mapping_ = {static_cast<std::byte*>(address), lead + size};
  memory->data_ = memory->mapping_.data() + lead;
  memory->size_ = size;
  if (S_ISREG(file.st_mode) && file_system.f_type != DMA_BUF_MAGIC) {
    const int seals = fcntl(fd, F_GET_SEALS);
    memory->may_shrink_ = seals < 0 || (seals & F_SEAL_SHRINK) == 0;
    memory->is_named_file_ = file.st_nlink > 0;
  }
  if (file_system.f_type == DMA_BUF_MAGIC) {
    memory->dma_buf_ = UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, kMinDuplicateFd));
    if (!memory->is_dma_buf()) return system_failure("the descriptor cannot be kept", errno);
  }
  return memory;
}

Status Memory::check_range(size_t offset, size_t length) const {
  return check_region(offset, length, size_, "memory");
}

Status Memory::check_writable() const {
  LINNET_CHECK(writable_, "the memory is read-only");
  return {};
}

void Memory::hold() {
  holders_fork_generation_ = fork_generation();
  ++holds_;
}

void Memory::release() {
  if (--holds_ == 0) futex_wake_all(holds_);
}

Status Memory::begin_access(Side side) const {
  while (const uint32_t holds = holds_) {
    if (holders_fork_generation_ != fork_generation()) {
      return error(Code::kFailed, "an execution was using the memory when the process forked");
    }
    futex_wait(holds_, holds);
  }
  LINNET_CHECK(side == Side::kOutput || !purpose_ || written_.load(std::memory_order_acquire),
               "a memory from a descriptor is read before it has been written");
  if (may_shrink_ && is_past_end_of_file(&mapping_.back())) {
    return error(Code::kFailed, "the file behind a memory has been cut short");
  }
  // Needed before a write too, since the write may cover only part of the image.
  if (padded_original_ != nullptr) image_->pack(padded_original_->data_, data_);
  if (!is_dma_buf()) return {};
  const int problem = sync_dma_buf(dma_buf_.get(), DMA_BUF_SYNC_START, side);
  return problem == 0 ? Status() : system_failure("a dma-buf cannot be synchronized", problem);
}

void Memory::end_access(Side side) const {
  if (padded_original_ != nullptr && side == Side::kOutput)
    image_->unpack(data_, padded_original_->data_);
  if (is_dma_buf()) sync_dma_buf(dma_buf_.get(), DMA_BUF_SYNC_END, side);
}

void Memory::drop_pages(const void* first, size_t length) const {
  const size_t offset = static_cast<const std::byte*>(first) - mapping_.data();
  const size_t lead = offset % sysconf(_SC_PAGESIZE);
  madvise(mapping_.data() + offset - lead, lead + length, MADV_DONTNEED);
}

Status Memory::check_copy_from(const Memory& source) const {
  LINNET_TRY(check_writable());
  LINNET_CHECK(source.size_ == size_, "the source has ", source.size_,
               " bytes, and the destination ", size_);
  return source.purpose_ && purpose_ ? check_compatible(source.purpose_->type, purpose_->type)
                                     : Status();
}

Status Memory::copy_from(const Memory& source) {
  if (&source == this) return {};
  const Status status = source.access(Side::kInput, [&] {
    LINNET_TRY(check_copy_from(source));
    return access(Side::kOutput, [&] {
      if (source.on_device_ != nullptr) LINNET_TRY(source.on_device_->to_host());
      if (on_device_ != nullptr) on_device_->host_written();
      std::memmove(data_, source.data_, size_);
      return Status();
    });
  });
  set_written(status.ok());
  return status;
}

}  // namespace linnet::nnapi
