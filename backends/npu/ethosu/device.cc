// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/device.h"

#include <cerrno>

#include "backends/npu/device.h"
#include "backends/npu/ethosu/compiler.h"
#include "backends/npu/ethosu/trials.h"
#include "runtime/base/log.h"

namespace linnet::ethosu {
namespace {

using NodePointer = std::shared_ptr<const drm::Node>;

Result<drm::Buffer> create_buffer(const NodePointer& node, size_t bytes) {
  BufferCreate create{.size = bytes};
  LINNET_TRY(node->call(kIoctlBufferCreate, &create, cat("allocate ", bytes, " bytes")));
  drm::Buffer buffer(node, create.handle, create.size);
  BufferMmapOffset mapping{.handle = create.handle};
  LINNET_TRY(node->call(kIoctlBufferMmapOffset, &mapping, "map a buffer"));
  LINNET_TRY(buffer.map(mapping.offset));
  return buffer;
}

class LoadedCommands final : public npu::LoadedBinary {
 public:
  Result<std::unique_ptr<npu::Jobs>> make_jobs() const override;

  NodePointer node;
  drm::Buffer constants;
  std::vector<JobRecord> jobs;
  std::vector<drm::Buffer> streams;
  std::vector<PortRecord> ports;
  uint64_t scratch_bytes = 0;
};

class EthosJobs final : public npu::Jobs {
 public:
  explicit EthosJobs(const LoadedCommands& loaded) : loaded_(loaded), jobs_(loaded.jobs.size()) {}

  Status allocate() {
    LINNET_ASSIGN(*scratch_, create_buffer(loaded_.node, loaded_.scratch_bytes));
    for (const PortRecord& port : loaded_.ports) {
      if (port.region == kScratchRegion) continue;
      LINNET_ASSIGN(regions_[port.region], create_buffer(loaded_.node, port.bytes));
    }
    return {};
  }

  npu::Place place_of(size_t index) override {
    const PortRecord& port = loaded_.ports[index];
    return {&regions_[port.region], port.address, port.region != kScratchRegion};
  }

  Status submit(std::span<drm::Buffer* const> ports, UniqueFd* fence) override {
    std::array<uint32_t, kRegionCount> handles{};
    handles[kConstantRegion] = loaded_.constants.handle();
    handles[kScratchRegion] = scratch_->handle();
    for (size_t i = 0; i < ports.size(); ++i) handles[loaded_.ports[i].region] = ports[i]->handle();
    for (size_t i = 0; i < jobs_.size(); ++i) {
      const JobRecord& record = loaded_.jobs[i];
      jobs_[i] = {loaded_.streams[i].handle(), record.sram_bytes};
      for (int region = 0; region < kRegionCount; ++region) {
        if ((record.regions >> region & 1) != 0) jobs_[i].regions[region] = handles[region];
      }
    }
    std::memset(scratch_->data(), 0, jobs_.size() * sizeof kDoneMarker);
    Submit request{reinterpret_cast<uintptr_t>(jobs_.data()), static_cast<uint32_t>(jobs_.size())};
    LINNET_TRY(loaded_.node->call(kIoctlSubmit, &request, "start a job", EOVERFLOW));
    if (fence == nullptr) return {};
    // Every job writes its marker to the scratch buffer, so that buffer's fence covers them all.
    if (Result<UniqueFd> exported = scratch_->export_fence(); exported.ok()) {
      *fence = std::move(*exported);
    }
    return {};
  }

  Status finish() override {
    BufferWait request{.handle = scratch_->handle(), .deadline_ns = drm::wait_deadline()};
    LINNET_TRY(loaded_.node->call(kIoctlBufferWait, &request, "wait for a job"));
    for (size_t i = 0; i < jobs_.size(); ++i) {
      if (std::memcmp(scratch_->data() + i * sizeof kDoneMarker, kDoneMarker, sizeof kDoneMarker) !=
          0) {
        return error(Code::kFailed, "a job hung or faulted, and the driver stopped it");
      }
    }
    return {};
  }

