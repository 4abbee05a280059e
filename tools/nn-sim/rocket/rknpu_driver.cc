// SPDX-License-Identifier: Apache-2.0

// Simulates the ioctls of Rockchip's `rknpu` driver.
#include <bit>
#include <cstring>

#include "backends/npu/rocket/rknpu_uapi.h"
#include "tools/nn-sim/rocket/core.h"
#include "tools/nn-sim/rocket/core_queues.h"
#include "tools/nn-sim/rocket/drivers.h"

namespace linnet::sim::rk3588 {
namespace {

using rknpu::TaskRange;

constexpr uint32_t kAllCores = 7;
// The driver restarts a longer range from the task array after every so many tasks.
constexpr uint32_t kLongestChain = 4095;
// Garbage for a buffer that was created without kZeroed.
constexpr uint8_t kStale = 0xa5;

// Stands in for the kernel's pointer. No handle or address can be mistaken for it.
uint64_t object_of(const Buffer& buffer) { return ~buffer.mmap_offset; }

std::shared_ptr<Buffer> find_object(const File& file, uint64_t object) {
  for (const auto& [handle, buffer] : file.handles) {
    if (object_of(*buffer) == object && view_of(buffer) != nullptr) return buffer;
  }
  return nullptr;
}

int act(rknpu::Action& request) {
  if (request.kind != rknpu::kAskForIommu)
    return refuse(EINVAL, "the action ", request.kind, " is not simulated");
  request.value = 1;
  return 0;
}

int map_buffer(const File& file, rknpu::BufferMap& request) {
  const auto buffer = file.find(request.handle);
  if (!buffer) return -ENOENT;
  request.offset = buffer->mmap_offset;
  return 0;
}

int synchronize(const File& file, const rknpu::BufferSync& request) {
  DeviceView* view = view_of(find_object(file, request.object));
  if (view == nullptr)
    return refuse(EINVAL, "the driver would follow a pointer that is no buffer's");
  if (request.offset > view->bytes.size() || request.size > view->bytes.size() - request.offset) {
    return refuse(EINVAL, "the range to synchronize passes the end of its buffer");
  }
  if (request.direction & rknpu::kToDevice) view->copy_from_cpu(request.offset, request.size);
  if (request.direction & rknpu::kFromDevice) view->copy_to_cpu(request.offset, request.size);
  return 0;
}

Status run_chain(Core& core, std::span<const rknpu::Task> tasks, const JobFaults& faults) {
  Task next{};
  for (size_t i = 0; i < tasks.size(); ++i) {
    const bool is_linked = i % kLongestChain != 0;
    if (!is_linked)
      next = {static_cast<uint32_t>(tasks[i].address), tasks[i].count + kTrailerCommands};
    LINNET_CHECK(next.count > 0, "task ", i - 1, " does not link to the next, so the NPU stalls");
    if (is_linked && faults.wrong(Operation::kChained)) core.corrupt_results();
    const Result<Task> link = core.run(next);
    if (!link.ok()) return link.status().within(cat("task ", i));
    next = *link;
  }
  return {};
}

// What one core does of a job.
struct Share {
  int core;
  std::vector<rknpu::Task> tasks;
};

Status run_job(std::span<const Share> shares, std::span<Memory> memories, Trace& trace,
               const JobFaults& faults) {
  Work total;
  int64_t longest = 0;
  for (size_t i = 0; i < shares.size(); ++i) {
    Core core(memories[i], faults, trace);
    if (i > 0 && faults.wrong(Operation::kMulticore)) core.corrupt_results();
    LINNET_TRY(run_chain(core, shares[i].tasks, faults));
    total += core.work();
    longest = std::max(longest, core.work().cycles);
  }
  total.cycles = longest;
  count_work(total);
  LINNET_TRY(trace.write());
  return shares.size() > 1 ? Memory::check_apart(memories) : Status();
}

// The kernel reads the array through the CPU's caches.
Result<std::vector<rknpu::Task>> read_tasks(const Buffer& array, TaskRange range) {
  const uint64_t capacity = array.bytes().size() / sizeof(rknpu::Task);
  LINNET_CHECK(range.count > 0 && uint64_t{range.first} + range.count <= capacity,
               "a core's range of tasks is empty, or passes the end of the array");
  std::vector<rknpu::Task> tasks(range.count);
  std::memcpy(tasks.data(), &array.bytes()[range.first * sizeof(rknpu::Task)],
              std::span(tasks).size_bytes());
  LINNET_CHECK(tasks.back().interrupts == rknpu::kDpuInterrupts,
               "the job would end at another interrupt than the DPU's");
  return tasks;
}

class Rknpu final : public Npu {
 public:
  DriverVersion version() const override {
    return {rknpu::kDriverName, "Simulated Rockchip RK3588", 0, 9, 8};
  }
  NodePlace place() const override {
    return {"dri", "renderD129", "drm", rknpu::kPlatformDriverName};
  }
  std::string_view compatible(bool is_other_chip) const override {
    return is_other_chip ? "rockchip,rk3576-rknpu" : "rockchip,rk3588-rknpu";
  }

