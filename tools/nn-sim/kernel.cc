// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/kernel.h"

#include <drm.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "runtime/base/unique_fd.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim {
namespace {

short poll_now(int descriptor) {
  pollfd entry{descriptor, POLLIN, 0};
  poll(&entry, 1, 0);
  return entry.revents;
}

// Callers ask twice: first for the lengths, then for the text.
void copy_field(std::string_view text, char* destination, __kernel_size_t& length) {
  if (destination != nullptr) text.copy(destination, length);
  length = text.size();
}

int get_version(const DriverVersion& driver, drm_version& version) {
  version.version_major = driver.major;
  version.version_minor = driver.minor;
  version.version_patchlevel = driver.patch;
  copy_field(driver.name, version.name, version.name_len);
  copy_field("0", version.date, version.date_len);
  copy_field(driver.description, version.desc, version.desc_len);
  return 0;
}

int get_capability(drm_get_cap& query) {
  switch (query.capability) {
    case DRM_CAP_PRIME:
      query.value = DRM_PRIME_CAP_IMPORT | DRM_PRIME_CAP_EXPORT;
      return 0;
    case DRM_CAP_TIMESTAMP_MONOTONIC:
      query.value = 1;
      return 0;
    case DRM_CAP_SYNCOBJ:
    case DRM_CAP_SYNCOBJ_TIMELINE:
      query.value = 0;
      return 0;
    default:
      return -EOPNOTSUPP;
  }
}

// A writer waits for every job, and a reader only for those that write.
Fence fence_before_access(const Buffer* buffer, bool for_writing) {
  if (buffer == nullptr) return 0;
  return for_writing ? buffer->last_user : buffer->last_writer;
}

bool valid_access(uint64_t flags) {
  return flags != 0 && (flags & ~uint64_t{DMA_BUF_SYNC_RW}) == 0;
}

// Programs need not align an ioctl's argument, since Linux works on a copy.
template <typename Serve>
int with_copy(uint32_t request, void* argument, Serve serve) {
  count_ioctl();
  if (argument == nullptr) return -EFAULT;
  const size_t size = _IOC_SIZE(request);
  std::vector<uint64_t> copy(size / sizeof(uint64_t) + 1);
  std::memcpy(copy.data(), argument, size);
  const int result = serve(copy.data());
  if (_IOC_DIR(request) & _IOC_READ) std::memcpy(argument, copy.data(), size);
  return result;
}

}  // namespace

std::shared_ptr<Buffer> File::find(uint32_t handle) const {
  const auto found = handles.find(handle);
  return found != handles.end() ? found->second : nullptr;
}

uint32_t File::add(std::shared_ptr<Buffer> buffer) {
  uint32_t handle = 1;
  for (auto used = handles.begin(); used != handles.end() && used->first == handle; ++used)
    ++handle;
  handles.emplace(handle, std::move(buffer));
  return handle;
}

int Kernel::open(int flags) {
  const std::lock_guard lock(lock_);
  release_closed_nodes();
  if (faults_.vanished()) return -ENOENT;
  if (faults_.next_opening_fails()) return -EACCES;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return -errno;
  if ((flags & O_CLOEXEC) == 0) fcntl(ends[0], F_SETFD, 0);
  nodes_[file_id(ends[0], S_IFIFO)] = {ends[1], std::make_shared<File>()};
  return ends[0];
}

bool Kernel::has_device() {
  const std::lock_guard lock(lock_);
  return !faults_.vanished();
}

int Kernel::open_uevent() {
  const std::lock_guard lock(lock_);
  const std::string text =
      cat("DRIVER=", place().platform_driver,
          "\nOF_NAME=npu\nOF_COMPATIBLE_0=", npu_->compatible(faults_.is_other_chip()),
          "\nOF_COMPATIBLE_N=1\n");
  UniqueFd file(memfd_create("uevent", MFD_CLOEXEC));
  if (!file.valid() || pwrite(file.get(), text.data(), text.size(), 0) < 0) return -errno;
  return file.release();
}

void Kernel::release_closed_nodes() {
  std::erase_if(nodes_, [](const auto& entry) {
    const bool closed = (poll_now(entry.second.watching_end) & POLLERR) != 0;
    if (closed) close(entry.second.watching_end);
    return closed;
  });
}

std::shared_ptr<File> Kernel::find_file(int descriptor) const {
  const auto found = nodes_.find(file_id(descriptor, S_IFIFO));
  return found != nodes_.end() ? found->second.file : nullptr;
}

