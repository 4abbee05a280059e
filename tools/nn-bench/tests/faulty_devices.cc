// SPDX-License-Identifier: Apache-2.0

// Takes the place of backends/devices.cc in a test build of nn-bench. Its first device runs the
// reference kernels, on a graph with the fault that PLANTED_FAULT names.
#include <cstdlib>

#include "backends/reference/device.h"
#include "runtime/ops/op.h"

namespace linnet {
namespace {

void plant(std::string_view fault, Graph& graph) {
  Op previous = Op::kCount;
  for (Node& node : graph.nodes) {
    const bool is_fused = std::exchange(previous, node.op) == Op::kAdd;
    if (node.op == Op::kMul && (fault == "layer" || (fault == "fusion" && is_fused))) {
      node.op = Op::kSub;
    }
    if (node.op == Op::kQuantize) {
      graph.tensors[node.outputs[0]].quantization.zero_point += fault == "one LSB"    ? 1
                                                                : fault == "two LSBs" ? 2
                                                                                      : 0;
    }
  }
}

class FaultyDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }

  Result<double> estimate(const Graph& /*graph*/, const Node& node) const override {
    if (node.op == Op::kTanh) return unsupported("it has no tangents");
    if (node.op == Op::kFloorDiv) return unsupported("it cannot round");
    return 0.0;
  }

  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    if (const char* fault = std::getenv("PLANTED_FAULT")) plant(fault, partition);
    return reference::device().compile(std::move(partition), context);
  }

 private:
  DeviceInfo info_{.name = "test-device", .version = "1", .kind = DeviceKind::kAccelerator};
};

}  // namespace

std::span<const Device* const> all_devices() {
  static const FaultyDevice faulty;
  static const Device* const devices[] = {&faulty, &reference::device()};
  return devices;
}

}  // namespace linnet
