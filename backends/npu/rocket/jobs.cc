// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/jobs.h"

#include "backends/npu/rocket/task_registers.h"
#include "runtime/base/mutex.h"

namespace linnet::rocket {
namespace {

// Device memories belong to this open file of the node.
constexpr size_t kFirstFile = 0;

class LoadedProgram final : public npu::LoadedBinary {
 public:
  LoadedProgram(const Driver& driver, Program program, size_t input_count,
                std::vector<size_t> replaceable_bytes, bool chains)
      : driver(driver),
        program(std::move(program)),
        input_count(input_count),
        replaceable_bytes(std::move(replaceable_bytes)),
        is_chained(chains && driver.traits().takes_chains) {}

  Result<std::unique_ptr<npu::Jobs>> make_jobs() const override;

  Status upload(std::span<const std::byte> constants, size_t file) const {
    LINNET_ASSIGN(drm::Buffer buffer, driver.allocate(constants.size(), file));
    LINNET_TRY(
        driver.with_cpu_access(buffer, [&] { std::ranges::copy(constants, buffer.data()); }));
    constants_[file] = std::move(buffer);
    return {};
  }

  // The constants in one of the node's open files. They are copied there on first use.
  Result<const drm::Buffer*> constants_in(size_t file) const {
    const std::lock_guard lock(mutex_);
    const drm::Buffer& first = constants_[kFirstFile];
    if (constants_[file].size() == 0) LINNET_TRY(upload({first.data(), first.size()}, file));
    return &constants_[file];
  }

  const Driver& driver;
  const Program program;
  const size_t input_count;
  const std::vector<size_t> replaceable_bytes;
  const bool is_chained;

 private:
  mutable Mutex mutex_;
  mutable std::array<drm::Buffer, kCores> constants_;
};

// All the buffers for one run at a time, in one file.
class Workspace {
 public:
  static Result<std::unique_ptr<Workspace>> make(const LoadedProgram& loaded, size_t file) {
    auto workspace = std::make_unique<Workspace>(loaded);
    LINNET_TRY(workspace->allocate(file));
    return workspace;
  }

  explicit Workspace(const LoadedProgram& loaded)
      : loaded_(loaded),
        driver_(loaded.driver),
        program_(loaded.program),
        owned_(program_.buffer_bytes.size()),
        linked_addresses_(owned_.size(), UINT64_MAX) {}

  drm::Buffer& port(size_t index) { return owned_[index]; }

  Status submit(std::span<drm::Buffer* const> ports, bool is_alone, UniqueFd* fence) {
    std::ranges::copy(ports, buffers_.begin());
    LINNET_TRY(link());
    return queue_->submit(buffers_, is_alone, fence);
  }

  Status finish() {
    LINNET_TRY(queue_->finish(buffers_));
    // Device memory must stay readable even if the device then vanishes.
    for (size_t port = loaded_.input_count; port < program_.port_count(); ++port) {
      if (buffers_[port] != &owned_[port]) LINNET_TRY(driver_.sync_for_cpu(*buffers_[port]));
    }
    return {};
  }

 private:
  Status allocate(size_t file) {
    for (size_t i = 0; i < owned_.size(); ++i) {
      buffers_.push_back(&owned_[i]);
      if (i == program_.index_of(kConstants)) {
        LINNET_ASSIGN(buffers_[i], loaded_.constants_in(file));
      } else if (program_.buffer_bytes[i] != 0) {
        LINNET_ASSIGN(owned_[i], driver_.allocate(program_.buffer_bytes[i], file));
      }
    }
    LINNET_ASSIGN(commands_, driver_.allocate(std::span(program_.commands).size_bytes(), file));
    LINNET_ASSIGN(queue_, driver_.make_queue({program_, loaded_.input_count, file, commands_,
                                              loaded_.is_chained}));
    return {};
  }

  // Writes the commands with the buffers' addresses, unless they are those of the last run.
  Status link() {
    const auto is_at = [](const drm::Buffer* buffer, uint64_t address) {
      return buffer->address() == address;
    };
    if (std::ranges::equal(buffers_, linked_addresses_, is_at)) return {};
    std::ranges::fill(linked_addresses_, UINT64_MAX);
    LINNET_TRY(driver_.with_cpu_access(commands_, [&] { write_commands(); }));
    for (size_t i = 0; i < buffers_.size(); ++i) linked_addresses_[i] = buffers_[i]->address();
    return {};
  }

