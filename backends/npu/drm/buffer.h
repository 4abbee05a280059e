// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <unistd.h>

#include <cstdint>

#include "backends/npu/drm/node.h"

namespace linnet::drm {

// Owns a GEM handle, and its mapping and dma-buf once they are made. One thread uses it at a time.
class Buffer {
 public:
  Buffer() = default;
  // `address` is the buffer's device address, and `object` is the kernel's pointer to it, for
  // drivers that return these.
  Buffer(std::shared_ptr<const Node> node, uint32_t handle, size_t size, uint64_t address = 0,
         uint64_t object = 0)
      : node_(std::move(node)),
        handle_(handle),
        size_(size),
        address_(address),
        object_(object),
        process_(getpid()) {}
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  const Node& node() const { return *node_; }
  uint32_t handle() const { return handle_; }
  size_t size() const { return size_; }
  uint64_t address() const { return address_; }
  uint64_t object() const { return object_; }
  // Whether the buffer was made before a fork. The parent then owns the handle, so the child must
  // not close it.
  bool is_inherited() const { return process_ != getpid(); }

  // Takes the offset that the driver gave for mmap.
  Status map(uint64_t offset);
  std::byte* data() const { return data_; }

  // A sync_file that signals when the jobs queued so far have finished writing the buffer.
  Result<UniqueFd> export_fence();

 private:
  std::shared_ptr<const Node> node_;
  uint32_t handle_ = 0;
  size_t size_ = 0;
  uint64_t address_ = 0;
  uint64_t object_ = 0;
  pid_t process_ = 0;
  std::byte* data_ = nullptr;
  UniqueFd dma_buf_;
};

}  // namespace linnet::drm
