// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/abi/callbacks.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// Who implements each operator. A registration without a kernel stands for Linnet's own.
class Registry {
 public:
  using Resolver = std::function<std::optional<TfLiteRegistration>(const SourceOperator&)>;

  void add(int32_t code, const char* custom_name, const TfLiteRegistration& kernel, int min_version,
           int max_version);
  // A resolver overrides all other registrations, and Linnet's own operators.
  void set_resolver(Resolver resolver) { resolver_ = std::move(resolver); }
  void leave_out_own_operators() { has_own_operators_ = false; }

  bool is_default() const { return entries_.empty() && !resolver_ && has_own_operators_; }
  // The most recently added registration that matches.
  std::optional<TfLiteRegistration> find(const SourceOperator& op) const;

 private:
  struct Entry {
    int32_t code;
    std::string custom_name;
    int min_version;
    int max_version;
    TfLiteRegistration kernel;
  };
  std::vector<Entry> entries_;
  Resolver resolver_;
  bool has_own_operators_ = true;
};

}  // namespace linnet::tflite
