// SPDX-License-Identifier: Apache-2.0

// Who implements each operator. A registration without callbacks stands for Linnet's own kernel.
#ifndef TENSORFLOW_LITE_OP_RESOLVER_H_
#define TENSORFLOW_LITE_OP_RESOLVER_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensorflow/lite/c/common.h"
#include "tensorflow/lite/schema/schema_generated.h"

namespace tflite {

class OpResolver {
 public:
  virtual ~OpResolver() = default;
  // Null for an operator that it lacks.
  virtual const TfLiteRegistration* FindOp(BuiltinOperator op, int version) const = 0;
  virtual const TfLiteRegistration* FindOp(const char* name, int version) const = 0;
};

// Registrations are copied, and a later one replaces an earlier.
class MutableOpResolver : public OpResolver {
 public:
  const TfLiteRegistration* FindOp(BuiltinOperator op, int version) const override {
    return Find(builtins_, op, version);
  }
  const TfLiteRegistration* FindOp(const char* name, int version) const override {
    return Find(customs_, std::string(name), version);
  }

  void AddBuiltin(BuiltinOperator op, const TfLiteRegistration* registration, int min_version,
                  int max_version) {
    if (registration == nullptr) return;
    for (int version = min_version; version <= max_version; ++version) {
      builtins_[{op, version}] = *registration;
    }
  }
  void AddBuiltin(BuiltinOperator op, const TfLiteRegistration* registration, int version = 1) {
    AddBuiltin(op, registration, version, version);
  }
  void AddCustom(const char* name, const TfLiteRegistration* registration, int min_version,
                 int max_version) {
    if (registration == nullptr) return;
    for (int version = min_version; version <= max_version; ++version) {
      customs_[{name, version}] = *registration;
    }
  }
  void AddCustom(const char* name, const TfLiteRegistration* registration, int version = 1) {
    AddCustom(name, registration, version, version);
  }
  void AddAll(const MutableOpResolver& other) {
    for (const auto& entry : other.builtins_) builtins_[entry.first] = entry.second;
    for (const auto& entry : other.customs_) customs_[entry.first] = entry.second;
    has_own_kernels_ = has_own_kernels_ || other.has_own_kernels_;
  }

 protected:
  // Whether Linnet's kernels stand in for all that has not been added.
  bool has_own_kernels_ = false;

 private:
  template <typename Key>
  using Table = std::map<std::pair<Key, int>, TfLiteRegistration>;

  template <typename Key>
  const TfLiteRegistration* Find(const Table<Key>& table, const Key& key, int version) const {
    static const TfLiteRegistration own = TfLiteRegistration();
    const auto found = table.find({key, version});
    if (found != table.end()) return &found->second;
    return has_own_kernels_ ? &own : nullptr;
  }

  Table<BuiltinOperator> builtins_;
  Table<std::string> customs_;
};

}  // namespace tflite

#endif  // TENSORFLOW_LITE_OP_RESOLVER_H_
