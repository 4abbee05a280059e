// SPDX-License-Identifier: Apache-2.0

// The part of Linux that is the same for every NPU: the DRM core, dma-buf and sync_file. Each
// process has one of its own. Calls return a negated error number on failure.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "tools/nn-sim/npu.h"
#include "tools/nn-sim/scheduler.h"

namespace linnet::sim {

class Kernel {
 public:
  explicit Kernel(std::unique_ptr<Npu> npu) : npu_(std::move(npu)) {}

  // System calls. An empty result means that the descriptor is not the simulator's.
  int open(int flags);
  bool has_device();
  NodePlace place() const { return npu_->place(); }
  // A descriptor with the text of the platform device's uevent file.
  int open_uevent();
  std::optional<int> ioctl(int descriptor, uint32_t request, void* argument);
  // For mmap on the device node: a new descriptor, to map from its start instead.
  std::optional<int> descriptor_to_map(int descriptor, uint64_t offset, uint64_t size);
  // For poll on a busy dma-buf: a new sync_file to poll instead.
  std::optional<int> descriptor_to_poll(int descriptor, bool for_writing);
  void before_fork();
  void after_fork(bool in_child);

  // For Npu::ioctl. Null if there is no memory.
  std::shared_ptr<Buffer> create_buffer(uint64_t size);
  FaultInjector& faults() { return faults_; }
  // Fails only by an injected fault, with -EINVAL (refused) or -ENODEV (vanished).
  int submit(Job job);
  int wait(Fence fence, int64_t deadline_ns) { return scheduler_.wait(fence, deadline_ns); }
  Fence latest_fence() const { return scheduler_.latest(); }
  bool signalled(Fence fence) const { return scheduler_.signalled(fence); }

 private:
  // The program's descriptor is the reading end of a pipe. Polling the writing end shows when the
  // program has closed its last duplicate.
  struct OpenNode {
    int watching_end;
    std::shared_ptr<File> file;
  };

  void release_closed_nodes();
  std::shared_ptr<File> find_file(int descriptor) const;
  std::shared_ptr<Buffer> find_exported(int dma_buf) const;
  void assign_mmap_offset(Buffer& buffer);
  int drm_ioctl(File& file, uint32_t request, void* argument);
  int export_buffer(const File& file, void* argument);
  int import_buffer(File& file, void* argument);
  int dma_buf_ioctl(int descriptor, uint32_t request, void* argument);
  int sync_file_ioctl(int descriptor, uint32_t request, void* argument);

  std::mutex lock_;
  std::unique_ptr<Npu> npu_;
  FaultInjector faults_;
  Scheduler scheduler_{lock_};
  std::map<FileId, OpenNode> nodes_;
  std::map<FileId, std::weak_ptr<Buffer>> exported_;
  uint64_t next_mmap_offset_ = uint64_t{1} << 32;
};

}  // namespace linnet::sim
