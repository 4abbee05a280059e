// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/base/settings.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// One of the settings, by the name that apply_setting knows it under.
struct DelegateOption {
  const char* name;
  const char* value;
};

// A TfLiteDelegate made by Linnet: liblinnet_delegate.so's, or a stand-in for XNNPACK's or NNAPI's.
// Our C library runs every model on Linnet anyway, so it only reads the options of such a delegate.
// The delegate may come from another build of Linnet, so only plain C data is shared: a mark in
// `flags`, and in `data_` an array of options that ends at a null name.
class OwnDelegate : public TfLiteDelegate {
 public:
  using Preparer = TfLiteStatus (*)(TfLiteContext* context, TfLiteDelegate* delegate);

  // Copies the options.
  OwnDelegate(std::span<const DelegateOption> options, Preparer prepare);
  OwnDelegate(const OwnDelegate&) = delete;
  OwnDelegate& operator=(const OwnDelegate&) = delete;

 private:
  std::vector<std::string> texts_;
  std::vector<DelegateOption> options_;
};

bool is_own(const TfLiteDelegate& delegate);

// Lets the options of one of our delegates override the settings.
Status apply_options(const TfLiteDelegate& delegate, Settings& settings);

// The environment's settings, overridden by a host's thread count unless that is negative. A count
// of 0 means 1.
Result<Settings> settings_for_host(int threads);

}  // namespace linnet::tflite
