// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/device.h"

#include "backends/cpu/executable.h"
#include "backends/cpu/in_place.h"
#include "backends/cpu/legalize/legalize.h"
#include "backends/cpu/precompute.h"
#include "backends/cpu/speed.h"
#include "runtime/base/immortal.h"
#include "runtime/device/host_device.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

class CpuDevice final : public HostDevice {
 public:
  const DeviceInfo& info() const override { return info_; }

  Status check(const Settings& settings) const override {
    LINNET_TRY(stated_speed().status());
    return select_target(settings.isa).status();
  }

  Status check_node(const Graph& graph, const Node& node) const override {
    return cpu::check_node(graph, node);
  }

  Result<double> estimate_with(const Graph& graph, const Node& node,
                               const Settings& settings) const override {
    LINNET_TRY(check_node(graph, node));
    LINNET_ASSIGN(const Speed speed, expected_speed(settings.isa, settings.threads));
    return speed.nanoseconds_for(graph, node);
  }

  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    LINNET_ASSIGN(const Target target, select_target(context.settings.isa, context.relaxed));
    const int threads = std::max(context.settings.threads, 1);
    Network network = Builder::build(std::move(partition), target, context.updates);
    LINNET_ASSIGN(const size_t constant_bytes, precompute(network, target, context));
    sink_expansions(network);
    std::vector<StateLayout> layouts = share_memory(network, context.updates, *target.kernels);
    std::vector<Pipeline> pipelines = schedule(network, target, threads);
    return make_executable(std::move(network), std::move(pipelines), std::move(layouts),
                           constant_bytes);
  }

 private:
  DeviceInfo info_{.name = "linnet-cpu",
                   .version = LINNET_VERSION,
                   .updates_in_place = true,
                   .reads_files = true};
};

}  // namespace

const Device& device() {
  static const Immortal<CpuDevice> instance;
  return instance.get();
}

}  // namespace linnet::cpu
