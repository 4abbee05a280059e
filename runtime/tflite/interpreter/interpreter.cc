// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/interpreter.h"

#include "runtime/abi/hosting.h"
#include "runtime/tflite/interpreter/xnnpack_request.h"

namespace linnet::tflite {

Interpreter::Interpreter(std::shared_ptr<const SourceModel> source,
                         const TfLiteInterpreterOptions& options)
    : reporter_(options.reporter),
      subgraphs_(std::move(source), options.threads, *resources_.strings),
      entry_points_(subgraphs_.size()),
      falls_back_(options.falls_back),
      preserves_all_tensors_(options.preserves_all_tensors),
      telemetry_(options.profiler) {
  if (options.can_cancel) run_options_.cancelled = &is_cancelled_;
  run_options_.profile = telemetry_.layer_times();
}

Status Interpreter::initialize(const TfLiteInterpreterOptions& options) {
  LINNET_TRY(options.failure);
  LINNET_ASSIGN(settings_, settings_for_host(options.threads));
  entry_point(0);
  LINNET_TRY(subgraphs_.bind(options.registry));
  if (const Status translated = translate_again(); !translated.ok()) {
    // A delegate may yet supply a custom operator.
    LINNET_TRY(lacks_operators() ? check_none_missing(source(), edits(), OperatorKinds::kBuiltin)
                                 : translated);
  }
  return add_delegates(options.delegates);
}

EntryPoint& Interpreter::entry_point(int subgraph) {
  std::unique_ptr<EntryPoint>& entry = entry_points_[subgraph];
  if (entry == nullptr) entry = std::make_unique<EntryPoint>(subgraphs_[subgraph], subgraph);
  return *entry;
}

const Signature& Interpreter::placeholder_signature() {
  if (placeholder_signature_) return *placeholder_signature_;
  const auto bindings = [&](std::span<const int> ids) {
    std::vector<Signature::Binding> named;
    for (const int id : ids) named.push_back({subgraphs_[0][id].name, id});
    return named;
  };
  const SourceSubgraph& graph = main().source();
  return placeholder_signature_.emplace(
      Signature{"<placeholder signature>", 0, bindings(graph.inputs), bindings(graph.outputs)});
}

Edits Interpreter::edits() {
  Edits all;
  for (int index = 0; index < subgraphs_.size(); ++index) {
    SubgraphEdit edit;
    if (subgraphs_.is_entry(index)) {
      edit.more_outputs = edit.more_inputs = states_of(source().subgraphs[index]);
    }
    if (const EntryPoint* entry = entry_points_[index].get()) {
      edit.more_outputs.insert(edit.more_outputs.end(), entry->kept().begin(), entry->kept().end());
    }
    if (Subgraph* subgraph = subgraphs_.find(index); subgraph && subgraph->has_kernels()) {
      edit.operators = subgraph->planned_operators(macs_[index]);
    }
    if (!edit.operators.empty() || !edit.more_outputs.empty()) all[index] = std::move(edit);
  }
  return all;
}

void Interpreter::forget_translation() {
  model_ = nullptr;
  is_compiled_ = false;
  for (const std::unique_ptr<EntryPoint>& entry : entry_points_) {
    if (entry != nullptr) entry->outdate();
  }
}

Status Interpreter::translate_again() {
  forget_translation();
  Result<Model> model = translate(source(), edits(), resources_);
  if (!model.ok())
    return lacks_operators() ? fail_with(kTfLiteUnresolvedOps, model.status()) : model.status();
  model_ = std::make_shared<Model>(std::move(*model));
  return {};
}

// Delegates have claimed their nodes before partitioning, so the delegate device is replaced by
// applied_delegates(), which only stands for them in reports.
Result<CompileOptions> Interpreter::compile_options() const {
  Settings settings = settings_;
  if (!wants_report_) settings.report.clear();
  const bool is_named = !settings.devices.empty();
  const bool has_delegates =
      !delegates_.empty() || !delegate_setting().empty() || !takes_delegates();
  if (has_delegates) std::erase(settings.devices, kDelegateDevice);
  LINNET_ASSIGN(CompileOptions options, options_from(std::move(settings)));
  options.keep_graphs = keeps_graphs_;
  if (!has_delegates) return options;
  std::erase_if(options.devices, [&](const Device* device) {
    return (is_named && !options.devices_named) || &device->info() == &applied_delegates().info();
  });
  options.devices_named = is_named;
  if (!delegates_.empty() || options.devices.empty()) {
    options.devices.insert(options.devices.begin(), &applied_delegates());
  }
  return options;
}

Status Interpreter::compile(int subgraph, std::span<const Shape> input_shapes) {
  if (model_ == nullptr) LINNET_TRY(translate_again());
  // An earlier program may still hold the model.
  if (model_.use_count() > 1) model_ = std::make_shared<Model>(*model_);
  Graph& graph = model_->graphs[subgraph];
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    graph.tensors[graph.inputs[i]].shape = input_shapes[i];
  }
  LINNET_ASSIGN(CompileOptions options, compile_options());
  LINNET_ASSIGN(auto program, Program::compile(model_, std::move(options), subgraph));
  if (weights_cache_ != nullptr) weights_cache_->hold(program);
  session_ = session_ != nullptr ? std::make_unique<Session>(std::move(program), *session_)
                                 : std::make_unique<Session>(std::move(program));
  is_compiled_ = true;
  wants_report_ = false;
  return {};
}

