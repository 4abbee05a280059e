#include "backends/cpu/device.h"

#include "backends/cpu/executable.h"
#include "backends/cpu/lowerings.h"
#include "backends/cpu/precompute.h"
#include "runtime/base/immortal.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

class CpuDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }

  Status check(const Settings& settings) const override {
    return select_target(settings.isa).status();
  }

  Result<double> estimate(const Graph& graph, const Node& node) const override {
    const Lowering* lowering = find_lowering(graph, node);
    if (lowering == nullptr) return unsupported("there is no tuned kernel for ", node.op);
    LINNET_TRY(lowering->check(graph, node));
    // Round figures for one core of a small board, which is where a choice arises.
    constexpr double kCallNs = 20;
    constexpr double kMacsPerNs = 10;
    constexpr double kBytesPerNs = 4;
    return kCallNs + static_cast<double>(count_macs(graph, node)) / kMacsPerNs +
           static_cast<double>(count_bytes(graph, node)) / kBytesPerNs;
  }

  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    LINNET_ASSIGN(const Target target, select_target(context.settings.isa));
    const int threads = std::max(context.settings.threads, 1);
    Network network = Builder::build(partition, target);
    LINNET_TRY(precompute(network, threads));
    std::vector<Pipeline> pipelines = schedule(network, target, threads);
    return make_executable(std::move(network), std::move(pipelines));
  }

 private:
  DeviceInfo info_{.name = "linnet-cpu", .version = LINNET_VERSION};
};

}  // namespace

const Device& device() {
  static const Immortal<CpuDevice> instance;
  return instance.get();
}

}  // namespace linnet::cpu