std::shared_ptr<Buffer> Kernel::find_exported(int dma_buf) const {
  const auto found = exported_.find(file_id(dma_buf, S_IFREG));
  return found != exported_.end() ? found->second.lock() : nullptr;
}

std::optional<int> Kernel::ioctl(int descriptor, uint32_t request, void* argument) {
  const std::lock_guard lock(lock_);
  switch (_IOC_TYPE(request)) {
    case DRM_IOCTL_BASE:
      if (const auto file = find_file(descriptor)) {
        if (faults_.vanished()) return -ENODEV;
        return with_copy(request, argument,
                         [&](void* copy) { return drm_ioctl(*file, request, copy); });
      }
      break;
    case DMA_BUF_BASE:
      if (!Buffer::is_dma_buf(descriptor)) break;
      return with_copy(request, argument,
                       [&](void* copy) { return dma_buf_ioctl(descriptor, request, copy); });
    case SYNC_IOC_MAGIC:
      if (!Scheduler::is_sync_file(descriptor)) break;
      return with_copy(request, argument,
                       [&](void* copy) { return sync_file_ioctl(descriptor, request, copy); });
  }
  return std::nullopt;
}

int Kernel::drm_ioctl(File& file, uint32_t request, void* argument) {
  if (_IOC_NR(request) >= DRM_COMMAND_BASE && _IOC_NR(request) < DRM_COMMAND_END) {
    return npu_->ioctl(*this, file, request, argument);
  }
  switch (request) {
    case DRM_IOCTL_VERSION:
      return get_version(npu_->version(), *static_cast<drm_version*>(argument));
    case DRM_IOCTL_GET_CAP:
      return get_capability(*static_cast<drm_get_cap*>(argument));
    case DRM_IOCTL_GEM_CLOSE:
      return file.handles.erase(static_cast<drm_gem_close*>(argument)->handle) != 0 ? 0 : -EINVAL;
    case DRM_IOCTL_PRIME_HANDLE_TO_FD:
      return export_buffer(file, argument);
    case DRM_IOCTL_PRIME_FD_TO_HANDLE:
      return import_buffer(file, argument);
    default:  // Such as syncobjs and mode setting.
      return -EOPNOTSUPP;
  }
}

int Kernel::export_buffer(const File& file, void* argument) {
  auto& prime = *static_cast<drm_prime_handle*>(argument);
  if ((prime.flags & ~(O_CLOEXEC | O_RDWR)) != 0) return -EINVAL;
  const auto buffer = file.find(prime.handle);
  if (!buffer) return -ENOENT;
  if (!buffer->dma_buf_access) buffer->dma_buf_access = prime.flags & O_RDWR;
  const auto flags = static_cast<int>(*buffer->dma_buf_access | (prime.flags & O_CLOEXEC));
  // Opened anew, since a duplicate could not be read-only.
  prime.fd = ::open(cat("/proc/self/fd/", buffer->descriptor()).c_str(), flags);
  if (prime.fd < 0) return -errno;
  std::erase_if(exported_, [](const auto& entry) { return entry.second.expired(); });
  exported_[buffer->id()] = buffer;
  return 0;
}

// The drivers import only their own dma-bufs.
int Kernel::import_buffer(File& file, void* argument) {
  auto& prime = *static_cast<drm_prime_handle*>(argument);
  if (fcntl(prime.fd, F_GETFD) < 0) return -EBADF;
  if (!Buffer::is_dma_buf(prime.fd)) return -EINVAL;
  auto buffer = find_exported(prime.fd);
  if (!buffer) {
    buffer = Buffer::import(prime.fd);
    if (!buffer) return -ENOMEM;
    assign_mmap_offset(*buffer);
    exported_[buffer->id()] = buffer;
  }
  const auto known =
      std::ranges::find_if(file.handles, [&](const auto& entry) { return entry.second == buffer; });
  prime.handle = known != file.handles.end() ? known->first : file.add(buffer);
  return 0;
}

