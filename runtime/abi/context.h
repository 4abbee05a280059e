// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdarg>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/abi/tensors.h"

namespace linnet::tflite {

// The half of a TfLiteContext that keeps tensors, their memory, and the messages of kernels.
// GraphContext adds the nodes. A tensor with data always has room for its `bytes`.
class Context {
 public:
  explicit Context(int threads);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context();

  static Context& of(const TfLiteContext* context) {
    return *static_cast<Context*>(context->impl_);
  }
  TfLiteContext& get() { return context_; }

  TfLiteTensor& operator[](int id) { return tensors_[id]; }
  std::span<TfLiteTensor> tensors() { return tensors_; }
  // It is -1 for a tensor of another context.
  int index_of(const TfLiteTensor* tensor) const;
  // Appends tensors without type or shape, and returns the first one's index. It leaves room for
  // `spare` more, so that kernels can add some while they and the program hold pointers.
  int add_tensors(size_t count, size_t spare = 0);

  // Gives each tensor memory: the program's custom allocation if it has one, or else ours.
  Status place(std::span<const int> ids);
  // As `place`, for the tensors among them that TFLite would keep in its arena, and that have no
  // data yet.
  Status place_arena_tensors(std::span<const int> ids);
  // Sets a shape. A tensor with data gets room for it, and loses its contents if it grows.
  Status reshape(int id, const Shape& shape);
  // Sets a tensor's custom allocation, which applies from the next `place` on. Null data returns to
  // our own memory.
  void use_callers_memory(int id, const TfLiteCustomAllocation& memory);
  const TfLiteCustomAllocation& callers_memory(int id) { return memories_[id].callers; }
  // Makes `place` zero any new memory for this tensor. A variable tensor's is always reset.
  void clear_when_placed(int id) { memories_[id].is_cleared = true; }

  // Brings a tensor's value back from its delegate's device, if it is there.
  Status ensure_readable(TfLiteTensor& tensor) {
    return tensor.data_is_stale ? copy_back(tensor) : Status();
  }

  void report(const char* format, va_list args);
  // What has been reported since the last call, as ": first; second", or nothing.
  std::string take_messages();

  // Implements a TfLiteContext callback: runs a function that returns a Status, and passes any
  // error or exception to ReportError.
  template <typename Function>
  static TfLiteStatus run_callback(const TfLiteContext* context, const Function& function) {
    const Status status = without_exceptions(function);
    if (status.ok()) return kTfLiteOk;
    context->ReportError(const_cast<TfLiteContext*>(context), "%s", status.message().c_str());
    return kTfLiteError;
  }

 protected:
  void forget_messages() { messages_.clear(); }

  TfLiteContext context_{};

 private:
  struct Memory {
    std::shared_ptr<void> own;
    size_t own_bytes = 0;
    TfLiteCustomAllocation callers = {};
    bool is_cleared = false;
  };

  Status resize_for_kernel(TfLiteTensor* tensor, TfLiteIntArray* new_size);
  Status make_room(int id, size_t old_bytes);
  Status copy_back(TfLiteTensor& tensor);

  std::vector<TfLiteTensor> tensors_;
  std::map<int, Memory> memories_;
  std::string messages_;
};

}  // namespace linnet::tflite
