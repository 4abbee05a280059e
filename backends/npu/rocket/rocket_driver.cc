// SPDX-License-Identifier: Apache-2.0

// Linux's `rocket` driver. It keeps the jobs of one file in order, and so on one core.
#include "backends/npu/rocket/driver.h"
#include "backends/npu/rocket/uapi.h"

namespace linnet::rocket {
namespace {

static_assert(kLongestJobUs * 5 <= kJobTimeoutMs * 1000);

uint64_t pointer_to(const void* address) { return reinterpret_cast<uintptr_t>(address); }

class RocketQueue final : public Queue {
 public:
  RocketQueue(const Driver& driver, const QueueRequest& request)
      : driver_(driver),
        program_(request.program),
        inputs_(request.input_count),
        file_(request.file) {
    for (const IndexRange& task : program_.tasks) {
      const uint64_t address = request.commands.address() + task.first * sizeof(Command);
      tasks_.push_back({static_cast<uint32_t>(address), task.count});
    }
    read_.reserve(program_.buffer_bytes.size());
    written_.reserve(program_.buffer_bytes.size() + 1);
    jobs_.reserve(program_.jobs.size());
  }

  Status submit(std::span<const drm::Buffer* const> buffers, bool /*is_alone*/,
                UniqueFd* fence) override {
    const drm::Buffer& markers = *buffers[program_.index_of(kMarkers)];
    LINNET_TRY(
        driver_.with_cpu_access(markers, [&] { std::memset(markers.data(), 0, markers.size()); }));
    // A fence is exported from a buffer that the jobs write. But the driver uses freed memory if a
    // process exits with an exported buffer still open. So the jobs list an extra buffer, which is
    // closed right after the export.
    drm::Buffer fence_buffer;
    if (fence != nullptr) {
      if (Result<drm::Buffer> made = driver_.allocate(1, file_); made.ok())
        fence_buffer = std::move(*made);
    }
    list_jobs(buffers, fence_buffer);
    Submit request{pointer_to(jobs_.data()), static_cast<uint32_t>(jobs_.size()), sizeof(Job)};
    LINNET_TRY(driver_.files()[file_]->call(kIoctlSubmit, &request, "start a job"));
    if (fence == nullptr || fence_buffer.size() == 0) return {};
    if (Result<UniqueFd> exported = fence_buffer.export_fence(); exported.ok())
      *fence = std::move(*exported);
    return {};
  }

  Status finish(std::span<const drm::Buffer* const> buffers) override {
    const drm::Buffer& markers = *buffers[program_.index_of(kMarkers)];
    LINNET_TRY(driver_.sync_for_cpu(markers));
    for (size_t job = 0; job < program_.jobs.size(); ++job) {
      const std::byte* marker = markers.data() + job * kMarkerPitch;
      if (std::count(marker, marker + kMarkerBytes, std::byte{0}) != 0) {
        return error(Code::kFailed, "a job hung or was dropped, though the driver reports success");
      }
    }
    return {};
  }

 private:
  void list_jobs(std::span<const drm::Buffer* const> buffers, const drm::Buffer& fence_buffer) {
    read_.clear();
    written_.clear();
    for (size_t i = 0; i < buffers.size(); ++i) {
      const bool is_written = i >= inputs_ && i != program_.index_of(kConstants);
      if (buffers[i]->size() != 0) (is_written ? written_ : read_).push_back(buffers[i]->handle());
    }
    if (fence_buffer.size() != 0) written_.push_back(fence_buffer.handle());
    jobs_.clear();
    for (const JobPlan& job : program_.jobs) {
      jobs_.push_back({pointer_to(&tasks_[job.tasks.first]), pointer_to(read_.data()),
                       pointer_to(written_.data()), job.tasks.count, sizeof(Task),
                       static_cast<uint32_t>(read_.size()),
                       static_cast<uint32_t>(written_.size())});
    }
  }

  const Driver& driver_;
  const Program& program_;
  const size_t inputs_;
  const size_t file_;
  std::vector<Task> tasks_;
  std::vector<uint32_t> read_;
  std::vector<uint32_t> written_;
  std::vector<Job> jobs_;
};

class RocketDriver final : public Driver {
 public:
  explicit RocketDriver(Files files)
      : Driver({.hides_failures = true, .takes_chains = false, .speed = 1}, std::move(files)) {}

  Result<drm::Buffer> allocate(size_t bytes, size_t file) const override {
    const std::shared_ptr<const drm::Node>& node = files()[file];
    const std::string action = cat("allocate ", bytes, " bytes");
    if (bytes > UINT32_MAX) return node->failure(action, ENOMEM);
    BufferCreate request{.size = static_cast<uint32_t>(bytes)};
    LINNET_TRY(node->call(kIoctlBufferCreate, &request, action));
    drm::Buffer buffer(node, request.handle, bytes, request.address);
    LINNET_TRY(buffer.map(request.offset));
    return buffer;
  }

  Status sync_for_cpu(const drm::Buffer& buffer) const override {
    BufferPrepare request{.handle = buffer.handle(), .deadline_ns = drm::wait_deadline()};
    return buffer.node().call(kIoctlBufferPrepare, &request, "wait for a buffer");
  }

  Status sync_for_device(const drm::Buffer& buffer) const override {
    BufferFinish request{.handle = buffer.handle()};
    return buffer.node().call(kIoctlBufferFinish, &request, "take a buffer back");
  }

  Result<std::unique_ptr<Queue>> make_queue(const QueueRequest& request) const override {
    return std::make_unique<RocketQueue>(*this, request);
  }
};

}  // namespace

Result<std::unique_ptr<Driver>> open_rocket() {
  Driver::Files files{drm::Node::find(kDriverName)};
  if (files[0] == nullptr) return std::unique_ptr<Driver>();
  // The node belongs to a virtual device with no place in the device tree, so ask the cores.
  LINNET_TRY(check_chip(*files[0], drm::bound_devices(kDriverName), kRk3588Core));
  while (files.size() < kCores) {
    std::shared_ptr<const drm::Node> next = files[0]->open_again();
    if (next == nullptr) break;
    files.push_back(std::move(next));
  }
  return std::make_unique<RocketDriver>(std::move(files));
}

}  // namespace linnet::rocket
