// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/device.h"

#include "backends/npu/device.h"
#include "backends/npu/rocket/cost.h"
#include "backends/npu/rocket/jobs.h"
#include "backends/npu/rocket/lowering.h"
#include "backends/npu/rocket/table_check.h"
#include "backends/npu/rocket/trials.h"
#include "runtime/base/log.h"
#include "runtime/base/mutex.h"

namespace linnet::rocket {
namespace {

// Round figures for the ioctls, the completion marker and a wake-up, and for reordering tensors and
// flushing caches.
constexpr DeviceInfo kInfo{.name = "linnet-rk3588",
                           .version = LINNET_VERSION,
                           .kind = DeviceKind::kAccelerator,
                           .launch_ns = 150e3,
                           .transfer_ns_per_byte = 1};

// Success if a feature may be used, or else the reason why not.
using FeatureVerdict = std::function<Status(Feature)>;

bool has_use_for(const Driver& driver, Feature feature) {
  return driver.traits().takes_chains ||
         (feature != Feature::kChainedTasks && feature != Feature::kMultiCore);
}

class RocketBackend final : public npu::Backend {
 public:
  RocketBackend(std::shared_ptr<const Driver> driver, const FeatureVerdict& verdict)
      : driver_(std::move(driver)),
        verdict_(verdict),
        target_{driver_->traits().hides_failures,
                [verdict](Feature feature) { return verdict(feature).ok(); }} {}

  const DeviceInfo& info() const override { return kInfo; }

  Status check(npu::LayerKind kind) const override { return check_kind(kind); }
  Result<double> estimate(const npu::NpuLayer& layer) const override {
    const Driver::Traits& traits = driver_->traits();
    LINNET_ASSIGN(const double ns, estimate_layer(layer, traits.takes_chains ? kCores : 1));
    return ns / traits.speed;
  }
  std::vector<npu::Trial> own_trials() const override { return encoding_trials(); }
  std::vector<npu::OptionalTrial> optional_trials() const override {
    std::vector<npu::OptionalTrial> trials;
    for (const Feature feature : kFeatures) {
      if (!has_use_for(*driver_, feature)) continue;
      trials.push_back({to_string(feature), [this, feature] { return verdict_(feature); }});
    }
    return trials;
  }

  Result<npu::Binary> compile(const Graph& partition,
                              std::span<const npu::NpuLayer> layers) const override {
    LINNET_ASSIGN(Program program, compile_program(partition, layers, target_));
    npu::Binary binary;
    program.for_each_list([&](const auto& list) { binary.append(list); });
    return binary;
  }

  Result<std::unique_ptr<npu::LoadedBinary>> load(const Graph& partition,
                                                  const npu::Binary& binary) const override {
    Program program;
    size_t sections = 0;
    program.for_each_list([&]<typename T>(std::vector<T>& list) {
      if (sections++ >= binary.sections.size()) return;
      const std::span<const T> section = binary.section<T>(sections - 1);
      list.assign(section.begin(), section.end());
    });
    LINNET_CHECK(sections == binary.sections.size() && is_valid(program, partition),
                 "the saved binary has another form");
    LINNET_CHECK(program.has_markers() == target_.needs_markers &&
                     std::ranges::all_of(program.features, target_.allows),
                 "the saved binary is for another driver or NPU");
    const bool chains = target_.allows(Feature::kChainedTasks);
    LINNET_TRY(check_lookups(*driver_, program.lookups, chains));
    std::vector<size_t> port_bytes;
    for (const Tensor& port : npu::ports_of(partition)) port_bytes.push_back(packed_bytes(port));
    return load_program(*driver_, std::move(program), partition.inputs.size(),
                        std::move(port_bytes), chains);
  }

  Result<drm::Buffer> allocate(size_t bytes) const override { return driver_->allocate(bytes, 0); }
  Status begin_cpu_access(const drm::Buffer& buffer) const override {
    return driver_->sync_for_cpu(buffer);
  }
  Status end_cpu_access(const drm::Buffer& buffer) const override {
    return driver_->sync_for_device(buffer);
  }

  // Rounded up to the largest group of channels that any task may access.
  size_t packed_bytes(const Tensor& form) const override {
    return Cube::of(form.shape).bytes(kDepthwiseGroup);
  }
  void pack(const Tensor& form, const std::byte* dense, std::byte* packed) const override {
    pack_tensor(form, dense, packed);
  }
  void unpack(const Tensor& form, const std::byte* packed, std::byte* dense) const override {
    unpack_tensor(form, packed, dense);
  }

 private:
  std::shared_ptr<const Driver> driver_;
  FeatureVerdict verdict_;
  Target target_;
};

// Runs each feature's known-answer jobs when the feature is first needed, and remembers the result.
class FeatureProbe {
 public:
  explicit FeatureProbe(std::shared_ptr<const Driver> driver) : driver_(std::move(driver)) {}

  Status verdict_on(Feature feature) {
    if (!has_use_for(*driver_, feature)) return unsupported("the driver has no ", feature);
    Status chains =
        feature == Feature::kChainedTasks ? Status() : verdict_on(Feature::kChainedTasks);
    if (feature == Feature::kMultiCore && !chains.ok()) return chains;
    const std::lock_guard lock(mutex_);
    std::optional<Status>& verdict = verdicts_[static_cast<size_t>(feature)];
    if (verdict) return *verdict;
    Status status = try_out(feature, chains);
    if (!status.ok()) {
      status = status.within(cat("it does without ", feature));
      log(LogLevel::kInfo, cat(kInfo.name, ": ", status.message()));
    }
    // These errors say nothing about the feature, so it is tried again later.
    if (status.code() != Code::kOutOfMemory && status.code() != Code::kDeviceUnavailable) {
      verdict = status;
    }
    return status;
  }

 private:
  // Runs the feature's known-answer jobs, with chained tasks if those work, and with no other
  // feature.
  Status try_out(Feature feature, const Status& chains) const {
    const RocketBackend backend(driver_, [&](Feature other) {
      if (other == feature) return Status();
      return other == Feature::kChainedTasks ? chains : unsupported("it is not on trial");
    });
    for (const Graph& graph : feature_graphs(feature)) {
      LINNET_ASSIGN(const int64_t lsbs, npu::max_error_on(backend, graph));
      if (lsbs > 1) return unsupported("a known-answer job is off by ", lsbs, " LSBs");
    }
    log(LogLevel::kDebug, cat(kInfo.name, ": the known-answer jobs for ", feature, " are right"));
    return {};
  }

  std::shared_ptr<const Driver> driver_;
  Mutex mutex_;
  std::array<std::optional<Status>, std::size(kFeatures)> verdicts_;
};

}  // namespace

const Device* find_device() {
  Result<std::unique_ptr<Driver>> opened = open_rocket();
  if (opened.ok() && *opened == nullptr) opened = open_rknpu();
  if (!opened.ok())
    log(LogLevel::kWarning, cat("the NPU is not used: ", opened.status().message()));
  if (!opened.ok() || *opened == nullptr) return nullptr;
  const std::shared_ptr<const Driver> driver = std::move(*opened);
  const auto probe = std::make_shared<FeatureProbe>(driver);
  return npu::make_device(std::make_unique<RocketBackend>(
      driver, [probe](Feature feature) { return probe->verdict_on(feature); }));
}

}  // namespace linnet::rocket
