// SPDX-License-Identifier: Apache-2.0

// Runs random graphs of 5 and of 40 operations through the whole runtime, and compares one device
// with the reference. docs/development.md describes the method.

#include <cstdio>

#include "backends/cpu/target.h"
#include "backends/tests/random_model.h"
#include "runtime/exec/session.h"

namespace linnet {
namespace {

constexpr double kTolerance = 1e-5;

// Statistics that show whether the device did enough of the work for a pass to mean something.
struct Coverage {
  int64_t graphs = 0;
  int64_t failures = 0;
  int64_t operations = 0;
  int64_t operations_on_device = 0;
  int64_t split_graphs = 0;
  std::set<Op> kinds_on_device;
};

// One model with one set of options.
class Trial {
 public:
  Trial(const RandomModel& model, CompileOptions options, bool declares_shapes)
      : model_(model),
        topology_(model),
        options_(std::move(options)),
        declares_shapes_(declares_shapes) {}

  // An error of one LSB in one layer may grow in the next, so errors are never left to add up: each
  // node is compared with the reference on the inputs that the devices themselves gave it.
  Status check(std::span<const int> thread_counts) {
    std::vector<TensorId> all;
    for (const Node& node : model_.nodes) {
      all.insert(all.end(), node.outputs.begin(), node.outputs.end());
    }
    LINNET_ASSIGN(const auto exposed, run(all, 1));
    for (const Node& node : model_.nodes) {
      LINNET_TRY(check_node(node, exposed).within("with every tensor as an output"));
    }
    LINNET_ASSIGN(auto real, run(model_.outputs, 1));
    for (const int threads : thread_counts) {
      LINNET_ASSIGN(const auto shared, run(model_.outputs, threads));
      LINNET_TRY(check_outputs(real, shared, 0).within(cat(threads, " threads against one")));
    }
    if (check_outputs(exposed, real, kTolerance).ok()) return {};
    // Fused nodes may round differently from single ones. Making one tensor at a time an output
    // leaves the nodes before it fused.
    for (const TensorId id : all) {
      if (topology_.is_output(id)) continue;
      std::vector<TensorId> outputs = model_.outputs;
      outputs.push_back(id);
      LINNET_ASSIGN(const auto results, run(outputs, 1));
      real[id] = results[id];
    }
    for (const Node& node : model_.nodes) LINNET_TRY(check_fused(node, real).within("when fused"));
    return {};
  }

  void count(const Device& device, Coverage& coverage) const {
    const Placement placement = must(compile(model_.outputs, 1))->report().entry;
    ++coverage.graphs;
    coverage.operations += std::ssize(model_.nodes);
    coverage.split_graphs += placement.partitions.size() > 1 ? 1 : 0;
    for (const Placement::Partition& partition : placement.partitions) {
      if (partition.device != &device) continue;
      coverage.operations_on_device += std::ssize(partition.operations);
      for (const int index : partition.operations) {
        coverage.kinds_on_device.insert(model_.nodes[index].op);
      }
    }
  }

 private:
  Result<std::shared_ptr<const Program>> compile(const std::vector<TensorId>& outputs,
                                                 int threads) const {
    const auto model = std::make_shared<Model>(Model{{model_}});
    Graph& graph = model->graphs[0];
    graph.outputs = outputs;
    for (Tensor& tensor : graph.tensors) {
      if (!declares_shapes_ && !tensor.is_constant()) tensor.shape = Shape::unranked();
    }
    CompileOptions options = options_;
    options.settings.threads = threads;
    return Program::compile(model, std::move(options));
  }

  // Returns the model's values, with those of `outputs` as the devices compute them.
  Result<std::vector<Tensor>> run(const std::vector<TensorId>& outputs, int threads) const {
    LINNET_ASSIGN(const auto program, compile(outputs, threads));
    std::vector<Tensor> known = model_.values();
    const auto value_of = [&](TensorId id) -> Value {
      return {const_cast<void*>(known[id].data.get()), known[id].bytes(), known[id].shape};
    };
    std::vector<Value> results;
    for (const TensorId id : outputs) {
      known[id].data = guarded(known[id].bytes());
      results.push_back(value_of(id));
    }
    std::vector<Value> arguments;
    for (const TensorId id : model_.inputs) arguments.push_back(value_of(id));
    Session session(program);
    // An earlier run on other values must leave nothing behind.
    const std::shared_ptr<void> zeros = guarded(arguments[0].capacity);
    void* const image = std::exchange(arguments[0].data, zeros.get());
    LINNET_TRY(session.run(arguments, results));
    arguments[0].data = image;
    LINNET_TRY(session.run(arguments, results));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& output = known[outputs[i]];
      LINNET_CHECK(results[i].shape == output.shape && results[i].data == output.data.get(),
                   "output #", outputs[i], " is misplaced, or has shape ", results[i].shape);
    }
    return known;
  }

