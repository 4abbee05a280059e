// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <optional>
#include <set>

#include "runtime/base/buffer.h"
#include "runtime/base/futex.h"
#include "runtime/base/unique_fd.h"
#include "runtime/device/memory.h"
#include "runtime/nnapi/image.h"
#include "runtime/nnapi/operand_type.h"

namespace linnet::nnapi {

enum class Side { kInput, kOutput };

inline const char* to_string(Side side) { return side == Side::kInput ? "input" : "output"; }

// One input or output of one compilation.
struct Role {
  uint64_t compilation;
  Side side;
  uint32_t index;
  bool operator<(const Role& other) const {
    return std::tie(compilation, side, index) <
           std::tie(other.compilation, other.side, other.index);
  }
};

// What a memory from a descriptor holds, and where it may be used.
struct MemoryPurpose {
  OperandType type;
  std::set<Role> roles;
};

// Bytes that the CPU can address: a mapped descriptor, an allocation, or the CPU's copy of a
// device's buffer. Thread-safe.
class Memory {
 public:
  static Result<std::shared_ptr<Memory>> map(int fd, size_t offset, size_t size, bool writable);
  explicit Memory(Buffer buffer, std::optional<MemoryPurpose> purpose = {});
  Memory(std::unique_ptr<DeviceMemory> on_device, size_t size, MemoryPurpose purpose);
  Memory(Buffer buffer, ImageLayout image);
  ~Memory();

  // Returns `memory`, unless it is an image with padded rows. For such an image, returns a private
  // copy without the padding, which begin_access and end_access synchronize with the image.
  static std::shared_ptr<Memory> packed(std::shared_ptr<Memory> memory);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  const std::optional<MemoryPurpose>& purpose() const { return purpose_; }
  bool is_image() const { return image_.has_value(); }
  bool is_dma_buf() const { return dma_buf_.valid(); }
  // Whether it maps a file that is linked in a file system, where any program may overwrite it.
  bool is_named_file() const { return is_named_file_; }
  DeviceMemory* on_device() const { return on_device_.get(); }

  Status check_range(size_t offset, size_t length) const;
  Status check_writable() const;

  // These bracket the CPU's reading (kInput) or writing (kOutput), which keeps a dma-buf coherent.
  // A memory from a descriptor can be read only if its last write succeeded, and a mapped file must
  // not have been truncated. For device memory, the caller must also synchronize the host and
  // device copies, through DeviceMemory.
  Status begin_access(Side side) const;
  void end_access(Side side) const;
  void set_written(bool succeeded) { written_.store(succeeded, std::memory_order_release); }

  // Between `hold` and `release`, begin_access blocks. An execution holds its device memories
  // because its NPU job's fence signals before the execution ends: long before, if the job has
  // failed and the CPU must redo the work.
  void hold();
  void release();

  // Runs `use` between begin_access and end_access.
  template <typename Use>
  Status access(Side side, Use&& use) const {
    LINNET_TRY(begin_access(side));
    const Status status = without_exceptions(use);
    end_access(side);
    return status;
  }

  // Drops a mapped file's pages from the resident set. A later access faults them in again.
  void drop_pages(const void* first, size_t length) const;

  Status copy_from(const Memory& source);

 private:
  Status check_copy_from(const Memory& source) const;

  Buffer buffer_;
  std::optional<MemoryPurpose> purpose_;
  std::optional<ImageLayout> image_;
  std::shared_ptr<Memory> padded_original_;
  std::span<std::byte> mapping_;
  UniqueFd dma_buf_;
  std::unique_ptr<DeviceMemory> on_device_;
  Futex holds_ = 0;
  std::atomic<uint32_t> holders_fork_generation_ = 0;
  std::byte* data_;
  size_t size_;
  bool writable_ = true;
  bool is_named_file_ = false;
  bool may_shrink_ = false;
  std::atomic<bool> written_ = false;
};

}  // namespace linnet::nnapi

struct ANeuralNetworksMemory : linnet::nnapi::Handle<linnet::nnapi::Memory> {};
