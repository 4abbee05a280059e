// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>

#include "backends/npu/rocket/program.h"

// What differs between the two Linux drivers for the NPU: `rocket`, and Rockchip's own `rknpu`.

namespace linnet::rocket {

// Hands one copy of a program's commands to the driver. One thread uses it at a time.
class Queue {
 public:
  virtual ~Queue() = default;
  // `buffers` is indexed like Program::buffer_bytes. `is_alone` says that no other run is under
  // way. `fence` is as for npu::Jobs.
  virtual Status submit(std::span<const drm::Buffer* const> buffers, bool is_alone,
                        UniqueFd* fence) = 0;
  // Waits for the jobs, and fails if one did not do all its work.
  virtual Status finish(std::span<const drm::Buffer* const> buffers) = 0;
};

struct QueueRequest {
  const Program& program;
  size_t input_count;
  size_t file;
  const drm::Buffer& commands;
  // Each task's commands link to the next one's.
  bool is_chained;
};

// All methods are thread-safe.
class Driver {
 public:
  struct Traits {
    // The driver reports success for a job that it dropped or that hung.
    bool hides_failures;
    // The driver starts only a job's first task, which must link to the next, and can run a job on
    // several cores.
    bool takes_chains;
    // Relative to the estimates, which are for 200 MHz.
    double speed;
  };
  using Files = std::vector<std::shared_ptr<const drm::Node>>;

  Driver(Traits traits, Files files) : traits_(traits), files_(std::move(files)) {}
  virtual ~Driver() = default;

  const Traits& traits() const { return traits_; }
  // The node's open files, up to one for each core. A job can use only its own file's buffers.
  const Files& files() const { return files_; }
  // How many runs are under way in a file.
  std::atomic<int>& runs_in(size_t file) const { return runs_[file]; }

  // A mapped buffer that belongs to files()[file].
  virtual Result<drm::Buffer> allocate(size_t bytes, size_t file) const = 0;
  // Cache maintenance, since the NPU is not coherent with the CPU. sync_for_cpu also waits for the
  // jobs that write the buffer.
  virtual Status sync_for_cpu(const drm::Buffer& buffer) const = 0;
  virtual Status sync_for_device(const drm::Buffer& buffer) const = 0;
  virtual Result<std::unique_ptr<Queue>> make_queue(const QueueRequest& request) const = 0;

  // Runs `use` while the CPU has the buffer.
  template <typename Use>
  Status with_cpu_access(const drm::Buffer& buffer, Use&& use) const {
    LINNET_TRY(sync_for_cpu(buffer));
    use();
    return sync_for_device(buffer);
  }

 private:
  const Traits traits_;
  const Files files_;
  mutable std::array<std::atomic<int>, kCores> runs_ = {};
};

// These give null where the machine has no such driver, and an error where it cannot be used.
Result<std::unique_ptr<Driver>> open_rocket();
Result<std::unique_ptr<Driver>> open_rknpu();

// Other Rockchip NPUs encode their registers differently. `devices` are those behind the node.
inline Status check_chip(const drm::Node& node, std::span<const std::string> devices,
                         std::string_view compatible) {
  if (devices.empty()) return unsupported("/sys does not tell which chip ", node.path(), " is on");
  for (const std::string& device : devices) {
    if (device != compatible) {
      return unsupported(node.path(), " is not an RK3588's NPU, but ", printable(device));
    }
  }
  return {};
}

}  // namespace linnet::rocket
