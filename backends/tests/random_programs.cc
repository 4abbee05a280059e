// SPDX-License-Identifier: Apache-2.0

// Runs random models with loops, variables and moving slices many times each, and compares the
// whole runtime with a plain interpreter. docs/development.md describes the method.

#include <cstdio>

#include "backends/tests/plain_interpreter.h"
#include "backends/tests/random_program.h"
#include "runtime/exec/session.h"

namespace linnet {
namespace {

constexpr int kRuns = 12;

struct Run {
  const RandomProgram::Entry& entry;
  std::vector<Tensor> inputs;
  Result<std::vector<Tensor>> expected;
};

// Statistics that show whether the device did enough of the work for a pass to mean something.
struct Coverage {
  int64_t runs = 0;
  int64_t refused_runs = 0;
  int64_t programs_on_device = 0;
};

std::vector<Run> make_runs(RandomProgram& model) {
  PlainInterpreter interpreter(model);
  std::vector<Run> runs;
  for (int length = 3; std::ssize(runs) < kRuns;) {
    if (model.chance(50)) length = model.between(0, 6);
    const RandomProgram::Entry& entry =
        model.chance(70) ? model.entries()[0] : model.entries().back();
    const std::vector<Tensor> inputs = model.random_inputs(entry, length);
    runs.push_back({entry, inputs, interpreter.run(entry.graph, inputs)});
    if (runs.back().expected.ok()) continue;
    // A run that fails may have assigned some variables and not others.
    interpreter.reset_variables();
    must(interpreter.run(model.initializer(), {}));
  }
  return runs;
}

// The memory that a caller gives to one run.
class Buffers {
 public:
  enum class Style { kApart, kInPlace, kCrossed, kShifted, kNoOutputs };

  Buffers(const Run& run, size_t output_count, Style style) : style_(style) {
    const size_t fed_back = run.entry.rows.size();
    const size_t shift = style == Style::kShifted ? element_size(run.inputs[0].type) : 0;
    for (const Tensor& input : run.inputs) {
      inputs.push_back({allocate(input.bytes() + shift), input.bytes(), input.shape});
      std::memcpy(inputs.back().data, input.data.get(), input.bytes());
    }
    outputs.resize(output_count);
    for (size_t i = 0; i < output_count && style != Style::kNoOutputs; ++i) {
      if (style != Style::kApart && i < fed_back) {
        const Value& input = inputs[style == Style::kCrossed ? (i + 1) % fed_back : i];
        outputs[i] = {static_cast<std::byte*>(input.data) + shift, input.capacity};
      } else if (run.expected.ok()) {
        const size_t bytes = (*run.expected)[i].bytes();
        outputs[i] = {allocate(bytes), bytes};
      }
    }
    offered_ = outputs;
  }

  Status check(const Run& run) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      LINNET_TRY(check_output(i, (*run.expected)[i]).within(cat("output ", i)));
    }
    for (size_t i = 0; i < inputs.size() && (style_ == Style::kApart); ++i) {
      LINNET_CHECK(std::memcmp(inputs[i].data, run.inputs[i].data.get(), inputs[i].capacity) == 0,
                   "input ", i, " has changed");
    }
    return {};
  }

  std::vector<Value> inputs;
  std::vector<Value> outputs;

 private:
  void* allocate(size_t bytes) { return blocks_.emplace_back(guarded(bytes)).get(); }

  Status check_output(size_t index, const Tensor& expected) const {
    const Value& output = outputs[index];
    LINNET_CHECK(output.shape == expected.shape, "its shape is ", output.shape, ", not ",
                 expected.shape);
    const Value& offered = offered_[index];
    const bool fits = offered.data != nullptr && offered.capacity >= expected.bytes();
    LINNET_CHECK(!fits || output.data == offered.data, "it is not in the caller's buffer");
    Tensor actual = expected;
    actual.data = {expected.data, output.data};
    return compare(expected, actual, 0, 0);
  }

  Style style_;
  std::vector<std::shared_ptr<void>> blocks_;
  std::vector<Value> offered_;
};

