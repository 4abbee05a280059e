// SPDX-License-Identifier: Apache-2.0

// The part of the Interpreter that hosts delegates.
#include "runtime/abi/hosting.h"
#include "runtime/abi/plugin.h"
#include "runtime/base/log.h"
#include "runtime/tflite/interpreter/interpreter.h"
#include "runtime/tflite/interpreter/xnnpack_request.h"

namespace linnet::tflite {
namespace {

Status check_claims_are_static(Subgraph& subgraph, size_t first_kernel) {
  for (auto index = static_cast<int>(first_kernel); index < static_cast<int>(subgraph.node_count());
       ++index) {
    const TfLiteNode& kernel = subgraph.node(index);
    for (const TfLiteIntArray* ids : {kernel.inputs, kernel.outputs}) {
      for (const int id : values_of(ids)) {
        LINNET_CHECK(subgraph[id].allocation_type != kTfLiteDynamic,
                     "the delegate needs static shapes, but claims the dynamic tensor '",
                     subgraph[id].name, "'");
      }
    }
  }
  return {};
}

}  // namespace

// Whether the list of devices leaves any work to delegates. A CPU device that is named before them
// takes everything first.
bool Interpreter::takes_delegates() const {
  for (const std::string& name : settings_.devices) {
    if (name == kDelegateDevice) return true;
    const Result<const Device*> device = find_device(name);
    if (device.ok() && (*device)->info().kind == DeviceKind::kCpu) return false;
  }
  return settings_.devices.empty();
}

TfLiteStatus Interpreter::modify_graph(TfLiteDelegate* delegate) {
  const TfLiteStatus status = run_callback([&] { return add_delegates({&delegate, 1}); });
  telemetry_.report_event("ModifyGraphWithDelegate", status);
  return status;
}

Status Interpreter::take_options(const TfLiteDelegate& delegate) {
  Settings settings = settings_;
  LINNET_TRY(apply_options(delegate, settings));
  settings_ = std::move(settings);
  const XnnpackRequest* request = XnnpackRequest::of(&delegate);
  if (request != nullptr && request->cache != nullptr) weights_cache_ = request->cache;
  is_compiled_ = false;
  wants_report_ = true;
  return {};
}

Status Interpreter::add_delegates(std::span<TfLiteDelegate* const> delegates) {
  std::vector<TfLiteDelegate*> foreign;
  for (TfLiteDelegate* delegate : delegates) {
    if (delegate == nullptr)
      return fail_with(kTfLiteDelegateError, invalid("the delegate is NULL"));
    if (is_own(*delegate)) {
      LINNET_TRY(fail_with(kTfLiteDelegateError, take_options(*delegate)));
    } else {
      foreign.push_back(delegate);
    }
  }
  if (foreign.empty() || !takes_delegates()) return prepare_ready_entries();

  const size_t first = delegates_.size();
  const Status status = without_exceptions([&]() -> Status {
    LINNET_TRY(host(foreign));
    // As in TFLite, an allocated entry point stays ready to run, and applying a static-shape
    // delegate allocates the tensors.
    LINNET_TRY(prepare_ready_entries());
    const bool is_static =
        std::ranges::any_of(foreign, [](auto* each) { return needs_static_shapes(*each); });
    return is_static && !lacks_operators() ? allocate_tensors(main()) : Status();
  });
  if (status.ok()) return {};
  if (subgraphs_.has_failed_delegate && failure_code_ == kTfLiteError)
    failure_code_ = kTfLiteDelegateError;
  const TfLiteStatus code = failure_code_;
  LINNET_TRY(withdraw_delegates_from(first));
  return fail_with(code, status);
}

Status Interpreter::host(std::span<TfLiteDelegate* const> delegates) {
  wants_report_ = true;
  for (TfLiteDelegate* delegate : delegates) {
    delegates_.push_back(delegate);
    LINNET_TRY(offer(*delegate));
  }
  // Translating again finds claims that cannot be split from our nodes, such as only some of a
  // variable's uses.
  if (lacks_operators()) return {};
  const Status translated = translate_again();
  subgraphs_.has_failed_delegate |= !translated.ok();
  return translated;
}

// Whether a static-shape delegate can rely on a subgraph's shapes. Shapes are not inferred inside
// subgraphs that control flow calls, so the file's must hold: none is dynamic, and no input of the
// model has been resized.
bool Interpreter::has_fixed_shapes(int subgraph) {
  if (subgraphs_.is_entry(subgraph)) return true;
  const auto is_resized = [&](const std::unique_ptr<EntryPoint>& entry) {
    return entry != nullptr && std::ranges::any_of(entry->source().inputs, [&](int id) {
             return !std::ranges::equal(values_of(entry->subgraph()[id].dims),
                                        entry->source().tensors[id].shape);
           });
  };
  const auto is_open = [](const SourceTensor& tensor) {
    return std::ranges::count(tensor.shape_signature, -1) != 0;
  };
  return std::ranges::none_of(entry_points_, is_resized) &&
         std::ranges::none_of(source().subgraphs[subgraph].tensors, is_open);
}

// Calls the delegate's Prepare on each subgraph, so that it can claim nodes.
Status Interpreter::offer(TfLiteDelegate& delegate) {
  forget_translation();
  const bool is_static = needs_static_shapes(delegate);
  for (int index = 0; index < subgraphs_.size(); ++index) {
    if (is_for_validation(source().subgraphs[index]) || subgraphs_[index].skips_delegation ||
        (is_static && !has_fixed_shapes(index))) {
      continue;
    }
    LINNET_TRY(subgraphs_.context_at(index).status());
    if (subgraphs_.is_entry(index)) {
      // Shapes that do not fit are no error yet, since the program may still resize an input.
      const Result<std::vector<Shape>> shapes = entry_point(index).input_shapes();
      offered_shapes_[index] = shapes.ok() ? *shapes : std::vector<Shape>();
      (void)infer_shapes(entry_point(index));
    }
    Subgraph& subgraph = subgraphs_[index];
    const size_t first_kernel = subgraph.node_count();
    LINNET_TRY(subgraph.offer(delegate));
    const Status fits = is_static ? check_claims_are_static(subgraph, first_kernel) : Status();
    subgraphs_.has_failed_delegate |= !fits.ok();
    LINNET_TRY(fail_with(kTfLiteApplicationError, fits));
  }
  return {};
}

// Undoes all claims, drops the delegates from `first` on, and applies the earlier ones again, since
// a later delegate may have edited the nodes.
Status Interpreter::withdraw_delegates_from(size_t first) {
  forget_translation();
  delegates_.resize(first);
  must_offer_again_ = true;
  for (int index = 0; index < subgraphs_.size(); ++index) {
    if (Subgraph* subgraph = subgraphs_.find(index)) subgraph->withdraw_claims();
  }
  for (TfLiteDelegate* delegate : delegates_) LINNET_TRY(offer(*delegate));
  must_offer_again_ = false;
  return {};
}

// Before an allocation: applies the delegates again if the graph or a static-shape delegate's
// shapes have changed, or else propagates shapes for those that ask for it.
Status Interpreter::refresh_delegates(EntryPoint& entry, std::span<const Shape> input_shapes) {
  const auto any_has = [&](const auto& trait) { return std::ranges::any_of(delegates_, trait); };
  const bool is_resized = !std::ranges::equal(offered_shapes_[entry.index()], input_shapes);
  if (must_offer_again_ ||
      (is_resized && any_has([](auto* each) { return needs_static_shapes(*each); }))) {
    return withdraw_delegates_from(delegates_.size());
  }
  const auto wants_shapes = [](auto* each) {
    return has_flag(*each, kTfLiteDelegateFlagsRequirePropagatedShapes);
  };
  return any_has(wants_shapes) ? infer_shapes(entry) : Status();
}

Status Interpreter::host_from_environment() {
  if (delegate_setting().empty() || InsideDelegate::is_active() || !takes_delegates()) return {};
  Result<std::shared_ptr<TfLiteDelegate>> loaded = load_plugin(delegate_setting());
  Status status = loaded.status();
  if (loaded.ok()) {
    environments_delegate_ = std::move(*loaded);
    TfLiteDelegate* const delegate = environments_delegate_.get();
    status = host({&delegate, 1});
  }
  return status.ok() ? status : drop_environments_delegate(status);
}

// The program did not ask for LINNET_DELEGATE, so a failure of that delegate need not fail the
// program, unless the user has named the devices.
bool Interpreter::may_drop_environments_delegate() const {
  return subgraphs_.has_failed_delegate && environments_delegate_ != nullptr &&
         settings_.devices.empty();
}

Status Interpreter::drop_environments_delegate(const Status& failure) {
  subgraphs_.has_failed_delegate = false;
  failure_code_ = kTfLiteError;
  environments_failure_ = failure;
  log(LogLevel::kWarning, cat(kDelegateDevice, ": ", failure.message(), "; going on without it"));
  if (std::erase(delegates_, environments_delegate_.get()) != 0) {
    LINNET_TRY(withdraw_delegates_from(delegates_.size()));
  }
  environments_delegate_ = nullptr;
  return {};
}

// After a failed run: if a delegate was the cause and may be dropped, drops it and runs again.
Status Interpreter::recover(EntryPoint& entry, const RunOptions& options, const Status& failure) {
  if (!subgraphs_.has_failed_delegate) return failure;
  if (falls_back_) {
    LINNET_TRY(withdraw_delegates_from(0));
    LINNET_TRY(run(entry, options));
    return fail_with(kTfLiteDelegateError, failure.within("the model now runs without delegates"));
  }
  if (!may_drop_environments_delegate()) return failure;
  LINNET_TRY(drop_environments_delegate(failure));
  // The run may have changed some of the state already.
  if (has_state() || entry.updates_inputs()) return failure;
  return run(entry, options);
}

}  // namespace linnet::tflite
