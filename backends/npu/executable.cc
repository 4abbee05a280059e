// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/executable.h"

#include <unistd.h>

#include "runtime/base/buffer.h"
#include "runtime/base/log.h"
#include "runtime/base/mutex.h"
#include "runtime/ops/tally.h"

namespace linnet::npu {
namespace {

// A forked child shares the parent's buffers, and each would overwrite the other's tensors.
Status inherited() {
  return error(Code::kDeviceUnavailable, "what was made before fork belongs to the parent");
}

// A tensor with two copies: packed in an NPU buffer, and dense on the host. Either is updated from
// the other only when it is needed.
class NpuMemory final : public DeviceMemory {
 public:
  NpuMemory(const Backend& backend, const Tensor& form, drm::Buffer buffer)
      : backend_(backend),
        form_{form.type, form.shape},
        buffer_(std::move(buffer)),
        host_(form.bytes()) {}

  std::byte* data() const override { return host_.data(); }
  drm::Buffer& buffer() { return buffer_; }
  bool can_replace(const Backend& backend, const Tensor& form) const {
    return &backend == &backend_ && form.type == form_.type && form.shape == form_.shape;
  }

  Status to_host() override {
    return refresh(Current::kDevice, [&] { backend_.unpack(form_, buffer_.data(), data()); });
  }
  Status to_device() {
    return refresh(Current::kHost, [&] { backend_.pack(form_, data(), buffer_.data()); });
  }
  void host_written() override { set_current(Current::kHost); }
  void device_written() { set_current(Current::kDevice); }

 private:
  enum class Current { kBoth, kHost, kDevice };

  // Runs `copy` if only the `source` side is up to date.
  template <typename Copy>
  Status refresh(Current source, Copy&& copy) {
    const std::lock_guard lock(mutex_);
    if (current_ != source) return {};
    if (buffer_.is_inherited()) return inherited();
    if (log_enabled(LogLevel::kTrace)) {
      log(LogLevel::kTrace, cat("copying device memory of ", form_.bytes(), " bytes"));
    }
    // The ioctl fails if the device has vanished, but finished results are still in the mapping.
    const Status status = backend_.with_cpu_access(buffer_, copy);
    if (source == Current::kDevice && status.code() == Code::kDeviceUnavailable) {
      copy();
    } else {
      LINNET_TRY(status);
    }
    current_ = Current::kBoth;
    return {};
  }
  void set_current(Current current) {
    const std::lock_guard lock(mutex_);
    current_ = current;
  }

  const Backend& backend_;
  const Tensor form_;
  drm::Buffer buffer_;
  Buffer host_;
  Mutex mutex_;
  Current current_ = Current::kBoth;
};

// What runs need to know about a partition after its graph is gone.
struct PartitionInfo {
  const Device& device;
  const Backend& backend;
  std::vector<Tensor> ports;
  size_t input_count;
  Tally tally;
  pid_t process = getpid();
};

class NpuInstance final : public MemoryInstance {
 public:
  NpuInstance(const PartitionInfo& partition, std::unique_ptr<Jobs> jobs)
      : partition_(partition),
        backend_(partition.backend),
        jobs_(std::move(jobs)),
        buffers_(partition.ports.size()),
        memories_(partition.ports.size()) {}

  Status run(const RunContext& context, const Handoff& handoff) override {
    if (getpid() != partition_.process) return inherited();
    jobs_->begin_run(!handoff.memories.empty());
    const Status status = without_exceptions([&] { return run_jobs(context, handoff); });
    jobs_->end_run();
    return status;
  }

 private:
  Status run_jobs(const RunContext& context, const Handoff& handoff) {
    const auto start = std::chrono::steady_clock::now();
    std::fill(buffers_.begin(), buffers_.end(), nullptr);
    const size_t inputs = partition_.input_count;
    for (size_t port = 0; port < buffers_.size(); ++port) {
      const Value& value = port < inputs ? *context.inputs[port] : *context.outputs[port - inputs];
      bind(port, value, handoff);
      if (port < inputs) LINNET_TRY(send(port, value));
    }
    UniqueFd fence;
    const Status queued = jobs_->submit(buffers_, handoff.on_queued ? &fence : nullptr);
    if (!queued.ok()) {
      // Some of the jobs may be running, and must not write into what the CPU is about to redo.
      static_cast<void>(jobs_->finish());
      return queued;
    }
    if (fence.valid()) handoff.on_queued(std::move(fence));
    LINNET_TRY(jobs_->finish());
    for (size_t port = inputs; port < buffers_.size(); ++port) {
      LINNET_TRY(receive(port, *context.outputs[port - inputs]));
    }
    if (context.profile != nullptr) {
      context.profile->push_back({&partition_.device, "npu job", partition_.tally.operations,
                                  partition_.tally.macs, start, std::chrono::steady_clock::now()});
    }
    return {};
  }

  // Chooses a port's buffer for this run: its device memory's if possible, which saves a copy.
  void bind(size_t port, const Value& value, const Handoff& handoff) {
    NpuMemory* memory = memories_[port] = dynamic_cast<NpuMemory*>(handoff.memory_of(&value));
    const Place place = jobs_->place_of(port);
    const bool replaces =
        memory != nullptr && place.is_replaceable &&
        memory->can_replace(backend_, partition_.ports[port]) &&
        std::find(buffers_.begin(), buffers_.end(), &memory->buffer()) == buffers_.end();
    buffers_[port] = replaces ? &memory->buffer() : place.buffer;
  }