Status check_forecast(const Program& program, const Run& run) {
  std::vector<Shape> shapes;
  for (const Tensor& input : run.inputs) shapes.push_back(input.shape);
  LINNET_ASSIGN(const std::vector<Shape> forecast, program.prepare(shapes, run.entry.graph));
  for (size_t i = 0; i < forecast.size(); ++i) {
    const Shape& actual = (*run.expected)[i].shape;
    LINNET_CHECK(forecast[i].is_compatible_with(actual), "output ", i, " is forecast as ",
                 forecast[i], ", not ", actual);
  }
  return {};
}

Status check_run(const RandomProgram& model, Session& session, const Run& run,
                 Buffers::Style style) {
  if (run.expected.ok()) LINNET_TRY(check_forecast(session.program(), run));
  Buffers buffers(run, model.graphs[run.entry.graph].outputs.size(), style);
  const Status status = session.run(buffers.inputs, buffers.outputs, {}, run.entry.graph);
  if (run.expected.ok()) return status.ok() ? buffers.check(run) : status;
  LINNET_CHECK(!status.ok(), "it should have failed: ", run.expected.status().message());
  for (int i = 0; i < std::ssize(model.variables); ++i) session.reset_variable(i);
  return session.run({}, {}, {}, model.initializer());
}

Status check_runs(RandomProgram& model, const std::shared_ptr<const Program>& program,
                  const std::vector<Run>& runs) {
  using enum Buffers::Style;
  Session session(program);
  Buffers::Style style = kInPlace;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (model.chance(40))
      style = model.pick({kApart, kInPlace, kInPlace, kCrossed, kShifted, kNoOutputs});
    LINNET_TRY(check_run(model, session, runs[i], style)
                   .within(cat("run ", i, ", buffer style ", static_cast<int>(style))));
  }
  return {};
}

bool uses(const Report& report, const Device& device) {
  const auto has_device = [&](const Placement& placement) {
    return std::any_of(placement.partitions.begin(), placement.partitions.end(),
                       [&](const Placement::Partition& part) { return part.device == &device; });
  };
  return has_device(report.entry) ||
         std::any_of(report.subgraphs.begin(), report.subgraphs.end(),
                     [&](const auto& subgraph) { return has_device(subgraph.second); });
}

Status check_program(RandomProgram& model, const Device& device, Coverage& coverage) {
  const std::vector<Run> runs = make_runs(model);
  coverage.runs += kRuns;
  for (const Run& run : runs) coverage.refused_runs += run.expected.ok() ? 0 : 1;
  const std::string name = device.info().name;
  const auto shared = std::make_shared<const Model>(model);
  for (const int threads : name == "linnet-cpu" ? std::vector{1, 2, 3} : std::vector{1}) {
    CompileOptions options = must(
        options_from({.devices = {name, "linnet-cpu", "nnapi-reference"}, .threads = threads}));
    if (&device == &reference_device()) options.devices = {&device};
    LINNET_ASSIGN(const auto program, Program::compile(shared, std::move(options)));
    coverage.programs_on_device += threads == 1 && uses(program->report(), device) ? 1 : 0;
    LINNET_TRY(check_runs(model, program, runs).within(cat(threads, " threads")));
  }
  return {};
}

bool try_seeds(const Device& device, uint32_t first, uint32_t count) {
  Coverage coverage;
  int failures = 0;
  for (uint32_t seed = first; seed < first + count; ++seed) {
    RandomProgram model(seed);
    const Status status = check_program(model, device, coverage);
    if (status.ok()) continue;
    ++failures;
    std::puts(cat("FAILED: seed ", seed, ": ", status.message()).c_str());
    for (size_t i = 0; count == 1 && i < model.graphs.size(); ++i) {
      std::puts(cat("graph ", i, ":", listing(model.graphs[i])).c_str());
    }
  }
  std::puts(cat(device.info().name, ": ", failures, " of ", count,
                " programs failed. It had a part in ", coverage.programs_on_device, "; ",
                coverage.refused_runs, " of ", coverage.runs, " runs were to be refused.")
                .c_str());
  const bool is_idle = count >= 20 && (coverage.programs_on_device * 5 < count ||
                                       coverage.refused_runs * 5 > coverage.runs);
  if (is_idle) std::puts("FAILED: the device had too little to do");
  return failures == 0 && !is_idle;
}

}  // namespace
}  // namespace linnet

int main(int argc, char** argv) { return linnet::run_seeds(argc, argv, linnet::try_seeds); }