Status Interpreter::prepare(EntryPoint& entry) {
  LINNET_ASSIGN(const std::vector<Shape> input_shapes, entry.input_shapes());
  if (!delegates_.empty()) LINNET_TRY(refresh_delegates(entry, input_shapes));
  if (!is_compiled_) LINNET_TRY(compile(entry.index(), input_shapes));
  LINNET_ASSIGN(const std::vector<Shape> output_shapes,
                session_->program().prepare(input_shapes, entry.index()));
  return entry.allocate(output_shapes);
}

Status Interpreter::prepare_ready_entries() {
  for (const std::unique_ptr<EntryPoint>& entry : entry_points_) {
    if (entry != nullptr && entry->is_ready()) LINNET_TRY(prepare(*entry));
  }
  return {};
}

bool Interpreter::has_state() const {
  const auto has_states = [](const auto& entry) { return entry && entry->has_states(); };
  return !resources_.variables.empty() || std::ranges::any_of(entry_points_, has_states);
}

Status Interpreter::allocate_tensors(EntryPoint& entry) {
  const bool was_ready = entry.is_ready();
  if (was_ready && is_compiled_ && entry.is_current()) return {};
  if (preserves_all_tensors_) {
    const bool can_replay = !has_state() && !subgraphs_.has_kernels() && delegate_setting().empty();
    entry.save_inputs(can_replay);
    if (!can_replay) LINNET_TRY(keep_all(entry));
  }
  if (!std::exchange(has_read_environment_, true)) LINNET_TRY(host_from_environment());
  if (const Status status = prepare(entry); !status.ok()) {
    LINNET_TRY(may_drop_environments_delegate() ? drop_environments_delegate(status) : status);
    LINNET_TRY(prepare(entry));
  }
  if (!was_ready) reset_variables(entry.index());
  if (shows_intermediates_ && entry.index() == 0) (void)infer_shapes(entry);
  return {};
}

TfLiteStatus Interpreter::allocate(EntryPoint& entry) {
  return run_callback([&] { return allocate_tensors(entry); });
}

[[gnu::hot]] Status Interpreter::run(EntryPoint& entry, const RunOptions& options) {
  // Clients match these words.
  constexpr const char* kNotReady = "Invoke called on model that is not ready.";
  if (!entry.is_ready()) [[unlikely]]
    return error(Code::kBadState, kNotReady);
  if (!is_compiled_ || !entry.is_current()) [[unlikely]]
    LINNET_TRY(prepare(entry));
  if (const Status status = entry.run(*session_, options); !status.ok()) [[unlikely]] {
    return recover(entry, options, status);
  }
  return delegates_.empty() || allows_buffer_handle_output ? Status()
                                                           : entry.ensure_outputs_readable();
}

[[gnu::hot]] TfLiteStatus Interpreter::invoke(EntryPoint& entry) {
  is_cancelled_.store(false, std::memory_order_relaxed);
  TfLiteStatus status = run_callback([&]() -> Status {
    LINNET_TRY(run(entry, run_options_));
    return is_cancelled_ ? error(Code::kDeadline, "the run was cancelled") : Status();
  });
  if (status != kTfLiteOk && is_cancelled_) status = kTfLiteCancelled;
  if (telemetry_.is_on()) [[unlikely]]
    telemetry_.report_run(entry.index(), status);
  return status;
}

Status Interpreter::cancel() {
  LINNET_CHECK(run_options_.cancelled != nullptr,
               "cancelling needs TfLiteInterpreterOptionsEnableCancellation");
  is_cancelled_ = true;
  return {};
}

void Interpreter::reset_variables(int subgraph) {
  if (session_ == nullptr || is_abandoned()) return;
  if (Subgraph* shown = subgraphs_.find(subgraph)) {
    for (const int id : shown->boundary().variables) {
      if ((*shown)[id].allocation_type != kTfLiteMmapRo) clear_variable((*shown)[id]);
    }
  }
  const auto& known = resources_.by_tensor;
  for (auto state = known.lower_bound({subgraph, 0});
       state != known.end() && state->first.first == subgraph; ++state) {
    if (state->second < std::ssize(program().model().variables))
      session_->reset_variable(state->second);
  }
}

void Interpreter::keep_partition_graphs() {
  keeps_graphs_ = true;
  settings_.report.clear();
  settings_.cache_dir.clear();
}

Status Interpreter::set_threads(int threads) {
  const BusyMark::Scope busy(busy_);
  LINNET_ASSIGN(const Settings settings, settings_for_host(threads));
  subgraphs_.set_threads(threads);
  if (std::exchange(settings_.threads, settings.threads) != settings.threads) is_compiled_ = false;
  return {};
}

}  // namespace linnet::tflite
