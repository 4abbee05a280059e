// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "runtime/base/status.h"
#include "runtime/base/unique_fd.h"

namespace linnet::drm {

// An open DRM node. Its buffers keep it open, since it must not be closed before them.
class Node {
 public:
  // The first node of that driver in /dev/accel, or null. Warns of one that the user may not open.
  // Without /dev/accel this is one system call.
  static std::shared_ptr<const Node> find(std::string_view driver);
  // As find(), but in /dev/dri, for a driver that sysfs calls `platform_driver`. It skips the nodes
  // of other drivers, such as GPUs, without opening them.
  static std::shared_ptr<const Node> find_render_node(std::string_view driver,
                                                      std::string_view platform_driver);

  Node(UniqueFd fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}

  int fd() const { return fd_.get(); }
  const std::string& path() const { return path_; }
  std::array<int, 3> driver_version() const;
  // Opens the same device again. Null on failure.
  std::shared_ptr<const Node> open_again() const;

  // An ioctl. `action` completes "cannot ..." in the error. `rejection` is the errno value, if any,
  // by which a working driver rejects these particular commands; it gives kUnsupported.
  Status call(unsigned long request, void* argument, std::string_view action,
              int rejection = 0) const;

  // The error for an errno value: kOutOfMemory, kDeviceUnavailable or kFailed.
  Status failure(std::string_view action, int problem) const;

 private:
  UniqueFd fd_;
  std::string path_;
};

// Whether /dev/dri has a node of that driver, even one that the user may not open.
bool has_render_node(std::string_view platform_driver);

// The most specific device-tree `compatible` of each platform device that the driver is bound to.
std::vector<std::string> bound_devices(std::string_view driver);

// What a user who may not open that node should do.
std::string advice_on_access(const std::string& path);

// The time on CLOCK_MONOTONIC, in nanoseconds, at which to give up a wait that starts now. The
// drivers end every job themselves, so this only guards against a broken kernel.
int64_t wait_deadline();

}  // namespace linnet::drm
