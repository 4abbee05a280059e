// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace linnet::sim {

// Jobs finish in the order of their submission, so a fence is a job's number. Fence 0 is always
// signalled.
using Fence = uint64_t;

// Identifies an open file, whichever duplicate of its descriptor is given. 0 unless the descriptor
// is open and has that S_IFMT `type`.
using FileId = uint64_t;
FileId file_id(int descriptor, unsigned type);

inline constexpr uint64_t kPageBytes = 4096;

// A GEM object. Its memory is a sealed memfd, which also stands in for its dma-buf.
class Buffer {
 public:
  // Zeroed, and rounded up to whole pages. Null if there is no memory.
  static std::shared_ptr<Buffer> create(uint64_t size);
  // Another view of an exported buffer.
  static std::shared_ptr<Buffer> import(int dma_buf);
  // Also true of dma-bufs that another process exported.
  static bool is_dma_buf(int descriptor);

  Buffer(int descriptor, std::span<uint8_t> bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  int descriptor() const { return descriptor_; }
  FileId id() const { return id_; }
  // What the program sees through its mappings.
  std::span<uint8_t> bytes() const { return bytes_; }

  uint64_t mmap_offset = 0;
  bool mappable = true;
  std::optional<uint32_t> dma_buf_access;  // O_RDONLY or O_RDWR, as it was first exported.
  Fence last_writer = 0;
  Fence last_user = 0;
  std::any driver_data;

 private:
  int descriptor_;
  FileId id_;
  std::span<uint8_t> bytes_;
};

}  // namespace linnet::sim
