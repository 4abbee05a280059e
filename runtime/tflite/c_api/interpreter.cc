#include "runtime/tflite/c_api/interpreter.h"

#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"
#include "runtime/tflite/abi/own_delegate.h"
#include "runtime/tflite/c_api/custom_node.h"
#include "runtime/tflite/import/translate.h"

namespace linnet::tflite {

Interpreter::Interpreter(std::shared_ptr<const SourceModel> source,
                         const TfLiteInterpreterOptions& options)
    : source_(std::move(source)),
      reporter_(options.reporter),
      entry_points_(source_->subgraphs.size()) {
  if (options.can_cancel) run_options_.cancelled = &is_cancelled_;
}

Status Interpreter::initialize(const TfLiteInterpreterOptions& options) {
  LINNET_TRY(options.failure);
  LINNET_ASSIGN(settings_, settings_for_host(options.threads));
  const ExternalOperators externals{
      .claims = [&](const SourceOperator& op) { return options.registry.find(op) != nullptr; },
      .instantiate = [&](int subgraph,
                         const SourceOperator& op) -> Result<std::shared_ptr<ExternalOperation>> {
        auto node =
            std::make_shared<CustomNode>(*options.registry.find(op), source_->subgraphs[subgraph],
                                         op, reporter_, options.threads, *strings_);
        LINNET_TRY(node->failure());
        custom_nodes_.emplace_back(subgraph, node.get());
        return node;
      }};
  LINNET_ASSIGN(Model model, translate(*source_, externals, strings_));
  model_ = std::make_shared<Model>(std::move(model));
  entry_point(0);
  for (TfLiteDelegate* delegate : options.delegates) {
    const Status added = add_delegate(delegate);
    if (!added.ok()) reporter_.report(added.within("the model runs without a delegate"));
  }
  report_failures_of_delegates();
  return {};
}

EntryPoint& Interpreter::entry_point(int subgraph) {
  std::unique_ptr<EntryPoint>& entry = entry_points_[subgraph];
  if (entry == nullptr)
    entry = std::make_unique<EntryPoint>(source_->subgraphs[subgraph], subgraph);
  return *entry;
}

Status Interpreter::add_delegate(TfLiteDelegate* delegate) {
  const BusyMark::Scope busy(busy_);
  LINNET_CHECK(delegate != nullptr, "the delegate is NULL");
  if (is_own(*delegate)) {
    Settings settings = settings_;
    LINNET_TRY(apply_options(*delegate, settings));
    settings_ = std::move(settings);
    return {};
  }
  LINNET_ASSIGN(auto device, host_delegate(*delegate));
  hosted_.push_back(std::move(device));
  return {};
}

void Interpreter::report_failures_of_delegates() {
  for (const std::unique_ptr<HostedDelegate>& device : hosted_) {
    device->on_failure([this](const Status& failure) { reporter_.report(failure); });
  }
}

Status Interpreter::modify_graph(TfLiteDelegate* delegate, bool& is_delegates_fault) {
  is_delegates_fault = true;
  LINNET_TRY(add_delegate(delegate));
  is_delegates_fault = false;
  std::unique_ptr<Session> before = std::move(session_);
  if (!is_own(*delegate)) {
    // The caller wants the delegate's verdict now, and may delete one that has failed.
    const Result<std::vector<Shape>> shapes = main().input_shapes();
    const Status compiled = compile(0, shapes.ok() ? *shapes : std::vector<Shape>());
    const Status failure = hosted_.back()->failure();
    is_delegates_fault = !failure.ok();
    if (is_delegates_fault || !compiled.ok()) {
      session_ = std::move(before);
      hosted_.pop_back();
      return is_delegates_fault ? failure : compiled;
    }
    report_failures_of_delegates();
  }

  // As in TFLite, what was ready to run still is. Its inputs keep their contents.
  std::vector<EntryPoint*> ready;
  for (const std::unique_ptr<EntryPoint>& entry : entry_points_) {
    if (entry == nullptr || !entry->is_ready()) continue;
    ready.push_back(entry.get());
    entry->invalidate();
  }
  for (EntryPoint* entry : ready) LINNET_TRY(allocate(*entry));
  return {};
}

// The program's delegates come first or, if the settings name devices, where those name them.
Result<CompileOptions> Interpreter::compile_options() const {
  if (hosted_.empty()) return options_from(settings_);
  Settings settings = settings_;
  const std::vector<std::string> names = std::exchange(settings.devices, {});
  LINNET_ASSIGN(CompileOptions options, options_from(std::move(settings)));
  std::vector<const Device*> hosted;
  for (const auto& device : hosted_) hosted.push_back(device.get());
  std::vector<const Device*>& devices = options.devices;
  devices.insert(devices.begin(), hosted.begin(), hosted.end());
  if (names.empty()) return options;

  options.devices_named = true;
  const std::vector<const Device*> known = std::exchange(devices, {});
  for (const std::string& name : names) {
    if (name != kDelegateDevice) LINNET_TRY(find_device(name).status().within("LINNET_DEVICES"));
    std::copy_if(known.begin(), known.end(), std::back_inserter(devices),
                 [&](const Device* device) { return device->info().name == name; });
  }
  return options;
}

Status Interpreter::compile(int subgraph, std::span<const Shape> input_shapes) {
  Graph& graph = model_->graphs[subgraph];
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    graph.tensors[graph.inputs[i]].shape = input_shapes[i];
  }
  LINNET_ASSIGN(CompileOptions options, compile_options());
  LINNET_ASSIGN(auto program, Program::compile(model_, std::move(options), subgraph));
  session_ = std::make_unique<Session>(std::move(program));
  return {};
}

