// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/verify.h"

#include <cmath>
#include <set>

#include "runtime/graph/elements.h"
#include "runtime/graph/topology.h"
#include "runtime/ops/table.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

// A float may be off by tolerance * (|expected| + the tensor's mean magnitude) + kFloatFloor. A
// quantized value may be off by one LSB.
constexpr double kFloatTolerance = 1e-3;
constexpr double kHalfTolerance = 1e-2;
constexpr double kFloatFloor = 1e-5;

double mean_magnitude(const Tensor& stored, const void* data, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = load_real(stored, data, i);
    if (std::isfinite(value)) sum += std::abs(value);
  }
  return sum / static_cast<double>(count);
}

// Says how the values differ, or nothing if they agree.
std::string difference(const Tensor& expected, const void* actual, const Shape& shape) {
  if (shape != expected.shape) return cat("its shape is ", shape, ", not ", expected.shape);
  const void* wanted_data = expected.data.get();
  if (expected.bytes() == 0 || std::memcmp(wanted_data, actual, expected.bytes()) == 0) return {};
  const bool complex = expected.type == DType::kComplex64;
  const Tensor stored{.type = complex ? DType::kFloat32 : expected.type};
  const int64_t count = shape.elements() * (complex ? 2 : 1);
  const double typical = mean_magnitude(stored, wanted_data, count);
  const double tolerance = stored.type == DType::kFloat16 ? kHalfTolerance : kFloatTolerance;
  int64_t wrong = 0;
  int64_t worst = 0;
  double worst_error = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double wanted = load_real(stored, wanted_data, i);
    const double found = load_real(stored, actual, i);
    if (wanted == found || (std::isnan(wanted) && std::isnan(found))) continue;
    double limit = expected.is_quantized() ? 1 : 0;
    if (is_float(stored.type) && std::isfinite(wanted)) {
      limit = tolerance * (std::abs(wanted) + typical) + kFloatFloor;
    }
    const double error = std::abs(wanted - found);
    if (error <= limit) continue;
    ++wrong;
    if (error <= worst_error) continue;
    worst = i;
    worst_error = error;
  }
  if (wrong == 0) return {};
  return cat(wrong, " of ", count, " values are off, by up to ", format("%g", worst_error),
             expected.is_quantized() ? " LSBs" : "", "; element ", worst, " is ",
             format("%g, not %g", load_real(stored, actual, worst),
                    load_real(stored, wanted_data, worst)));
}

std::string difference(const Tensor& expected, const Tensor& actual) {
  return difference(expected, actual.data.get(), actual.shape);
}

