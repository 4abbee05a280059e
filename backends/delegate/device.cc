// SPDX-License-Identifier: Apache-2.0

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

// The delegate's kernels keep their own memory, so all instances share them, and run one at a time.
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
    const std::lock_guard lock(mutex_);
    host_ = nullptr;
  }

  Status prepare(TfLiteDelegate& delegate, TfLiteGraph graph, const CompileContext& context) {
    const std::lock_guard lock(mutex_);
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
    const std::lock_guard lock(mutex_);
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

class DelegateDevice final : public Device {
 public:
  explicit DelegateDevice(std::function<Loaded()> load) : load_(std::move(load)) {}

  const DeviceInfo& info() const override { return applied_delegates().info(); }

  // A delegate gives no cost estimates. A user who names one wants it used, so each node that it
  // claims costs 0.
  Result<double> estimate(const Graph& graph, const Node& node) const override {
    if (InsideDelegate::is_active()) return unsupported("the delegate itself is asking");
    const std::lock_guard lock(mutex_);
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
    LINNET_ASSIGN(TfLiteDelegate* const delegate, lock_and_load());
    LINNET_TRY(executable->prepare(*delegate, std::move(graph), context));
    return executable;
  }

 private:
  Result<TfLiteDelegate*> loaded() const {
    if (!delegate_) delegate_ = load_();
    if (delegate_->ok()) return (*delegate_)->get();
    complain_once(delegate_->status());
    return delegate_->status();
  }

  Result<TfLiteDelegate*> lock_and_load() const {
    const std::lock_guard lock(mutex_);
    return loaded();
  }

  void complain_once(const Status& failure) const {
    if (std::exchange(has_complained_, true)) return;
    log(LogLevel::kWarning, cat(kDelegateDevice, ": ", failure.message(), "; going on without it"));
  }

  std::function<Loaded()> load_;
  // Delegates are not thread-safe, so it is held during each call into this one.
  mutable Mutex mutex_;
  // Loaded on first use: loading may call back into Linnet, which must not happen inside
  // all_devices().
  mutable std::optional<Loaded> delegate_;
  mutable bool has_complained_ = false;
};

const Device* device_from_environment() {
  if (delegate_setting().empty()) return nullptr;
  stay_resident();
  return new DelegateDevice([] { return tflite::load_plugin(delegate_setting()); });
}

}  // namespace

const Device* device() {
  static const Device* const device = device_from_environment();
  return device;
}

std::unique_ptr<Device> device_for(std::shared_ptr<TfLiteDelegate> delegate) {
  return std::make_unique<DelegateDevice>([delegate = std::move(delegate)] { return delegate; });
}

}  // namespace linnet::delegate