Status Interpreter::allocate(EntryPoint& entry) {
  const BusyMark::Scope busy(busy_);
  if (entry.is_ready()) return {};
  LINNET_ASSIGN(const std::vector<Shape> input_shapes, entry.input_shapes());
  if (session_ == nullptr) LINNET_TRY(compile(entry.index(), input_shapes));
  LINNET_ASSIGN(const std::vector<Shape> output_shapes,
                session_->program().prepare(input_shapes, entry.index()));
  reset_variables(entry.index());
  return entry.allocate(output_shapes);
}

TfLiteStatus Interpreter::invoke(EntryPoint& entry) {
  is_cancelled_.store(false, std::memory_order_relaxed);
  const TfLiteStatus status = reporter_.run([&]() -> Status {
    const BusyMark::Scope busy(busy_);
    // Clients match these words.
    constexpr const char* kNotReady = "Invoke called on model that is not ready.";
    if (!entry.is_ready()) return error(Code::kBadState, kNotReady);
    const std::span<const Value> inputs = entry.input_values();
    LINNET_TRY(entry.read_string_inputs(*strings_));
    LINNET_TRY(session_->run(inputs, entry.output_values(), run_options_, entry.index()));
    LINNET_TRY(entry.write_string_outputs(*strings_));
    LINNET_TRY(entry.publish_outputs());
    return is_cancelled_ ? error(Code::kDeadline, "the run was cancelled") : Status();
  });
  return status != kTfLiteOk && is_cancelled_ ? kTfLiteCancelled : status;
}

Status Interpreter::cancel() {
  LINNET_CHECK(run_options_.cancelled != nullptr,
               "cancelling needs TfLiteInterpreterOptionsEnableCancellation");
  is_cancelled_ = true;
  return {};
}

void Interpreter::reset_variables(int subgraph) {
  if (session_ == nullptr || is_abandoned()) return;
  for (const Node& node : model_->graphs[subgraph].nodes) {
    if (node.op != Op::kReadVariable) continue;
    // The translator gives a resource variable no shape.
    const int variable = node.get<Reference>().index;
    if (model_->variables[variable].shape.is_static()) session_->reset_variable(variable);
  }
  for (const auto& [home, node] : custom_nodes_) {
    if (home == subgraph) node->reset_variables();
  }
}

}  // namespace linnet::tflite