// Verifies one run of one partition.
//
// An error of one LSB in one layer may grow in the next, so errors must not accumulate. Each layer
// is compared with the reference on the inputs that the device itself computed for it. The
// partition's outputs are then compared with those of its layers.
class PartitionCheck {
 public:
  PartitionCheck(const Device& device, const Graph& graph, const RunContext& run,
                 const Settings& settings)
      : device_(device),
        graph_(graph),
        topology_(graph),
        run_(run),
        settings_(settings),
        known_(graph.tensors) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      Tensor& input = known_[graph.inputs[i]];
      input.data = copy_constant(run.inputs[i]->data, input.bytes());
    }
  }

  // The fault, or nothing.
  Result<std::string> find_fault() {
    LINNET_ASSIGN(std::string fault, check_layers(false));
    if (!fault.empty() || check_outputs().empty()) return fault;
    // Fused layers may round differently than they do alone. Checking each together with its
    // predecessors takes far longer, so that is done only after a mismatch.
    LINNET_ASSIGN(fault, check_layers(true));
    return fault.empty() ? check_outputs() : fault;
  }

 private:
  Result<std::vector<Tensor>> run_on(const Device& device, const Excerpt& excerpt) const {
    std::vector<const void*> inputs;
    inputs.reserve(excerpt.inputs.size());
    for (const TensorId id : excerpt.inputs) inputs.push_back(known_[id].data.get());
    return evaluate(device, excerpt.graph, inputs, settings_);
  }

  // The device runs each layer alone, or together with all those before it.
  Result<std::string> check_layers(bool together) {
    std::vector<int> nodes;
    for (int node = 0; node < std::ssize(graph_.nodes); ++node) {
      const Excerpt layer = extract(graph_, topology_, {&node, 1});
      LINNET_ASSIGN(const auto expected, run_on(reference_device(), layer));
      for (size_t i = 0; i < expected.size(); ++i) known_[layer.outputs[i]] = expected[i];
      if (!together) nodes.clear();
      nodes.push_back(node);
      const Excerpt tried = extract(graph_, topology_, nodes);
      const Result<std::vector<Tensor>> actual = run_on(device_, tried);
      if (!actual.ok())
        return actual.status().within(cat("--verify: ", describe(graph_.nodes[node])));
      for (size_t i = 0; i < actual->size(); ++i) {
        Tensor& known = known_[tried.outputs[i]];
        const std::string error = difference(known, (*actual)[i]);
        if (!error.empty()) {
          return cat(name_of(node), together ? " within its partition, though right alone: " : ": ",
                     error);
        }
        known = (*actual)[i];
      }
    }
    return std::string();
  }

  // Compares the partition's outputs in the real run with those of the layer-by-layer run.
  std::string check_outputs() const {
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const TensorId id = graph_.outputs[i];
      const std::string error =
          difference(known_[id], run_.outputs[i]->data, run_.outputs[i]->shape);
      if (!error.empty()) return cat(name_of(topology_.producer(id)), " in the whole run: ", error);
    }
    return {};
  }

  std::string name_of(int index) const {
    const Node& node = graph_.nodes[index];
    return cat(describe(node), ", which writes '", graph_.output_of(node).name, "', is wrong on ",
               device_.info().name);
  }

  const Device& device_;
  const Graph& graph_;
  const Topology topology_;
  const RunContext& run_;
  const Settings& settings_;
  // The graph's tensors, with the values that the device has given them layer by layer.
  std::vector<Tensor> known_;
};

bool draws_random_numbers(const Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
    return node.op == Op::kRandomNormal || node.op == Op::kRandomUniform ||
           node.op == Op::kRandomMultinomial;
  });
}

}  // namespace

Result<Verdict> verify(GraphReplica& replica, std::span<const Tensor> library_outputs) {
  Verdict verdict;
  bool repeatable = true;
  // A loop's body is checked only in its first iteration.
  std::set<const Graph*> seen;
  const auto inspect = [&](const Device& device, const Graph& partition,
                           const RunContext& run) -> Status {
    repeatable = repeatable && !draws_random_numbers(partition);
    if (&device == &reference_device() || !verdict.fault.empty() || !seen.insert(&partition).second)
      return {};
    PartitionCheck check(device, partition, run, replica.program().options().settings);
    LINNET_ASSIGN(verdict.fault, check.find_fault());
    verdict.layers += partition.nodes.size();
    ++verdict.partitions;
    return {};
  };
  // A wrong layer may make the rest of the run fail, so the fault is reported before the status.
  const Status status = replica.run({.inspect = inspect});
  if (!verdict.fault.empty()) return verdict;
  LINNET_TRY(status);
  for (size_t i = 0; i < library_outputs.size() && repeatable; ++i) {
    const Tensor& output = library_outputs[i];
    Tensor checked = output;
    checked.shape = replica.outputs()[i].shape;
    checked.data = copy_constant(replica.outputs()[i].data, checked.bytes());
    const std::string error = difference(checked, output);
    if (error.empty()) continue;
    verdict.fault = cat("the layers are right, but the library's output '", output.name,
                        "' is not theirs: ", error);
    break;
  }
  return verdict;
}

}  // namespace linnet::bench