  Status check_node(const Node& node, const std::vector<Tensor>& known) const {
    return check_node(node, known, lsbs_allowed(node));
  }
  int lsbs_allowed(const Node& node) const { return model_.is_exact(node) ? 0 : 1; }
  Status check_node(const Node& node, const std::vector<Tensor>& known, int lsbs) const {
    LINNET_ASSIGN(const auto expected, reference_results(node, known));
    for (size_t i = 0; i < expected.size(); ++i) {
      LINNET_TRY(
          compare(expected[i], known[node.outputs[i]], lsbs, kTolerance).within(describe(node)));
    }
    return {};
  }

  // An input that is one LSB off as a graph output may be exact when it is fused away, as in a
  // lookup table. So the node may also match the reference on the exact input.
  Status check_fused(const Node& node, const std::vector<Tensor>& shown) const {
    const Status status = check_node(node, shown);
    for (const TensorId id : node.inputs) {
      if (status.ok() || id == kNoTensor || topology_.is_output(id) ||
          topology_.producer(id) == kNoNode)
        continue;
      const Node& producer = model_.nodes[topology_.producer(id)];
      std::vector<Tensor> known = shown;
      known[id] = must(reference_results(producer, shown))[id - producer.outputs[0]];
      // A transpose may trade places with its producer, whose rounding it then shows.
      const int lsbs = lsbs_allowed(node.op == Op::kTranspose ? producer : node);
      if (check_node(node, known, lsbs).ok()) return {};
    }
    return status;
  }

  Status check_outputs(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual,
                       double tolerance) const {
    for (const TensorId id : model_.outputs) {
      LINNET_TRY(compare(expected[id], actual[id], 0, tolerance).within(cat("output #", id)));
    }
    return {};
  }

  const RandomModel& model_;
  Topology topology_;
  CompileOptions options_;
  bool declares_shapes_;
};

void try_seed(const Device& device, uint32_t seed, int operations, Coverage& coverage) {
  const std::string name = device.info().name;
  const bool is_cpu = name == "linnet-cpu";
  const RandomModel model(seed, operations, device);
  CompileOptions options = must(options_from({.devices = {name, "linnet-cpu", "nnapi-reference"}}));
  Trial(model, options, true).count(device, coverage);
  const std::vector<int> thread_counts =
      is_cpu ? std::vector{2, 3 + static_cast<int>(seed % 6)} : std::vector{3};
  for (const std::string& isa : is_cpu ? cpu::available_isas() : std::vector<std::string>(1)) {
    options.settings.isa = isa;
    const Status status = Trial(model, options, seed % 4 != 0).check(thread_counts);
    if (status.ok()) continue;
    ++coverage.failures;
    std::puts(cat("FAILED: seed ", seed, ", ", operations, " operations, ", is_cpu ? isa : name,
                  ": ", status.message(), listing(model))
                  .c_str());
    return;
  }
}

bool try_seeds(const Device& device, uint32_t first, uint32_t count, int operations) {
  Coverage coverage;
  for (uint32_t seed = first; seed < first + count; ++seed) {
    try_seed(device, seed, operations, coverage);
  }
  const int64_t percent = 100 * coverage.operations_on_device / coverage.operations;
  std::puts(cat(device.info().name, ": ", coverage.failures, " of ", coverage.graphs, " graphs of ",
                operations, " operations failed. It ran ", percent, "% of the operations, of ",
                coverage.kinds_on_device.size(), " kinds; ", coverage.split_graphs,
                " graphs had several partitions.")
                .c_str());
  const bool is_idle = coverage.graphs >= 20 && percent < 30;
  if (is_idle) std::puts("FAILED: the device ran too few operations");
  return coverage.failures == 0 && !is_idle;
}

bool try_both_sizes(const Device& device, uint32_t first, uint32_t count) {
  const bool small_ones_agree = try_seeds(device, first, count, 5);
  return try_seeds(device, first, count, 40) && small_ones_agree;
}

}  // namespace
}  // namespace linnet

int main(int argc, char** argv) { return linnet::run_seeds(argc, argv, linnet::try_both_sizes); }