 private:
  const LoadedCommands& loaded_;
  std::array<drm::Buffer, kRegionCount> regions_;
  drm::Buffer* const scratch_ = &regions_[kScratchRegion];
  std::vector<Job> jobs_;
};

Result<std::unique_ptr<npu::Jobs>> LoadedCommands::make_jobs() const {
  auto result = std::make_unique<EthosJobs>(*this);
  LINNET_TRY(result->allocate());
  return result;
}

class EthosBackend final : public npu::Backend {
 public:
  EthosBackend(NodePointer node, const NpuInfo& npu, double job_ns)
      : node_(std::move(node)),
        target_{npu.sram_size, job_ns},
        version_(cat(LINNET_VERSION, " (", npu.sram_size, " bytes of SRAM)")),
        // Round figures for an ioctl, an interrupt and a wake-up, and for uncached memory.
        info_{.name = "linnet-ethos-u65",
              .version = version_.c_str(),
              .kind = DeviceKind::kAccelerator,
              .launch_ns = 100e3,
              .transfer_ns_per_byte = 1} {}

  const DeviceInfo& info() const override { return info_; }
  bool takes_int16() const override { return true; }
  Status check(npu::LayerKind /*kind*/) const override { return {}; }
  Result<double> estimate(const npu::NpuLayer& layer) const override {
    return ethosu::estimate(layer, target_);
  }
  std::vector<npu::Trial> own_trials() const override {
    return ethosu::own_trials(target_.sram_bytes);
  }
  Result<npu::Binary> compile(const Graph& partition,
                              std::span<const npu::NpuLayer> layers) const override {
    return ethosu::compile(partition, layers, target_);
  }

  Result<std::unique_ptr<npu::LoadedBinary>> load(const Graph& partition,
                                                  const npu::Binary& binary) const override {
    LINNET_CHECK(is_valid(binary, partition), "the saved binary has another form");
    auto loaded = std::make_unique<LoadedCommands>();
    loaded->node = node_;
    const std::vector<std::byte>& constants = binary.sections[kConstants];
    LINNET_ASSIGN(loaded->constants, allocate(constants.size()));
    std::memcpy(loaded->constants.data(), constants.data(), constants.size());
    for (const JobRecord& job : binary.section<JobRecord>(kJobs)) {
      const auto words = binary.section<uint32_t>(kCommands).subspan(job.first_word, job.words);
      CommandStreamCreate create{.size = static_cast<uint32_t>(words.size_bytes()),
                                 .data = reinterpret_cast<uintptr_t>(words.data())};
      LINNET_TRY(node_->call(kIoctlCommandStreamCreate, &create, "take a command stream", EINVAL));
      loaded->streams.push_back({node_, create.handle, create.size});
      loaded->jobs.push_back(job);
    }
    const auto ports = binary.section<PortRecord>(kPorts);
    loaded->ports.assign(ports.begin(), ports.end());
    loaded->scratch_bytes = binary.section<uint64_t>(kScratchBytes)[0];
    return loaded;
  }

  Result<drm::Buffer> allocate(size_t bytes) const override { return create_buffer(node_, bytes); }

  // The mappings are uncached, and Jobs::finish has waited for every writer.
  Status begin_cpu_access(const drm::Buffer& /*buffer*/) const override { return {}; }

 private:
  NodePointer node_;
  Target target_;
  std::string version_;
  DeviceInfo info_;
};

Result<NpuInfo> query(const drm::Node& node) {
  NpuInfo npu{};
  DeviceQuery request{kQueryNpuInfo, sizeof npu, reinterpret_cast<uintptr_t>(&npu)};
  LINNET_TRY(node.call(kIoctlDeviceQuery, &request, "describe its NPU"));
  // The U65, with 48 KiB of SHRAM, the first version of the commands, and 2^8 multipliers.
  const bool is_u65_256 = npu.id >> 28 == 1 && (npu.config & 0xf000ffff) == 0x10003008;
  if (!is_u65_256) return unsupported(node.path(), " is not an Ethos-U65 of 256 multipliers");
  return npu;
}

}  // namespace

const Device* find_device(double job_ns) {
  NodePointer node = drm::Node::find(kDriverName);
  if (node == nullptr) return nullptr;
  const Result<NpuInfo> npu = query(*node);
  if (npu.ok())
    return npu::make_device(std::make_unique<EthosBackend>(std::move(node), *npu, job_ns));
  log(LogLevel::kWarning, cat("the NPU is not used: ", npu.status().message()));
  return nullptr;
}

}  // namespace linnet::ethosu
