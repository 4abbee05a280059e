// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/driver.h"

#include <cstring>

#include "backends/npu/ethosu/uapi.h"
#include "tools/nn-sim/ethosu/costs.h"
#include "tools/nn-sim/ethosu/driver_bounds.h"
#include "tools/nn-sim/ethosu/execute.h"
#include "tools/nn-sim/kernel.h"

namespace linnet::sim {
namespace {

uint32_t total_sram() { return chosen_sram_size().value_or(96 * 1024); }

ethosu::NpuInfo npu_info(bool is_u55) {
  if (is_u55) return {.id = 0x10104201, .config = 0x3008, .sram_size = total_sram()};
  return {.id = 0x10061000, .config = 0x10003008, .sram_size = total_sram()};
}

int query(const ethosu::NpuInfo& info, LinuxVersion release, ethosu::DeviceQuery& query) {
  // Linux 7.3 appends the number of performance counters. None are simulated.
  const uint32_t size = sizeof info + (release >= LinuxVersion{7, 3} ? sizeof(uint32_t) : 0);
  if (query.type != ethosu::kQueryNpuInfo) return -EINVAL;
  if (query.pointer == 0) {
    query.size = size;
    return 0;
  }
  if (query.size < sizeof info) return -EINVAL;
  void* destination = reinterpret_cast<void*>(query.pointer);
  std::memset(destination, 0, query.size);
  std::memcpy(destination, &info, sizeof info);
  return 0;
}

int create_buffer(Kernel& kernel, File& file, ethosu::BufferCreate& request) {
  if (request.size == 0 || (request.flags & ~ethosu::kBufferNoMmap) != 0) return -EINVAL;
  const auto buffer = kernel.create_buffer(request.size);
  if (!buffer) return -ENOMEM;
  buffer->mappable = request.flags == 0;
  request.size = buffer->bytes().size();
  request.handle = file.add(buffer);
  return 0;
}

int wait_for_buffer(Kernel& kernel, const File& file, const ethosu::BufferWait& request) {
  const auto buffer = file.find(request.handle);
  if (request.pad != 0 || !buffer) return -EINVAL;
  return kernel.wait(buffer->last_writer, request.deadline_ns) == 0 ? 0 : -ETIME;
}

int get_mmap_offset(const File& file, ethosu::BufferMmapOffset& request) {
  if (request.pad != 0) return -EINVAL;
  const auto buffer = file.find(request.handle);
  if (!buffer) return -ENOENT;
  request.offset = buffer->mmap_offset;
  return 0;
}

struct CommandStream {
  u65::DriverBounds bounds;
  u65::Program program;
  Work work;
};
using SharedStream = std::shared_ptr<const CommandStream>;

Result<CommandStream> read_stream(std::span<const uint32_t> words, LinuxVersion release) {
  CommandStream stream;
  LINNET_ASSIGN(stream.program, u65::read_program(words));
  LINNET_ASSIGN(stream.bounds, u65::find_driver_bounds(words, release));
  stream.work = u65::work_of(stream.program);
  return stream;
}

bool holds_any_of(const u65::Program& program, OperationSet kinds) {
  return kinds.contains(Operation::kAny) ||
         std::ranges::any_of(program.steps, [&](const u65::Program::Step& step) {
           const auto* operation = std::get_if<u65::BlockOperation>(&step.work);
           return operation != nullptr && u65::is_any_of(*operation, kinds);
         });
}

int create_stream(Kernel& kernel, File& file, LinuxVersion release,
                  ethosu::CommandStreamCreate& request) {
  if (request.size == 0 || request.data == 0 || request.pad != 0 || request.flags != 0) {
    return -EINVAL;
  }
  // The real driver returns this flag to the caller.
  request.flags = ethosu::kBufferNoMmap;
  const auto buffer = kernel.create_buffer(request.size);
  if (!buffer) return -ENOMEM;
  std::memcpy(buffer->bytes().data(), reinterpret_cast<const void*>(request.data), request.size);
  auto stream = read_stream(
      {reinterpret_cast<const uint32_t*>(buffer->bytes().data()), request.size / 4}, release);
  if (!stream.ok()) return refuse(EINVAL, stream.status().message());
  if (holds_any_of(stream->program, kernel.faults().next_stream())) return -EINVAL;
  buffer->mappable = false;
  buffer->driver_data = std::make_shared<const CommandStream>(std::move(*stream));
  request.handle = file.add(buffer);
  return 0;
}

using RegionBuffers = std::array<std::shared_ptr<Buffer>, ethosu::kRegionCount>;

// Looks up each region's buffer, with the real driver's checks.
int find_buffers(const File& file, const ethosu::Job& job, const u65::DriverBounds& bounds,
                 RegionBuffers& buffers) {
  for (int region = 0; region < ethosu::kRegionCount; ++region) {
    const uint32_t handle = job.regions[region];
    const uint64_t needed = bounds.sizes[region];
    if (handle == 0 && region == ethosu::kSramRegion && needed > job.sram_size) {
      return refuse(EINVAL, "the job asks for ", job.sram_size, " bytes of SRAM, and uses ",
                    needed);
    }
    if (handle == 0 && (needed == 0 || region == ethosu::kSramRegion)) continue;
    if (needed == 0) return refuse(EINVAL, "region ", region, " has a buffer, but is not used");
    const auto buffer = file.find(handle);
    if (!buffer) return refuse(ENOENT, "region ", region, " has no buffer");
    if (buffer->driver_data.has_value()) {
      return refuse(EINVAL, "region ", region, " is a command stream");
    }
    if (needed > buffer->bytes().size()) {
      return refuse(EOVERFLOW, "region ", region, " has ", buffer->bytes().size(),
                    " bytes, and the driver wants ", needed);
    }
    if (std::ranges::count(buffers, buffer) != 0) {
      return refuse(EALREADY, "region ", region, " shares its buffer with another");
    }
    buffers[region] = buffer;
  }
  return 0;
}

Status run_job(const CommandStream& stream, const RegionBuffers& buffers, uint32_t sram_size,
               const JobFaults& faults) {
  // Other programs' jobs use the SRAM too, so nothing in it outlives a job.
  std::vector<uint8_t> sram(sram_size, 0xa7);
  u65::Regions regions;
  regions[ethosu::kSramRegion] = sram;
  for (int region = 0; region < ethosu::kRegionCount; ++region) {
    if (buffers[region]) regions[region] = buffers[region]->bytes();
  }
  count_work(stream.work);
  return u65::execute(stream.program, regions, faults);
}

int submit_job(Kernel& kernel, const File& file, const ethosu::Job& request) {
  const uint32_t sram_size = request.sram_size;
  if (sram_size > total_sram()) return refuse(EINVAL, "the job asks for too much SRAM");
  if (sram_size != 0 && request.regions[ethosu::kSramRegion] != 0) {
    return refuse(EINVAL, "region 2 is both a buffer and the SRAM");
  }
  const auto commands = file.find(request.command_stream);
  if (!commands || !commands->driver_data.has_value()) {
    return refuse(commands ? EINVAL : ENOENT, "the job has no command stream");
  }
  const auto stream = std::any_cast<SharedStream>(commands->driver_data);
  RegionBuffers buffers;
  if (const int result = find_buffers(file, request, stream->bounds, buffers)) return result;

  // The driver puts no fence on a buffer that is only read.
  Job job{
      .run = [=](const JobFaults& faults) { return run_job(*stream, buffers, sram_size, faults); }};
  for (int region = 0; region < ethosu::kRegionCount; ++region) {
    const auto& buffer = buffers[region];
    const int64_t size = buffer                          ? std::ssize(buffer->bytes())
                         : region == ethosu::kSramRegion ? sram_size
                                                         : 0;
    if (const int64_t region_bytes = stream->program.region_bytes[region]; region_bytes > size) {
      return refuse(EOVERFLOW, "region ", region, " has ", size,
                    " bytes, and the driver would not notice that the NPU uses ", region_bytes);
    }
    if (buffer && stream->bounds.written[region]) job.writes.push_back(buffer);
  }
  return kernel.submit(std::move(job));
}

int submit(Kernel& kernel, const File& file, const ethosu::Submit& request) {
  if (request.pad != 0) return -EINVAL;
  if (request.jobs == 0 && request.job_count != 0) return -EFAULT;
  for (const ethosu::Job& job :
       std::span(reinterpret_cast<const ethosu::Job*>(request.jobs), request.job_count)) {
    if (const int result = submit_job(kernel, file, job)) return result;
  }
  return 0;
}

class EthosU65 final : public Npu {
 public:
  explicit EthosU65(LinuxVersion release) : release_(release) {}

