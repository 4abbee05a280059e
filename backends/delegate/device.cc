#include "backends/delegate/device.h"

#include <tuple>

#include "backends/delegate/host.h"
#include "runtime/abi/hosting.h"
#include "runtime/abi/plugin.h"
#include "runtime/base/mutex.h"
#include "runtime/base/resident.h"
#include "runtime/graph/single_node.h"
#include "runtime/ops/tally.h"

namespace linnet::delegate {
namespace {

using Loaded = Result<std::shared_ptr<TfLiteDelegate>>;

constexpr DeviceInfo kInfo{kDelegateDevice, LINNET_VERSION, DeviceKind::kAccelerator};

// A delegate may itself use Linnet, which must not offer the same work to it again.
thread_local bool is_inside_delegate = false;

// Delegates are not thread-safe, so each call into one holds this.
class Turn {
 public:
  explicit Turn(Mutex& mutex)
      : lock_(mutex), was_inside_(std::exchange(is_inside_delegate, true)) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { is_inside_delegate = was_inside_; }

 private:
  std::lock_guard<Mutex> lock_;
  bool was_inside_;
};

Status check_hostable(const TfLiteDelegate& delegate) {
  if (delegate.Prepare != nullptr) return {};
  return unsupported("the delegate has no Prepare function, and opaque delegates cannot be hosted");
}

// From "LIB;key:value;key:value".
Loaded load(std::string_view setting) {
  std::vector<std::string> items;
  for (size_t end = 0; end != std::string_view::npos; setting.remove_prefix(end + 1)) {
    end = setting.find(';');
    items.emplace_back(setting.substr(0, end));
  }
  std::vector<const char*> keys, values;
  for (std::string& item : std::span(items).subspan(1)) {
    if (item.empty()) continue;
    const size_t colon = item.find(':');
    LINNET_CHECK(colon != std::string::npos, "the option '", item, "' is not key:value");
    item[colon] = '\0';
    keys.push_back(item.c_str());
    values.push_back(item.c_str() + colon + 1);
  }
  LINNET_ASSIGN(auto delegate, tflite::load_plugin(items[0].c_str(), keys, values));
  LINNET_TRY(check_hostable(*delegate));
  return delegate;
}

// The delegate's kernels keep their own memory, so all instances share them and take turns.
class HostedPartition final : public Executable {
 public:
  HostedPartition(const Device& device, Mutex& mutex, const Graph& partition)
      : device_(device), mutex_(mutex), tally_(tally_of(partition)) {}
  HostedPartition(const HostedPartition&) = delete;
  HostedPartition& operator=(const HostedPartition&) = delete;
  ~HostedPartition() override {
    if (mutex_.is_abandoned()) {
      std::ignore = host_.release();  // The delegate was in mid-call when the process forked.
      return;
    }
    const Turn turn(mutex_);
    host_ = nullptr;
  }

  Status prepare(TfLiteDelegate& delegate, TfLiteGraph graph, const CompileContext& context) {
    const Turn turn(mutex_);
    host_ = std::make_unique<Host>(std::move(graph), context.settings.threads, context.relaxed);
    return host_->prepare(delegate);
  }

  Result<std::unique_ptr<Instance>> instantiate() const override {
    return std::make_unique<Runner>(*this);
  }

 private:
  struct Runner final : Instance {
    explicit Runner(const HostedPartition& partition) : partition(partition) {}
    Status run(const RunContext& context) override { return partition.run(context); }
    const HostedPartition& partition;
  };

  Status run(const RunContext& context) const {
    const Turn turn(mutex_);
    const auto start = std::chrono::steady_clock::now();
    LINNET_TRY(host_->run(context));
    if (context.profile != nullptr) {
      context.profile->push_back({&device_, host_->kernel_name(), tally_.operations, tally_.macs,
                                  start, std::chrono::steady_clock::now()});
    }
    return {};
  }

  const Device& device_;
  Mutex& mutex_;
  std::unique_ptr<Host> host_;
  const Tally tally_;
};

class DelegateDevice final : public HostedDelegate {
 public:
  explicit DelegateDevice(std::function<Loaded()> load) : load_(std::move(load)) {}

  const DeviceInfo& info() const override { return kInfo; }

  Status failure() const override {
    const Turn turn(mutex_);
    return failure_;
  }

  void on_failure(std::function<void(const Status&)> complain) override {
    complain_ = std::move(complain);
  }

  // A delegate has no costs to offer. Whoever names one wants it used, so what it claims is free.
  Result<double> estimate(const Graph& graph, const Node& node) const override {
    if (is_inside_delegate) return unsupported("the delegate itself is asking");
    const Turn turn(mutex_);
    LINNET_ASSIGN(TfLiteDelegate* const delegate, loaded());
    if (!is_resolved(graph, node))
      return unsupported("the delegate is asked once shapes are known");
    LINNET_ASSIGN(TfLiteGraph alone, to_tflite(graph_of_one(graph, node)));
    Status claimed = Host(std::move(alone), 1, false).ask(*delegate);
    if (claimed.ok()) return 0.0;
    if (claimed.code() == Code::kFailed) complain_once(claimed);
    return claimed;
  }

  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    auto executable = std::make_unique<HostedPartition>(*this, mutex_, partition);
    LINNET_ASSIGN(TfLiteGraph graph, to_tflite(std::move(partition)));
    LINNET_ASSIGN(TfLiteDelegate* const delegate, loaded_in_turn());
    const Status prepared = executable->prepare(*delegate, std::move(graph), context);
    if (prepared.ok()) return executable;
    const Turn turn(mutex_);
    if (failure_.ok()) failure_ = prepared;
    return prepared;
  }

 private:
  Result<TfLiteDelegate*> loaded() const {
    if (!delegate_) delegate_ = load_();
    if (delegate_->ok()) return (*delegate_)->get();
    complain_once(delegate_->status());
    return delegate_->status();
  }

  Result<TfLiteDelegate*> loaded_in_turn() const {
    const Turn turn(mutex_);
    return loaded();
  }

  void complain_once(const Status& failure) const {
    if (failure_.ok()) failure_ = failure;
    if (!complain_ || std::exchange(has_complained_, true)) return;
    complain_(error(failure.code(), failure.message(), "; going on without it"));
  }

  std::function<Loaded()> load_;
  std::function<void(const Status&)> complain_;
  mutable Mutex mutex_;
  // Loaded at the first question, since loading may call Linnet while it lists its devices.
  mutable std::optional<Loaded> delegate_;
  mutable Status failure_;
  mutable bool has_complained_ = false;
};

const Device* device_from_environment() {
  const char* variable = std::getenv("LINNET_DELEGATE");
  if (variable == nullptr || *variable == '\0') return nullptr;
  stay_resident();
  auto* device = new DelegateDevice([setting = std::string(variable)] { return load(setting); });
  device->on_failure([](const Status& failure) {
    log(LogLevel::kWarning, cat(kInfo.name, ": ", failure.message()));
  });
  return device;
}

}  // namespace

const Device* device() {
  static const Device* const device = device_from_environment();
  return device;
}

}  // namespace linnet::delegate

linnet::Result<std::unique_ptr<linnet::HostedDelegate>> linnet::host_delegate(
    TfLiteDelegate& delegate) {
  LINNET_TRY(delegate::check_hostable(delegate));
  const std::shared_ptr<TfLiteDelegate> borrowed(std::shared_ptr<void>(), &delegate);
  return std::make_unique<delegate::DelegateDevice>([borrowed] { return borrowed; });
}
