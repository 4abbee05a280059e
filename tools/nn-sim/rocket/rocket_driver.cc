// SPDX-License-Identifier: Apache-2.0

// Simulates the ioctls of Linux's `rocket` driver.
#include <algorithm>
#include <chrono>
#include <climits>
#include <cstring>

#include "tools/nn-sim/rocket/core.h"
#include "tools/nn-sim/rocket/core_queues.h"
#include "tools/nn-sim/rocket/drivers.h"

namespace linnet::sim::rk3588 {
namespace {

// The state of one open file of the node.
struct FileState {
  AddressSpace space;
  // A file stays on one core while it has jobs queued.
  int core = 0;
  Fence last_job = 0;
};

FileState& state_of(File& file) {
  if (!file.driver_data.has_value()) file.driver_data = FileState();
  return std::any_cast<FileState&>(file.driver_data);
}

int create_buffer(Kernel& kernel, File& file, BufferCreate& request) {
  if (request.size == 0) return -EINVAL;
  const auto buffer = kernel.create_buffer(request.size);
  if (!buffer) return -ENOMEM;
  const std::optional<uint32_t> address = state_of(file).space.add(buffer, AddressSpace::End::kLow);
  if (!address) return -ENOSPC;
  request.address = *address;
  request.offset = buffer->mmap_offset;
  request.handle = file.add(buffer);
  return 0;
}

int prepare_buffer(Kernel& kernel, const File& file, const BufferPrepare& request) {
  if (request.reserved != 0) return -EINVAL;
  const auto buffer = file.find(request.handle);
  const DeviceView* view = view_of(buffer);
  if (view == nullptr) return -ENOENT;
  const int outcome = kernel.wait(buffer->last_writer, request.deadline_ns);
  if (outcome == 0) view->copy_to_cpu(0, view->bytes.size());
  return outcome;
}

// At 250 Hz, and at least 1.
int jiffies_until(int64_t deadline_ns) {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  const int64_t left_ns = std::max(deadline_ns, now.count()) - now.count();
  return static_cast<int>(std::min<int64_t>(left_ns / 4'000'000 + 1, INT_MAX));
}

int finish_buffer(const File& file, const BufferFinish& request) {
  if (request.reserved != 0) return -EINVAL;
  const auto buffer = file.find(request.handle);
  DeviceView* view = view_of(buffer);
  if (view == nullptr) return -ENOENT;
  view->copy_from_cpu(0, view->bytes.size());
  return 0;
}

template <typename T>
T element(uint64_t array, size_t index, size_t stride = sizeof(T)) {
  T value;
  std::memcpy(&value, reinterpret_cast<const char*>(array) + index * stride, sizeof value);
  return value;
}

Result<sim::Job> read_job(File& file, const rocket::Job& request) {
  LINNET_CHECK(request.task_count > 0 && request.tasks != 0, "it has no tasks");
  LINNET_CHECK(request.task_size >= sizeof(Task), "its tasks are too small");
  std::vector<Task> tasks;
  for (uint32_t i = 0; i < request.task_count; ++i) {
    tasks.push_back(element<Task>(request.tasks, i, request.task_size));
    LINNET_CHECK(tasks.back().count > 0, "task ", i, " has no commands");
  }
  std::set<uint32_t> listed;
  const auto look_up = [&](uint64_t handles, uint32_t count, auto& buffers) -> Status {
    LINNET_CHECK(count == 0 || handles != 0, "a list of buffers is null");
    for (uint32_t i = 0; i < count; ++i) {
      const auto handle = element<uint32_t>(handles, i);
      LINNET_CHECK(buffers.emplace_back(file.find(handle)), "there is no buffer ", handle);
      LINNET_CHECK(listed.insert(handle).second, "it lists buffer ", handle, " twice");
    }
    return {};
  };
  sim::Job job;
  LINNET_TRY(look_up(request.read, request.read_count, job.reads));
  LINNET_TRY(look_up(request.written, request.written_count, job.writes));
  job.run = [tasks, memory = Memory(state_of(file).space, &job),
             trace = Trace()](const JobFaults& faults) mutable -> Status {
    Core core(memory, faults, trace);
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (const Result<Task> link = core.run(tasks[i]); !link.ok()) {
        return link.status().within(cat("task ", i));
      }
    }
    count_work(core.work());
    return trace.write();
  };
  return job;
}

// Like the real driver, this returns success even when it drops a job.
int submit(Kernel& kernel, File& file, CoreQueues& queues, const Submit& request) {
  if (request.job_count == 0) return 0;
  if (request.job_size < sizeof(rocket::Job)) return refuse(EINVAL, "the jobs are too small");
  if (request.reserved != 0) return refuse(EINVAL, "a reserved field is set");
  if (request.jobs == 0) return -EFAULT;
  for (uint32_t i = 0; i < request.job_count; ++i) {
    Result<sim::Job> job = read_job(file, element<rocket::Job>(request.jobs, i, request.job_size));
    if (!job.ok()) {
      complain(cat("job ", i, " is dropped: ", job.status().message()));
      continue;
    }
    FileState& state = state_of(file);
    if (kernel.signalled(state.last_job)) state.core = queues.least_loaded(kernel);
    const int outcome = kernel.submit(std::move(*job));
    if (outcome == -ENODEV) return outcome;
    if (outcome != 0) continue;
    state.last_job = kernel.latest_fence();
    queues.add(kernel, state.core, 1);
  }
  return 0;
}

class Rocket final : public Npu {
 public:
  explicit Rocket(LinuxVersion release) : returns_time_left_(release < LinuxVersion{7, 0, 10}) {}

  DriverVersion version() const override { return {kDriverName, "Simulated Rockchip RK3588"}; }
  std::string_view compatible(bool is_other_chip) const override {
    return is_other_chip ? "rockchip,rk3576-rknn-core" : "rockchip,rk3588-rknn-core";
  }

  int ioctl(Kernel& kernel, File& file, uint32_t request, void* argument) override {
    switch (request) {
      case kIoctlBufferCreate:
        return create_buffer(kernel, file, *static_cast<BufferCreate*>(argument));
      case kIoctlSubmit:
        return submit(kernel, file, queues_, *static_cast<Submit*>(argument));
      case kIoctlBufferPrepare: {
        const auto& wait = *static_cast<BufferPrepare*>(argument);
        const int outcome = prepare_buffer(kernel, file, wait);
        return outcome == 0 && returns_time_left_ ? jiffies_until(wait.deadline_ns) : outcome;
      }
      case kIoctlBufferFinish:
        return finish_buffer(file, *static_cast<BufferFinish*>(argument));
      default:
        return -EINVAL;
    }
  }

 private:
  const bool returns_time_left_;
  CoreQueues queues_;
};

}  // namespace
}  // namespace linnet::sim::rk3588

namespace linnet::sim {

std::unique_ptr<Npu> make_rk3588_with_rocket(LinuxVersion release) {
  return std::make_unique<rk3588::Rocket>(release);
}

}  // namespace linnet::sim