  DriverVersion version() const override {
    return {ethosu::kDriverName, "Simulated Arm Ethos-U65", 1, 0};
  }
  std::string_view compatible(bool is_other_chip) const override {
    return is_other_chip ? "arm,ethos-u55" : "arm,ethos-u65";
  }

  int ioctl(Kernel& kernel, File& file, uint32_t request, void* argument) override {
    switch (request) {
      case ethosu::kIoctlDeviceQuery:
        return query(npu_info(kernel.faults().is_other_chip()), release_,
                     *static_cast<ethosu::DeviceQuery*>(argument));
      case ethosu::kIoctlBufferCreate:
        return create_buffer(kernel, file, *static_cast<ethosu::BufferCreate*>(argument));
      case ethosu::kIoctlBufferWait:
        return wait_for_buffer(kernel, file, *static_cast<ethosu::BufferWait*>(argument));
      case ethosu::kIoctlBufferMmapOffset:
        return get_mmap_offset(file, *static_cast<ethosu::BufferMmapOffset*>(argument));
      case ethosu::kIoctlCommandStreamCreate:
        return create_stream(kernel, file, release_,
                             *static_cast<ethosu::CommandStreamCreate*>(argument));
      case ethosu::kIoctlSubmit:
        return submit(kernel, file, *static_cast<ethosu::Submit*>(argument));
      default:
        return -EINVAL;
    }
  }

 private:
  const LinuxVersion release_;
};

}  // namespace

std::unique_ptr<Npu> make_ethos_u65(LinuxVersion release) {
  return std::make_unique<EthosU65>(release);
}

}  // namespace linnet::sim