int Kernel::dma_buf_ioctl(int descriptor, uint32_t request, void* argument) {
  const auto buffer = find_exported(descriptor);
  switch (request) {
    case DMA_BUF_IOCTL_SYNC: {
      const uint64_t flags = static_cast<dma_buf_sync*>(argument)->flags;
      if (!valid_access(flags & ~uint64_t{DMA_BUF_SYNC_END})) return -EINVAL;
      if ((flags & DMA_BUF_SYNC_END) == 0) {
        scheduler_.wait(fence_before_access(buffer.get(), flags & DMA_BUF_SYNC_WRITE));
      }
      return 0;
    }
    case DMA_BUF_IOCTL_EXPORT_SYNC_FILE: {
      auto& sync = *static_cast<dma_buf_export_sync_file*>(argument);
      if (!valid_access(sync.flags)) return -EINVAL;
      const Fence fence = fence_before_access(buffer.get(), sync.flags & DMA_BUF_SYNC_WRITE);
      sync.fd = scheduler_.create_sync_file(fence);
      return std::min(sync.fd, 0);
    }
    case DMA_BUF_IOCTL_IMPORT_SYNC_FILE: {
      const auto& sync = *static_cast<dma_buf_import_sync_file*>(argument);
      if (!valid_access(sync.flags) || !Scheduler::is_sync_file(sync.fd)) return -EINVAL;
      if (!buffer) return 0;
      const Fence fence = scheduler_.fence_of(sync.fd);
      buffer->last_user = std::max(buffer->last_user, fence);
      if (sync.flags & DMA_BUF_SYNC_WRITE)
        buffer->last_writer = std::max(buffer->last_writer, fence);
      return 0;
    }
    default:
      return -ENOTTY;
  }
}

int Kernel::sync_file_ioctl(int descriptor, uint32_t request, void* argument) {
  switch (request) {
    case SYNC_IOC_FILE_INFO: {
      auto& info = *static_cast<sync_file_info*>(argument);
      if (info.flags != 0 || info.pad != 0) return -EINVAL;
      info.status = (poll_now(descriptor) & POLLIN) != 0 ? 1 : 0;
      if (info.num_fences != 0) {
        if (info.sync_fence_info == 0) return -EFAULT;
        *reinterpret_cast<sync_fence_info*>(info.sync_fence_info) = {.status = info.status};
      }
      std::strcpy(info.name, "nn-sim");
      info.num_fences = 1;
      return 0;
    }
    case SYNC_IOC_MERGE: {
      auto& merge = *static_cast<sync_merge_data*>(argument);
      if (merge.flags != 0 || merge.pad != 0) return -EINVAL;
      if (!Scheduler::is_sync_file(merge.fd2)) return -ENOENT;
      merge.fence = scheduler_.create_sync_file(
          std::max(scheduler_.fence_of(descriptor), scheduler_.fence_of(merge.fd2)));
      return std::min(merge.fence, 0);
    }
    default:
      return -ENOTTY;
  }
}

std::optional<int> Kernel::descriptor_to_map(int descriptor, uint64_t offset, uint64_t size) {
  const std::lock_guard lock(lock_);
  const auto file = find_file(descriptor);
  if (!file) return std::nullopt;
  if (faults_.vanished()) return -ENODEV;
  for (const auto& [handle, buffer] : file->handles) {
    if (buffer->mmap_offset != offset || !buffer->mappable || size > buffer->bytes().size())
      continue;
    const int copy = fcntl(buffer->descriptor(), F_DUPFD_CLOEXEC, 0);
    return copy >= 0 ? copy : -ENOMEM;
  }
  return -EINVAL;
}

std::optional<int> Kernel::descriptor_to_poll(int descriptor, bool for_writing) {
  const std::lock_guard lock(lock_);
  if (scheduler_.signalled(scheduler_.latest())) return std::nullopt;
  const Fence fence = fence_before_access(find_exported(descriptor).get(), for_writing);
  if (scheduler_.signalled(fence)) return std::nullopt;
  return scheduler_.create_sync_file(fence);
}

// Drains the queue, since the child would have no thread to finish the jobs.
void Kernel::before_fork() {
  lock_.lock();
  while (!scheduler_.signalled(scheduler_.latest())) scheduler_.wait(scheduler_.latest());
}

void Kernel::after_fork(bool in_child) {
  if (in_child) {
    scheduler_.forget_waiters();
    reset_stats();
  }
  lock_.unlock();
}

void Kernel::assign_mmap_offset(Buffer& buffer) {
  buffer.mmap_offset = next_mmap_offset_;
  next_mmap_offset_ += buffer.bytes().size();
}

std::shared_ptr<Buffer> Kernel::create_buffer(uint64_t size) {
  if (faults_.next_allocation_fails()) return nullptr;
  auto buffer = Buffer::create(size);
  if (buffer) assign_mmap_offset(*buffer);
  return buffer;
}

int Kernel::submit(Job job) {
  const JobFaults faults = faults_.next_job();
  if (faults_.vanished()) return -ENODEV;
  if (faults.refused) return -EINVAL;
  count_job();
  scheduler_.push(std::move(job), faults);
  return 0;
}

}  // namespace linnet::sim