  void write_commands() const {
    const std::span commands(reinterpret_cast<Command*>(commands_.data()),
                             program_.commands.size());
    std::ranges::copy(program_.commands, commands.begin());
    for (const Relocation& relocation : program_.relocations) {
      commands[relocation.command].value += buffers_[relocation.buffer]->address();
    }
    if (loaded_.is_chained) {
      for (size_t i = 1; i < program_.tasks.size(); ++i) {
        const IndexRange& task = program_.tasks[i - 1];
        const IndexRange& next = program_.tasks[i];
        link_task(commands.subspan(task.first, task.count),
                  commands_.address() + next.first * sizeof(Command), next.count);
      }
    } else if (driver_.traits().takes_chains) {
      // Unchained, each task is a job, and another process's job may overwrite the CBUF in between.
      for (Command& command : commands) {
        if (command.address == cna::kReuseWeights.address)
          command.value &= ~cna::kReuseWeights.mask();
      }
    }
  }

  const LoadedProgram& loaded_;
  const Driver& driver_;
  const Program& program_;
  std::vector<drm::Buffer> owned_;
  drm::Buffer commands_;
  std::unique_ptr<Queue> queue_;
  std::vector<uint64_t> linked_addresses_;
  // Indexed like Program::buffer_bytes, with the ports of the latest run.
  std::vector<const drm::Buffer*> buffers_;
};

// Runs that overlap go to different files, and so to different cores. Runs that never overlap stay
// in the first, and need no second copy of anything.
class RocketJobs final : public npu::Jobs {
 public:
  RocketJobs(const LoadedProgram& loaded, std::unique_ptr<Workspace> first)
      : loaded_(loaded), driver_(loaded.driver) {
    workspaces_[kFirstFile] = std::move(first);
  }

  void begin_run(bool has_device_memory) override {
    file_ = has_device_memory ? kFirstFile : quietest_file();
    ++driver_.runs_in(file_);
    if (workspaces_[file_] != nullptr) return;
    auto workspace = without_exceptions([&] { return Workspace::make(loaded_, file_); });
    if (workspace.ok()) {
      workspaces_[file_] = std::move(*workspace);
      return;
    }
    --driver_.runs_in(std::exchange(file_, kFirstFile));
    ++driver_.runs_in(file_);
  }
  void end_run() override { --driver_.runs_in(file_); }

  npu::Place place_of(size_t port) override {
    drm::Buffer& buffer = workspaces_[file_]->port(port);
    return {&buffer, 0, buffer.size() <= loaded_.replaceable_bytes[port]};
  }
  Status submit(std::span<drm::Buffer* const> ports, UniqueFd* fence) override {
    return workspaces_[file_]->submit(ports, driver_.runs_in(file_) == 1, fence);
  }
  Status finish() override { return workspaces_[file_]->finish(); }

 private:
  // The file with the fewest runs under way. A tie goes to the file of the last run.
  size_t quietest_file() const {
    size_t quietest = file_;
    for (size_t file = 0; file < driver_.files().size(); ++file) {
      if (driver_.runs_in(file) < driver_.runs_in(quietest)) quietest = file;
    }
    return quietest;
  }

  const LoadedProgram& loaded_;
  const Driver& driver_;
  std::array<std::unique_ptr<Workspace>, kCores> workspaces_;
  size_t file_ = kFirstFile;
};

Result<std::unique_ptr<npu::Jobs>> LoadedProgram::make_jobs() const {
  LINNET_ASSIGN(auto workspace, Workspace::make(*this, kFirstFile));
  return std::make_unique<RocketJobs>(*this, std::move(workspace));
}

}  // namespace

Result<std::unique_ptr<npu::LoadedBinary>> load_program(const Driver& driver, Program program,
                                                        size_t input_count,
                                                        std::vector<size_t> replaceable_bytes,
                                                        bool chains) {
  const std::vector<std::byte> constants = std::move(program.constants);
  auto loaded = std::make_unique<LoadedProgram>(driver, std::move(program), input_count,
                                                std::move(replaceable_bytes), chains);
  LINNET_TRY(loaded->upload(constants, kFirstFile));
  return loaded;
}

}  // namespace linnet::rocket
