// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/compilation.h"

#include "runtime/nnapi/devices.h"
#include "runtime/nnapi/preflight.h"

namespace linnet::nnapi {
namespace {

std::atomic<uint64_t> next_id;

}  // namespace

std::optional<std::chrono::nanoseconds> parse_timeout(uint64_t duration) {
  if (duration == 0) return std::nullopt;
  return std::chrono::nanoseconds(std::min<uint64_t>(duration, INT64_MAX / 2));
}

Compilation::Compilation(std::shared_ptr<const ModelBuilder> model,
                         std::vector<const Device*> devices)
    : model_(std::move(model)), devices_(std::move(devices)), id_(next_id++) {}

Compilation::~Compilation() {
  for (const std::atomic<Session*>& slot : idle_sessions_) delete slot.load();
}

Status Compilation::check_open() const {
  if (state_ == State::kOpen) return {};
  return error(Code::kBadState, "the compilation ",
               state_ == State::kFinished ? "is finished already" : "has failed");
}

Status Compilation::check_finished() const {
  if (state_ == State::kOpen) return error(Code::kBadState, "the compilation is not finished");
  return state_ == State::kFinished ? Status() : check_open();
}

Status Compilation::check_one_named_device() const {
  LINNET_CHECK(devices_.size() == 1, "the compilation was not made for exactly one named device");
  return {};
}

const MemoryDevice* Compilation::memory_device_for(Side side, uint32_t index) const {
  const Graph& graph = program_->model().graphs[0];
  const TensorId id = (side == Side::kInput ? graph.inputs : graph.outputs)[index];
  for (const Node& node : graph.nodes) {
    const std::vector<TensorId>& ids = side == Side::kInput ? node.inputs : node.outputs;
    if (std::find(ids.begin(), ids.end(), id) == ids.end()) continue;
    for (const Placement::Partition& partition : program_->report().entry.partitions) {
      const auto* device = dynamic_cast<const MemoryDevice*>(partition.device);
      const std::vector<int>& operations = partition.operations;
      if (device != nullptr &&
          std::binary_search(operations.begin(), operations.end(), node.origin)) {
        return device;
      }
    }
  }
  return nullptr;
}

bool Compilation::is_one_job() const {
  const Report& report = program_->report();
  return report.subgraphs.empty() && !report.entry.provisional &&
         report.entry.partitions.size() == 1 &&
         dynamic_cast<const MemoryDevice*>(report.entry.partitions[0].device) != nullptr;
}

Status Compilation::set_preference(int32_t preference) {
  LINNET_TRY(check_open());
  LINNET_CHECK(preference >= ANEURALNETWORKS_PREFER_LOW_POWER &&
                   preference <= ANEURALNETWORKS_PREFER_SUSTAINED_SPEED,
               "preference ", preference, " is unknown");
  low_power_ = preference == ANEURALNETWORKS_PREFER_LOW_POWER;
  return {};
}

Status Compilation::set_priority(int priority) {
  LINNET_TRY(check_open());
  LINNET_CHECK(priority == ANEURALNETWORKS_PRIORITY_LOW ||
                   priority == ANEURALNETWORKS_PRIORITY_MEDIUM ||
                   priority == ANEURALNETWORKS_PRIORITY_HIGH,
               "priority ", priority, " is unknown");
  low_priority_ = priority == ANEURALNETWORKS_PRIORITY_LOW;
  return {};
}

Status Compilation::set_caching(const char* directory, const uint8_t* token) {
  LINNET_TRY(check_open());
  const auto* bytes = reinterpret_cast<const std::byte*>(token);
  cache_token_.assign(bytes, bytes + ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN);
  cache_directory_ = directory;
  return {};
}

Status Compilation::set_timeout(uint64_t duration) {
  LINNET_TRY(check_open());
  LINNET_TRY(check_one_named_device());
  timeout_ = parse_timeout(duration);
  return {};
}

Result<CompileOptions> Compilation::options() const {
  LINNET_ASSIGN(Settings settings, read_settings());
  if (!cache_directory_.empty()) settings.cache_dir = cache_directory_;
  // A single-threaded run never spins, and leaves the thread pool to more urgent executions.
  if (settings.threads == 0 && conserves_cpu()) settings.threads = 1;
  LINNET_ASSIGN(CompileOptions options, options_for(std::move(settings), devices_));
  options.cache_token = cache_token_;
  return options;
}

Status Compilation::finish() {
  LINNET_TRY(check_open());
  state_ = State::kFailed;
  const auto start = std::chrono::steady_clock::now();
  LINNET_ASSIGN(CompileOptions chosen, options());
  LINNET_ASSIGN(auto program, Program::compile(model_->model(), std::move(chosen)));
  if (program->report().entry.provisional) {
    const std::map<int, Status> failures = find_certain_failures(model_->model()->graphs[0]);
    if (!failures.empty()) return failures.begin()->second;
  }
  if (timeout_ && std::chrono::steady_clock::now() - start > *timeout_) {
    return error(Code::kDeadline, "compiling took longer than the timeout of ", timeout_->count(),
                 " ns");
  }
  program_ = std::move(program);
  state_ = State::kFinished;
  return {};
}

Compilation::Lease Compilation::borrow_session() {
  for (std::atomic<Session*>& slot : idle_sessions_) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    if (Session* session = slot.exchange(nullptr)) return {session, {this}};
  }
  return {new Session(program_), {this}};
}

void Compilation::ReturnToPool::operator()(Session* session) const {
  for (std::atomic<Session*>& slot : owner->idle_sessions_) {
    if (Session* none = nullptr; slot.compare_exchange_strong(none, session)) return;
  }
  delete session;
}

}  // namespace linnet::nnapi
