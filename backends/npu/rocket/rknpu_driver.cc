// SPDX-License-Identifier: Apache-2.0

// Rockchip's `rknpu` driver. A submission is one job, and returns when that has ended.
#include "backends/npu/rocket/driver.h"
#include "backends/npu/rocket/rknpu_uapi.h"

namespace linnet::rocket {
namespace {

// Generous, since it includes the wait for other processes' jobs, and a timeout resets their jobs
// too.
constexpr uint32_t kTimeoutMs = 6000;
// This driver runs the NPU at 1 GHz, where others have measured MobileNetV1 to be this much faster
// than at 200 MHz.
constexpr double kSpeed = 2.5;

Result<drm::Buffer> create_buffer(const std::shared_ptr<const drm::Node>& node, size_t bytes,
                                  uint32_t flags) {
  const std::string action = cat("allocate ", bytes, " bytes");
  rknpu::BufferCreate request{.flags = flags, .size = bytes};
  // Without an IOMMU, the driver reports a lack of contiguous memory as EINVAL.
  const Status status = node->call(rknpu::kIoctlBufferCreate, &request, action, EINVAL);
  LINNET_TRY(status.code() == Code::kUnsupported ? node->failure(action, ENOMEM) : status);
  drm::Buffer buffer(node, request.handle, bytes, request.address, request.object);
  // The bus has 40 bits, and the registers 32.
  if (request.address + bytes > uint64_t{1} << 32) return node->failure(action, ENOMEM);
  rknpu::BufferMap mapping{.handle = request.handle};
  LINNET_TRY(node->call(rknpu::kIoctlBufferMap, &mapping, "map a buffer"));
  LINNET_TRY(buffer.map(mapping.offset));
  return buffer;
}

Status synchronize(const drm::Buffer& buffer, uint32_t direction) {
  rknpu::BufferSync request{
      .direction = direction, .object = buffer.object(), .size = buffer.size()};
  return buffer.node().call(rknpu::kIoctlBufferSync, &request, "synchronize a buffer");
}

class RknpuQueue final : public Queue {
 public:
  RknpuQueue(const QueueRequest& request, drm::Buffer tasks)
      : program_(request.program), is_chained_(request.is_chained), tasks_(std::move(tasks)) {}

  // No fence is handed out: the driver's fences depend on the kernel's configuration, and hide a
  // job's failure.
  Status submit(std::span<const drm::Buffer* const> /*buffers*/, bool is_alone,
                UniqueFd* /*fence*/) override {
    if (!is_chained_) {
      for (uint32_t task = 0; task < program_.tasks.size(); ++task) LINNET_TRY(run({task, 1}));
      return {};
    }
    // While other runs keep the other cores busy, splitting a job gains nothing, so consecutive
    // jobs are merged instead.
    const auto is_shared = [&](const JobPlan& job) { return is_alone && job.shares[1] > 0; };
    const std::vector<JobPlan>& jobs = program_.jobs;
    for (size_t next = 0; next < jobs.size();) {
      const JobPlan& first = jobs[next++];
      if (is_shared(first)) {
        LINNET_TRY(run_shares(first));
        continue;
      }
      rknpu::TaskRange range{first.tasks.first, first.tasks.count};
      for (uint64_t us = first.estimated_us; next < jobs.size() && !is_shared(jobs[next]); ++next) {
        if ((us += jobs[next].estimated_us) > kLongestJobUs) break;
        range.count += jobs[next].tasks.count;
      }
      LINNET_TRY(run(range));
    }
    return {};
  }

  Status finish(std::span<const drm::Buffer* const> /*buffers*/) override { return {}; }

 private:
  Status run(rknpu::TaskRange range) const {
    rknpu::Submit request{.tasks = range, .core_mask = rknpu::kAnyCore};
    std::fill_n(request.ranges, kCores, range);
    return run(request);
  }

  Status run_shares(const JobPlan& job) const {
    const auto cores = static_cast<uint32_t>(kCores - std::ranges::count(job.shares, 0U));
    rknpu::Submit request{.tasks = {job.tasks.first, job.tasks.count},
                          .core_mask = (1U << cores) - 1};
    uint32_t first = job.tasks.first;
    for (uint32_t core = 0; core < cores; first += job.shares[core++]) {
      request.ranges[rknpu::range_of_core(core, cores)] = {first, job.shares[core]};
    }
    return run(request);
  }