  int ioctl(Kernel& kernel, File& file, uint32_t request, void* argument) override {
    switch (request) {
      case rknpu::kIoctlAction:
        return act(*static_cast<rknpu::Action*>(argument));
      case rknpu::kIoctlBufferCreate:
        return create_buffer(kernel, file, *static_cast<rknpu::BufferCreate*>(argument));
      case rknpu::kIoctlBufferMap:
        return map_buffer(file, *static_cast<rknpu::BufferMap*>(argument));
      case rknpu::kIoctlBufferSync:
        return synchronize(file, *static_cast<rknpu::BufferSync*>(argument));
      case rknpu::kIoctlSubmit:
        return submit(kernel, file, *static_cast<rknpu::Submit*>(argument));
      default:
        return refuse(EINVAL, "the ioctl ", hex(request), " is not simulated");
    }
  }

 private:
  int create_buffer(Kernel& kernel, File& file, rknpu::BufferCreate& request) {
    if (request.size == 0) return -EINVAL;
    if (file.find(request.handle) || request.iommu_domain != 0 ||
        !(request.flags & rknpu::kCached)) {
      return refuse(EINVAL, "only new cached buffers in the first IOMMU domain are simulated");
    }
    const auto buffer = kernel.create_buffer(request.size);
    const auto address = buffer ? space_.add(buffer, AddressSpace::End::kHigh) : std::nullopt;
    if (!address) return -ENOMEM;
    request.size = buffer->bytes().size();
    if (!(request.flags & rknpu::kZeroed)) {
      std::ranges::fill(buffer->bytes(), kStale);
      view_of(buffer)->copy_from_cpu(0, request.size);
    }
    view_of(buffer)->is_kernel_mapped = (request.flags & rknpu::kKernelMapped) != 0;
    request.object = object_of(*buffer);
    request.address = *address;
    request.sram_size = 0;
    request.handle = file.add(buffer);
    return 0;
  }

  Result<std::vector<Share>> read_shares(const Kernel& kernel, const File& file,
                                         rknpu::Submit& request) {
    LINNET_CHECK((request.flags & ~rknpu::kPingPong) == rknpu::kFetchCommands,
                 "only blocking jobs that fetch their commands are simulated");
    LINNET_CHECK(request.timeout_ms > 0, "its timeout is 0");
    const auto array = find_object(file, request.task_object);
    LINNET_CHECK(array && view_of(array)->is_kernel_mapped,
                 "its tasks are in no buffer that the kernel has mapped");
    if (request.core_mask == rknpu::kAnyCore)
      request.core_mask = 1U << queues_.least_loaded(kernel);
    const int cores = std::popcount(request.core_mask);
    LINNET_CHECK(cores != 2 || request.core_mask == 3, "the only pair of cores is the first two");
    std::vector<Share> shares;
    for (int core = 0; core < kCores; ++core) {
      if ((request.core_mask >> core & 1) == 0) continue;
      LINNET_ASSIGN(auto tasks,
                    read_tasks(*array, request.ranges[rknpu::range_of_core(core, cores)]));
      shares.push_back({core, std::move(tasks)});
    }
    return shares;
  }

  int submit(Kernel& kernel, const File& file, rknpu::Submit& request) {
    if (request.tasks.count == 0) return refuse(EINVAL, "the job has no tasks");
    if (request.core_mask > kAllCores) return refuse(EINVAL, "there are only three cores");
    const Result<std::vector<Share>> shares = read_shares(kernel, file, request);
    if (!shares.ok()) return refuse(EINVAL, "the job is refused: ", shares.status().message());
    // The job may refer to these locals, since this call waits for it.
    bool has_ended = false;
    Trace trace;
    std::vector<Memory> memories(shares->size(), Memory(space_, nullptr));
    const int outcome = kernel.submit({.run = [&](const JobFaults& faults) {
      const Status status = run_job(*shares, memories, trace, faults);
      has_ended = status.ok();
      return status;
    }});
    if (outcome != 0) return outcome;
    for (const Share& share : *shares) queues_.add(kernel, share.core, std::ssize(share.tasks));
    kernel.wait(kernel.latest_fence(), INT64_MAX);
    request.tasks_done = has_ended ? request.tasks.count : 0;
    return has_ended ? 0 : -ETIMEDOUT;
  }

  // All open files share one address space.
  AddressSpace space_;
  CoreQueues queues_;
};

}  // namespace
}  // namespace linnet::sim::rk3588

namespace linnet::sim {

std::unique_ptr<Npu> make_rk3588_with_rknpu() { return std::make_unique<rk3588::Rknpu>(); }

}  // namespace linnet::sim
