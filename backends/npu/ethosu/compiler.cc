// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/compiler.h"

#include <bitset>
#include <numeric>

#include "backends/npu/ethosu/job_writer.h"
#include "backends/npu/ethosu/lowering.h"
#include "backends/npu/ethosu/schedule.h"
#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

// The NPU takes streams of up to 16 MiB, and a stripe or slice is under 512 bytes with its copies.
constexpr int64_t kMaxPartsPerJob = 32768;

struct PlannedJob {
  std::span<const Operation> operations;
  std::vector<Cascade> cascades = {};
};

// Starts a new job wherever the estimated time or the command stream would grow too long.
std::vector<PlannedJob> divide_into_jobs(std::span<const Operation> operations, double job_ns) {
  std::vector<PlannedJob> jobs;
  size_t first = 0;
  double ns = 0;
  int64_t parts = 0;
  for (size_t index = 0; index < operations.size(); ++index) {
    const Extent& size = operations[index].ofm.size;
    const double own_ns = estimate_ns(operations[index]);
    const int64_t own_parts = std::min(size[kY], kMaxIterations) + size[kC] / kBrickChannels;
    if (index > first && (ns + own_ns > job_ns || parts + own_parts > kMaxPartsPerJob)) {
      jobs.push_back({operations.subspan(first, index - first)});
      first = index;
      ns = 0;
      parts = 0;
    }
    ns += own_ns;
    parts += own_parts;
  }
  jobs.push_back({operations.subspan(first)});
  return jobs;
}

// Up to Linux 7.1.3 the driver takes 16-bit inputs in bricks for 32-bit ones. Returns the padding
// that its bounds check then demands after them.
int64_t bounds_check_padding(std::span<const Operation> operations) {
  int64_t most = 0;
  for (const Operation& operation : operations) {
    operation.for_each_map([&](const FeatureMap& map) {
      if (map.element_bytes == 1 || map.layout != Layout::kBricks) return;
      most = std::max(most, map.size[kX] * map.strides[kX]);
    });
  }
  return most;
}

// Turns a lowered partition into a binary: divides it into jobs, schedules each, plans the memory
// and writes the commands.
class Compiler {
 public:
  Compiler(Lowered lowered, size_t port_count, const Target& target)
      : storages_(std::move(lowered.storages)),
        operations_(std::move(lowered.operations)),
        jobs_(divide_into_jobs(operations_, target.job_ns)),
        padding_(bounds_check_padding(operations_)),
        port_count_(port_count),
        target_(target),
        marker_{kConstantRegion,
                constants_.add(
                    std::span(reinterpret_cast<const uint8_t*>(kDoneMarker), sizeof kDoneMarker)),
                sizeof kDoneMarker} {}

  Result<npu::Binary> compile() {
    schedule_jobs();
    const uint64_t scratch_bytes = plan_memory();
    std::vector<uint32_t> words;
    std::vector<JobRecord> jobs;
    for (const PlannedJob& job : jobs_) {
      CommandWriter writer(storages_, marker_);
      write_cascades(job.operations, job.cascades, storages_, constants_, writer);
      writer.finish(kScratchRegion, std::ssize(jobs) * marker_.bytes);
      const bool uses_sram = (writer.regions() >> kSramRegion & 1) != 0;
      jobs.push_back({static_cast<uint32_t>(words.size()),
                      static_cast<uint32_t>(writer.words().size()), writer.regions(),
                      uses_sram ? target_.sram_bytes : 0});
      words.insert(words.end(), writer.words().begin(), writer.words().end());
    }
    if (std::max<uint64_t>(scratch_bytes, constants_.bytes().size()) > INT32_MAX) {
      return error(Code::kOutOfMemory, "the partition needs a buffer of more than 2 GiB");
    }
    std::vector<PortRecord> ports;
    for (const Storage& port : std::span(storages_).first(port_count_)) {
      ports.push_back({static_cast<uint32_t>(port.region), static_cast<uint32_t>(port.address),
                       static_cast<uint32_t>(port.bytes)});
    }
    npu::Binary binary;
    binary.append(constants_.bytes());
    binary.append(words);
    binary.append(jobs);
    binary.append(ports);
    binary.append(std::vector{scratch_bytes});
    binary.append(std::vector{kCompilerRevision});
    return binary;
  }

 private:
  std::vector<Lifetime> unused_storages() const {
    std::vector<Lifetime> lifetimes;
    lifetimes.reserve(storages_.size());
    for (const Storage& storage : storages_)
      lifetimes.push_back({static_cast<size_t>(storage.bytes)});
    return lifetimes;
  }

  static void note_use(const Operation& operation, int time, std::vector<Lifetime>& lifetimes) {
    operation.for_each_map([&](const FeatureMap& map) { lifetimes[map.storage].include(time); });
  }

