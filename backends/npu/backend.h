// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/drm/buffer.h"
#include "backends/npu/layer.h"
#include "backends/npu/trials.h"
#include "runtime/device/device.h"

// The interface that each NPU implements: its compiler and its driver's ioctls. make_device() in
// backends/npu/device.h wraps it as a Device. A partition's *ports* are its inputs, followed by its
// outputs.

namespace linnet::npu {

// The type and shape of each port.
inline std::vector<Tensor> ports_of(const Graph& partition) {
  std::vector<Tensor> ports;
  for (const auto* side : {&partition.inputs, &partition.outputs}) {
    for (const TensorId id : *side) {
      ports.push_back({partition.tensors[id].type, partition.tensors[id].shape});
    }
  }
  return ports;
}

// A compiled partition as plain data, with no address or handle in it. The cache stores it.
struct Binary {
  std::vector<std::vector<std::byte>> sections;

  template <typename T>
  void append(const std::vector<T>& values) {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    sections.emplace_back(bytes.begin(), bytes.end());
  }
  template <typename T>
  std::span<const T> section(size_t index) const {
    return {reinterpret_cast<const T*>(sections[index].data()), sections[index].size() / sizeof(T)};
  }
};

// Where a port's tensor lies, in the layout of Backend::pack.
struct Place {
  drm::Buffer* buffer = nullptr;
  size_t offset = 0;
  // The tensor is alone in its buffer, so `submit` accepts a device memory's buffer instead.
  bool is_replaceable = false;
};

// The buffers and driver jobs of one run at a time. A run allocates nothing, unless it is the first
// on another core.
class Jobs {
 public:
  virtual ~Jobs() = default;
  // These bracket a run; the results of place_of() are valid only in between. `has_device_memory`
  // says that some port's buffer may be replaced.
  virtual void begin_run(bool /*has_device_memory*/) {}
  virtual void end_run() {}
  virtual Place place_of(size_t port) = 0;
  // Queues the jobs, given each port's buffer. A replacement buffer serves only one port. `fence`,
  // unless null, gets a sync_file that signals when all jobs have ended, if the driver offers one.
  virtual Status submit(std::span<drm::Buffer* const> ports, UniqueFd* fence) = 0;
  // Waits for the jobs. Fails if one did not complete, even where the driver reports success.
  virtual Status finish() = 0;
};

// A binary whose constants are on the device. Thread-safe; it outlives its jobs.
class LoadedBinary {
 public:
  virtual ~LoadedBinary() = default;
  virtual Result<std::unique_ptr<Jobs>> make_jobs() const = 0;
};

// Known-answer jobs for an optimization, which the backend turns off if they fail.
struct OptionalTrial {
  std::string name;
  // Runs the jobs on the first call, and returns their result.
  std::function<Status()> verdict;
};

// All methods are thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;
  // The version must tell apart NPUs that need different binaries.
  virtual const DeviceInfo& info() const = 0;

  virtual bool takes_int16() const { return false; }
  // Refuses a kind of layer that the compiler never takes.
  virtual Status check(LayerKind kind) const = 0;
  // Nanoseconds on the NPU, or the reason for refusing the layer.
  virtual Result<double> estimate(const NpuLayer& layer) const = 0;
  // Known-answer jobs for features that common_trials() does not single out.
  virtual std::vector<Trial> own_trials() const { return {}; }
  virtual std::vector<OptionalTrial> optional_trials() const { return {}; }
  // `layers` describes the partition's nodes, all of which `estimate` has accepted.
  virtual Result<Binary> compile(const Graph& partition,
                                 std::span<const NpuLayer> layers) const = 0;
  // The binary may come from the cache, so this must refuse one that would make the CPU access
  // memory out of bounds.
  virtual Result<std::unique_ptr<LoadedBinary>> load(const Graph& partition,
                                                     const Binary& binary) const = 0;

  // A mapped buffer that the device may use.
  virtual Result<drm::Buffer> allocate(size_t bytes) const = 0;
  // These bracket the CPU's use of a buffer. The first waits for the jobs that write it.
  virtual Status begin_cpu_access(const drm::Buffer& buffer) const = 0;
  virtual Status end_cpu_access(const drm::Buffer& /*buffer*/) const { return {}; }

  // The ports' layout in NPU memory, which may depend only on a tensor's type and shape. The
  // default is dense.
  virtual size_t packed_bytes(const Tensor& form) const { return form.bytes(); }
  virtual void pack(const Tensor& form, const std::byte* dense, std::byte* packed) const {
    std::memcpy(packed, dense, form.bytes());
  }
  virtual void unpack(const Tensor& form, const std::byte* packed, std::byte* dense) const {
    std::memcpy(dense, packed, form.bytes());
  }

  // Runs `use` between begin_cpu_access and end_cpu_access.
  template <typename Use>
  Status with_cpu_access(const drm::Buffer& buffer, Use&& use) const {
    LINNET_TRY(begin_cpu_access(buffer));
    use();
    return end_cpu_access(buffer);
  }
};

}  // namespace linnet::npu
