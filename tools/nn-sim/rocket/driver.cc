#include "tools/nn-sim/rocket/driver.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstring>
#include <fstream>
#include <set>

#include "tools/nn-sim/kernel.h"
#include "tools/nn-sim/rocket/core.h"

namespace linnet::sim::rk3588 {
namespace {

// A buffer as the NPU sees it. The NPU does not look into the CPU's caches, so bytes pass between
// this and the program's mapping only when the program asks.
struct DeviceView {
  std::vector<int8_t> bytes;
  std::weak_ptr<Buffer> owner;
};
using SharedView = std::shared_ptr<DeviceView>;

// Each opening of the node has its own.
using AddressSpace = std::map<uint32_t, std::weak_ptr<DeviceView>>;

AddressSpace& address_space_of(File& file) {
  if (!file.driver_data.has_value()) file.driver_data = AddressSpace();
  auto& space = std::any_cast<AddressSpace&>(file.driver_data);
  std::erase_if(space, [](const auto& entry) { return entry.second.expired(); });
  return space;
}

// Null if the buffer came from another process.
DeviceView* view_of(const std::shared_ptr<Buffer>& buffer) {
  const SharedView* view = buffer ? std::any_cast<SharedView>(&buffer->driver_data) : nullptr;
  return view != nullptr ? view->get() : nullptr;
}

// The address space when a job was submitted. The kernel orders jobs only by the buffers that they
// list, so a job must list all that it writes, and all that it reads from other jobs.
class JobMemory final : public Memory {
 public:
  JobMemory(const AddressSpace& space, const sim::Job& job) {
    for (const auto& [address, weak] : space) {
      const SharedView view = weak.lock();
      const std::shared_ptr<Buffer> buffer = view ? view->owner.lock() : nullptr;
      if (!buffer) continue;
      const bool writes = std::count(job.writes.begin(), job.writes.end(), buffer) != 0;
      const bool reads = std::count(job.reads.begin(), job.reads.end(), buffer) != 0;
      mappings_[address] = {weak, writes || reads || buffer->last_writer == 0, writes};
    }
  }

  Result<std::span<int8_t>> reach(uint32_t address, int64_t bytes, bool writes) override {
    const auto after = mappings_.upper_bound(address);
    LINNET_CHECK(after != mappings_.begin(), "no buffer is at ", hex(address));
    const auto& [start, mapping] = *std::prev(after);
    const SharedView view = mapping.view.lock();
    LINNET_CHECK(view && address - start < view->bytes.size(), "no buffer is at ", hex(address));
    in_use_.insert(view);
    const std::span<int8_t> rest = std::span(view->bytes).subspan(address - start);
    LINNET_CHECK(bytes <= std::ssize(rest), bytes, " bytes at ", hex(address),
                 " pass the end of their buffer");
    LINNET_CHECK(writes ? mapping.may_write : mapping.may_read, "the job does not list the buffer ",
                 writes ? "that it writes" : "that it reads from another job", ", at ", hex(start));
    return rest;
  }

 private:
  struct Mapping {
    std::weak_ptr<DeviceView> view;
    bool may_read;
    bool may_write;
  };

