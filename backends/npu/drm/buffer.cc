// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/drm/buffer.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/mman.h>
#include <xf86drm.h>

#include <cerrno>

namespace linnet::drm {

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(node_, other.node_);
  std::swap(handle_, other.handle_);
  std::swap(size_, other.size_);
  std::swap(address_, other.address_);
  std::swap(object_, other.object_);
  std::swap(process_, other.process_);
  std::swap(data_, other.data_);
  std::swap(dma_buf_, other.dma_buf_);
  return *this;
}

Buffer::~Buffer() {
  if (node_ == nullptr) return;
  dma_buf_ = UniqueFd();
  if (data_ != nullptr) munmap(data_, size_);
  if (!is_inherited()) drmCloseBufferHandle(node_->fd(), handle_);
}

Status Buffer::map(uint64_t offset) {
  void* address = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, node_->fd(),
                       static_cast<off_t>(offset));
  if (address == MAP_FAILED) return node_->failure("map a buffer", errno);
  data_ = static_cast<std::byte*>(address);
  return {};
}

Result<UniqueFd> Buffer::export_fence() {
  if (!dma_buf_.valid()) {
    int fd = -1;
    if (drmPrimeHandleToFD(node_->fd(), handle_, DRM_CLOEXEC, &fd) != 0) {
      return node_->failure("export a buffer", errno);
    }
    dma_buf_ = UniqueFd(fd);
  }
  // DMA_BUF_SYNC_READ asks for the fence that a reader must wait for: that of the writers.
  dma_buf_export_sync_file request{.flags = DMA_BUF_SYNC_READ, .fd = -1};
  if (drmIoctl(dma_buf_.get(), DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &request) != 0) {
    return node_->failure("export a fence", errno);
  }
  return UniqueFd(request.fd);
}

}  // namespace linnet::drm
