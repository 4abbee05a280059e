// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/hosting.h"
#include "runtime/tflite/interpreter/interpreter.h"
#include "runtime/tflite/interpreter/string_tensors.h"
#include "tools/nn-bench/replica.h"

namespace linnet::bench {
namespace {

// Runs the file in the TFLite interpreter, so that LINNET_DELEGATE sees the file's own graph.
class HostingReplica final : public Replica {
 public:
  explicit HostingReplica(const Workload& workload)
      : interpreter_(workload.source, {}), entry_(interpreter_.entry_point(workload.entry)) {}

  Status start(const Workload& workload) {
    LINNET_TRY(interpreter_.initialize({}));
    interpreter_.keep_partition_graphs();
    const std::span<const int> ids = entry_.source().inputs;
    for (size_t i = 0; i < ids.size(); ++i) {
      const Shape& shape = workload.inputs[i].shape;
      LINNET_TRY(entry_.resize(ids[i], {shape.begin(), shape.end()}));
    }
    LINNET_TRY(interpreter_.allocate_tensors(entry_));
    for (size_t i = 0; i < ids.size(); ++i) {
      const Tensor& input = workload.inputs[i];
      TfLiteTensor& tensor = entry_.subgraph()[ids[i]];
      if (input.type == DType::kString) {
        LINNET_TRY(write_strings(*workload.strings,
                                 {const_cast<void*>(input.data.get()), 0, input.shape}, tensor));
      } else if (tensor.allocation_type != kTfLiteMmapRo) {
        std::memcpy(tensor.data.data, input.data.get(), input.bytes());
      }
    }
    return {};
  }

  Status run(const RunOptions& options) override { return interpreter_.run(entry_, options); }

  Result<std::vector<std::string>> find_failures() override {
    const Status status = run({});
    const Status& failure = interpreter_.environment_delegate_failure();
    if (!failure.ok()) return std::vector{failure.within(kDelegateDevice).message()};
    LINNET_TRY(status);
    return std::vector<std::string>();
  }

  const Program& program() const override { return interpreter_.program(); }

 private:
  tflite::Interpreter interpreter_;
  tflite::EntryPoint& entry_;
};

}  // namespace

Result<std::unique_ptr<Replica>> make_hosting_replica(const Workload& workload) {
  auto replica = std::make_unique<HostingReplica>(workload);
  LINNET_TRY(replica->start(workload));
  return replica;
}

}  // namespace linnet::bench