  bool is_replaced(size_t port) const {
    return memories_[port] != nullptr && buffers_[port] == &memories_[port]->buffer();
  }

  Status send(size_t port, const Value& value) {
    if (is_replaced(port)) return memories_[port]->to_device();
    if (memories_[port] != nullptr) LINNET_TRY(memories_[port]->to_host());
    const Place place = jobs_->place_of(port);
    return backend_.with_cpu_access(*place.buffer, [&] {
      backend_.pack(partition_.ports[port], static_cast<const std::byte*>(value.data),
                    place.buffer->data() + place.offset);
    });
  }

  Status receive(size_t port, const Value& value) {
    if (is_replaced(port)) {
      memories_[port]->device_written();
      return {};
    }
    if (memories_[port] != nullptr) memories_[port]->host_written();
    const Place place = jobs_->place_of(port);
    return backend_.with_cpu_access(*place.buffer, [&] {
      backend_.unpack(partition_.ports[port], place.buffer->data() + place.offset,
                      static_cast<std::byte*>(value.data));
    });
  }

  const PartitionInfo& partition_;
  const Backend& backend_;
  std::unique_ptr<Jobs> jobs_;
  // Per port, for the current run.
  std::vector<drm::Buffer*> buffers_;
  std::vector<NpuMemory*> memories_;
};

class NpuExecutable final : public Executable {
 public:
  NpuExecutable(PartitionInfo partition, std::unique_ptr<LoadedBinary> loaded,
                std::vector<std::byte> saved)
      : partition_(std::move(partition)), loaded_(std::move(loaded)), saved_(std::move(saved)) {}

  Result<std::unique_ptr<Instance>> instantiate() const override {
    LINNET_ASSIGN(auto jobs, loaded_->make_jobs());
    return std::make_unique<NpuInstance>(partition_, std::move(jobs));
  }
  std::vector<std::byte> save() const override { return saved_; }

 private:
  PartitionInfo partition_;
  std::unique_ptr<LoadedBinary> loaded_;
  std::vector<std::byte> saved_;
};

// Serializes a binary for the cache: each section's 64-bit length, then its bytes.
std::vector<std::byte> flatten(const Binary& binary) {
  std::vector<std::byte> bytes;
  for (const std::vector<std::byte>& section : binary.sections) {
    const uint64_t length = section.size();
    const auto header = std::as_bytes(std::span(&length, 1));
    bytes.insert(bytes.end(), header.begin(), header.end());
    bytes.insert(bytes.end(), section.begin(), section.end());
  }
  return bytes;
}

Result<Binary> unflatten(std::span<const std::byte> bytes) {
  Binary binary;
  while (!bytes.empty()) {
    uint64_t length = 0;
    LINNET_CHECK(bytes.size() >= sizeof length, "the saved binary is cut short");
    std::memcpy(&length, bytes.data(), sizeof length);
    bytes = bytes.subspan(sizeof length);
    LINNET_CHECK(bytes.size() >= length, "the saved binary is cut short");
    binary.sections.emplace_back(bytes.data(), bytes.data() + length);
    bytes = bytes.subspan(length);
  }
  return binary;
}

Result<Binary> compile(const Backend& backend, const Graph& partition) {
  std::vector<NpuLayer> layers;
  for (const Node& node : partition.nodes) {
    LINNET_ASSIGN(layers.emplace_back(), describe_layer(partition, node));
  }
  LINNET_ASSIGN(Binary binary, backend.compile(partition, layers));
  size_t bytes = 0;
  for (const std::vector<std::byte>& section : binary.sections) bytes += section.size();
  log(LogLevel::kDebug,
      cat(backend.info().name, " compiled ", layers.size(), " layers into ", bytes, " bytes"));
  return binary;
}

}  // namespace

Result<std::unique_ptr<Executable>> make_executable(const Device& device, const Backend& backend,
                                                    const Graph& partition,
                                                    const CompileContext& context) {
  const bool is_saved = !context.saved.empty();
  LINNET_ASSIGN(const Binary binary,
                is_saved ? unflatten(context.saved) : compile(backend, partition));
  LINNET_ASSIGN(auto loaded, backend.load(partition, binary));
  const bool will_be_saved = !is_saved && !context.settings.cache_dir.empty();
  return std::make_unique<NpuExecutable>(
      PartitionInfo{device, backend, ports_of(partition), partition.inputs.size(),
                    tally_of(partition)},
      std::move(loaded), will_be_saved ? flatten(binary) : std::vector<std::byte>());
}

Result<std::unique_ptr<DeviceMemory>> make_memory(const Backend& backend, const Tensor& form) {
  if (!is_8_bit(form.type) || form.bytes() == 0) return unsupported("the NPU has no use for it");
  LINNET_ASSIGN(drm::Buffer buffer, backend.allocate(backend.packed_bytes(form)));
  return std::make_unique<NpuMemory>(backend, form, std::move(buffer));
}

}  // namespace linnet::npu