  std::map<uint32_t, Mapping> mappings_;
  std::set<SharedView> in_use_;
};

int create_buffer(Kernel& kernel, File& file, BufferCreate& request) {
  if (request.size == 0) return -EINVAL;
  const auto buffer = kernel.create_buffer(request.size);
  if (!buffer) return -ENOMEM;
  const uint64_t size = buffer->bytes().size();
  AddressSpace& space = address_space_of(file);
  uint64_t address = 0;
  for (const auto& [start, weak] : space) {
    if (address + size <= start) break;
    if (const SharedView view = weak.lock()) address = start + view->bytes.size();
  }
  if (address + size > uint64_t{1} << 32) return -ENOSPC;
  const auto view = std::make_shared<DeviceView>(DeviceView{std::vector<int8_t>(size), buffer});
  buffer->driver_data = view;
  space[address] = view;
  request.address = address;
  request.offset = buffer->mmap_offset;
  request.handle = file.add(buffer);
  return 0;
}

// Leaves equal bytes alone, since others may be reading them.
void update(void* destination, const void* source, size_t bytes) {
  if (std::memcmp(destination, source, bytes) != 0) std::memcpy(destination, source, bytes);
}

int prepare_buffer(Kernel& kernel, const File& file, const BufferPrepare& request) {
  if (request.reserved != 0) return -EINVAL;
  const auto buffer = file.find(request.handle);
  const DeviceView* view = view_of(buffer);
  if (view == nullptr) return -ENOENT;
  const int outcome = kernel.wait(buffer->last_writer, request.deadline_ns);
  if (outcome == 0) update(buffer->bytes().data(), view->bytes.data(), view->bytes.size());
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
  update(view->bytes.data(), buffer->bytes().data(), view->bytes.size());
  return 0;
}

template <typename T>
T element(uint64_t array, size_t index, size_t stride = sizeof(T)) {
  T value;
  std::memcpy(&value, reinterpret_cast<const char*>(array) + index * stride, sizeof value);
  return value;
}

// Appends one line of JSON: a list of the tasks, each a list of its commands.
Status trace(const std::string& path, std::span<const Task> tasks, Memory& memory) {
  std::string line = "[";
  for (const Task& task : tasks) {
    LINNET_ASSIGN(const auto bytes, memory.reach(task.address, int64_t{task.count} * 8, false));
    for (uint32_t i = 0; i < task.count; ++i) {
      const auto word = element<uint64_t>(reinterpret_cast<uintptr_t>(bytes.data()), i);
      line += cat(i > 0 ? "," : line.size() > 1 ? ",[" : "[", word);
    }
    line += ']';
  }
  std::ofstream file(path, std::ios::app);
  LINNET_CHECK(file << line << ']' << std::endl, "cannot write to ", printable(path));
  return {};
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
  const char* trace_path = std::getenv("NN_SIM_TRACE");
  job.run = [tasks, memory = JobMemory(address_space_of(file), job),
             path = std::string(trace_path != nullptr ? trace_path : "")](
                const JobFaults& faults) mutable -> Status {
    if (!path.empty()) LINNET_TRY(trace(path, tasks, memory));
    Core core(memory, faults);
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (const Status status = core.run(tasks[i]); !status.ok()) {
        return status.within(cat("task ", i));
      }
    }
    count_work(core.work());
    return {};
  };
  return job;
}

// The driver tells nobody of a job that it drops.
int submit(Kernel& kernel, File& file, const Submit& request) {
  if (request.job_count == 0) return 0;
  if (request.job_size < sizeof(rocket::Job)) return refuse(EINVAL, "the jobs are too small");
  if (request.reserved != 0) return refuse(EINVAL, "a reserved field is set");
  if (request.jobs == 0) return -EFAULT;
  for (uint32_t i = 0; i < request.job_count; ++i) {
    Result<sim::Job> job = read_job(file, element<rocket::Job>(request.jobs, i, request.job_size));
    if (!job.ok()) {
      complain(cat("job ", i, " is dropped: ", job.status().message()));
    } else if (kernel.submit(std::move(*job)) == -ENODEV) {
      return -ENODEV;
    }
  }
  return 0;
}

class Rk3588 final : public Npu {
 public:
  explicit Rk3588(LinuxVersion release) : returns_time_left_(release < LinuxVersion{7, 0, 10}) {}

  DriverVersion version() const override { return {kDriverName, "Simulated Rockchip RK3588"}; }
  std::string_view compatible(bool is_other_chip) const override {
    return is_other_chip ? "rockchip,rk3576-rknn-core" : "rockchip,rk3588-rknn-core";
  }

  int ioctl(Kernel& kernel, File& file, uint32_t request, void* argument) override {
    switch (request) {
      case kIoctlBufferCreate:
        return create_buffer(kernel, file, *static_cast<BufferCreate*>(argument));
      case kIoctlSubmit:
        return submit(kernel, file, *static_cast<Submit*>(argument));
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
};

}  // namespace
}  // namespace linnet::sim::rk3588

namespace linnet::sim {

std::unique_ptr<Npu> make_rk3588(LinuxVersion release) {
  return std::make_unique<rk3588::Rk3588>(release);
}

}  // namespace linnet::sim