  Status run(rknpu::Submit& request) const {
    // Other projects always set kPingPong. But in a chain, fetching a task's commands early would
    // overwrite the LUT of the task that is still running.
    request.flags = rknpu::kFetchCommands | (is_chained_ ? 0 : rknpu::kPingPong);
    request.timeout_ms = kTimeoutMs;
    request.task_object = tasks_.object();
    request.fence = -1;
    return tasks_.node().call(rknpu::kIoctlSubmit, &request, "run a job");
  }

  const Program& program_;
  const bool is_chained_;
  drm::Buffer tasks_;
};

class RknpuDriver final : public Driver {
 public:
  RknpuDriver(std::shared_ptr<const drm::Node> node, bool has_iommu)
      : Driver({.hides_failures = false, .takes_chains = true, .speed = kSpeed}, {std::move(node)}),
        buffer_flags_(rknpu::kCached | rknpu::kZeroed |
                      (has_iommu ? rknpu::kScattered | rknpu::kTightAddresses : 0)) {}

  Result<drm::Buffer> allocate(size_t bytes, size_t file) const override {
    return create_buffer(files()[file], bytes, buffer_flags_);
  }
  Status sync_for_cpu(const drm::Buffer& buffer) const override {
    return synchronize(buffer, rknpu::kFromDevice);
  }
  Status sync_for_device(const drm::Buffer& buffer) const override {
    return synchronize(buffer, rknpu::kToDevice);
  }

  Result<std::unique_ptr<Queue>> make_queue(const QueueRequest& request) const override {
    const std::vector<IndexRange>& tasks = request.program.tasks;
    LINNET_ASSIGN(drm::Buffer array,
                  create_buffer(files()[request.file], tasks.size() * sizeof(rknpu::Task),
                                buffer_flags_ | rknpu::kKernelMapped));
    LINNET_TRY(with_cpu_access(array, [&] {
      auto* next = reinterpret_cast<rknpu::Task*>(array.data());
      for (const IndexRange& task : tasks) {
        *next++ = {.interrupts = rknpu::kDpuInterrupts,
                   .interrupts_to_clear = rknpu::kAllInterrupts,
                   .count = task.count - kTrailerCommands,
                   .address = request.commands.address() + task.first * sizeof(Command)};
      }
    }));
    return std::make_unique<RknpuQueue>(request, std::move(array));
  }

 private:
  const uint32_t buffer_flags_;
};

}  // namespace

Result<std::unique_ptr<Driver>> open_rknpu() {
  // Ask sysfs first, so that a machine without this NPU never has its GPU opened.
  const std::vector<std::string> devices = drm::bound_devices(rknpu::kPlatformDriverName);
  if (devices.empty()) return std::unique_ptr<Driver>();
  std::shared_ptr<const drm::Node> node =
      drm::Node::find_render_node(rknpu::kDriverName, rknpu::kPlatformDriverName);
  // A warning has told why the node could not be opened.
  if (node == nullptr && drm::has_render_node(rknpu::kPlatformDriverName)) {
    return std::unique_ptr<Driver>();
  }
  if (node == nullptr) {
    return unsupported("the rknpu driver has no node in /dev/dri, and /dev/rknpu is not supported");
  }
  LINNET_TRY(check_chip(*node, devices, rknpu::kRk3588));
  if (const std::array<int, 3> version = node->driver_version(); version < rknpu::kOldestVersion) {
    const auto text = [](const std::array<int, 3>& v) { return cat(v[0], ".", v[1], ".", v[2]); };
    return unsupported("the rknpu driver is version ", text(version), ", and must be ",
                       text(rknpu::kOldestVersion), " or later");
  }
  rknpu::Action iommu{rknpu::kAskForIommu};
  LINNET_TRY(node->call(rknpu::kIoctlAction, &iommu, "tell whether it has an IOMMU"));
  return std::make_unique<RknpuDriver>(std::move(node), iommu.value != 0);
}

}  // namespace linnet::rocket
