// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/abi/own_delegate.h"

#include <algorithm>

namespace linnet::tflite {
namespace {

// Hosts use only the lowest bits of a delegate's flags.
constexpr int kMarkShift = 32;
constexpr int64_t kMark = 0x4c4e5431;  // "LNT1"

}  // namespace

OwnDelegate::OwnDelegate(std::span<const DelegateOption> options, Preparer prepare)
    : TfLiteDelegate{} {
  texts_.reserve(2 * options.size());  // So that no string moves.
  const auto keep = [this](const char* text) { return texts_.emplace_back(text).c_str(); };
  for (const DelegateOption& option : options) {
    options_.push_back({keep(option.name), keep(option.value)});
  }
  options_.push_back({nullptr, nullptr});
  data_ = options_.data();
  Prepare = prepare;
  flags = kMark << kMarkShift | kTfLiteDelegateFlagsAllowDynamicTensors;
}

bool is_own(const TfLiteDelegate& delegate) { return delegate.flags >> kMarkShift == kMark; }

Status apply_options(const TfLiteDelegate& delegate, Settings& settings) {
  for (auto* option = static_cast<const DelegateOption*>(delegate.data_); option->name != nullptr;
       ++option) {
    LINNET_TRY(apply_setting(settings, option->name, option->value).within("delegate option"));
  }
  return {};
}

Result<Settings> settings_for_host(int threads) {
  LINNET_ASSIGN(Settings settings, read_settings());
  if (threads >= 0) settings.threads = std::clamp(threads, 1, kMaxThreads);
  return settings;
}

}  // namespace linnet::tflite