  void schedule_jobs() {
    std::vector<Lifetime> overall = unused_storages();
    for (int index = 0; index < std::ssize(operations_); ++index) {
      note_use(operations_[index], index, overall);
    }
    for (PlannedJob& job : jobs_) {
      const auto start = static_cast<int>(job.operations.data() - operations_.data());
      std::vector<Lifetime> within(overall.size());
      for (size_t id = 0; id < overall.size(); ++id) {
        const Lifetime& life = overall[id];
        if (storages_[id].kind == Storage::Kind::kIntermediate && life.first >= start &&
            life.last < start + std::ssize(job.operations)) {
          within[id] = {life.bytes, life.first - start, life.last - start};
        }
      }
      job.cascades = schedule(job.operations, within, target_.sram_bytes, padding_, storages_);
    }
  }

  // Only a few ports can have a region, and so be device memory. The largest gain most from not
  // being copied.
  void give_ports_regions() {
    std::vector<size_t> ports(port_count_);
    std::iota(ports.begin(), ports.end(), 0);
    std::stable_sort(ports.begin(), ports.end(),
                     [&](size_t a, size_t b) { return storages_[a].bytes > storages_[b].bytes; });
    for (size_t rank = 0; rank < ports.size() && kSramRegion + 1 + rank < kRegionCount; ++rank) {
      storages_[ports[rank]].region = static_cast<int>(kSramRegion + 1 + rank);
    }
  }

  // Places every storage that is not in the SRAM. Returns the size of the scratch region, which
  // starts with the completion markers.
  uint64_t plan_memory() {
    // The operations of a cascade are interleaved, so all its tensors are live at once.
    std::vector<Lifetime> in_scratch = unused_storages();
    int time = 0;
    for (const PlannedJob& job : jobs_) {
      for (const Cascade& cascade : job.cascades) {
        for (const Operation& operation :
             job.operations.subspan(cascade.first, cascade.stages.size())) {
          note_use(operation, time, in_scratch);
        }
        ++time;
      }
    }
    give_ports_regions();
    for (size_t id = 0; id < storages_.size(); ++id) {
      Storage& storage = storages_[id];
      if (storage.kind == Storage::Kind::kConstant && in_scratch[id].first >= 0) {
        storage.region = kConstantRegion;
        storage.address = constants_.add(storage);
      }
      if (storage.region >= 0) {
        in_scratch[id] = {};
      } else if (storage.kind == Storage::Kind::kPort) {
        in_scratch[id].include(0);
        in_scratch[id].include(time);
      }
    }
    const ArenaLayout layout = plan_arena(in_scratch);
    const size_t start = round_up(jobs_.size() * sizeof kDoneMarker, kBufferAlignment);
    for (size_t id = 0; id < storages_.size(); ++id) {
      if (in_scratch[id].first < 0) continue;
      storages_[id].region = kScratchRegion;
      storages_[id].address = static_cast<int64_t>(start + layout.offsets[id]);
    }
    return start + layout.size + padding_;
  }

  std::vector<Storage> storages_;
  const std::vector<Operation> operations_;
  std::vector<PlannedJob> jobs_;
  const int64_t padding_;
  const size_t port_count_;
  const Target& target_;
  Constants constants_;
  const Range marker_;
};

}  // namespace

Result<double> estimate(const npu::NpuLayer& layer, const Target& target) {
  LINNET_ASSIGN(const std::vector<Operation> operations, lower_alone(layer, target.job_ns));
  // Between other layers, a reshape is no work.
  if (layer.kind == npu::LayerKind::kReshape) return 0.0;
  double ns = 0;
  for (const Operation& operation : operations) ns += estimate_ns(operation);
  return ns;
}

Result<npu::Binary> compile(const Graph& partition, std::span<const npu::NpuLayer> layers,
                            const Target& target) {
  LINNET_ASSIGN(Lowered lowered, lower(partition, layers, target.job_ns));
  return Compiler(std::move(lowered), partition.inputs.size() + partition.outputs.size(), target)
      .compile();
}

bool is_valid(const npu::Binary& binary, const Graph& partition) {
  if (binary.sections.size() != kSectionCount || binary.section<uint64_t>(kScratchBytes).empty() ||
      !std::ranges::equal(binary.section<uint32_t>(kRevision), std::array{kCompilerRevision})) {
    return false;
  }
  const uint64_t scratch_bytes = binary.section<uint64_t>(kScratchBytes)[0];
  const std::span jobs = binary.section<JobRecord>(kJobs);
  const auto has_commands = [&](const JobRecord& job) {
    return uint64_t{job.first_word} + job.words <= binary.section<uint32_t>(kCommands).size();
  };
  std::bitset<kRegionCount> taken;
  const auto has_place = [&](const PortRecord& port, const Tensor& form) {
    if (port.bytes != form.bytes()) return false;
    if (port.region == kScratchRegion) return uint64_t{port.address} + port.bytes <= scratch_bytes;
    return port.region > kSramRegion && port.region < kRegionCount && port.address == 0 &&
           taken.flip(port.region)[port.region];
  };
  return !jobs.empty() && jobs.size() * sizeof kDoneMarker <= scratch_bytes &&
         std::ranges::all_of(jobs, has_commands) &&
         std::ranges::equal(binary.section<PortRecord>(kPorts), npu::ports_of(partition),
                            has_place);
}

}  // namespace linnet::ethosu
