// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/context.h"

#include "runtime/abi/arrays.h"
#include "runtime/abi/callbacks.h"
#include "runtime/base/buffer.h"
#include "runtime/base/log.h"

namespace linnet::tflite {
namespace {

void report_error(TfLiteContext* context, const char* format, ...) {
  va_list args;
  va_start(args, format);
  Context::of(context).report(format, args);
  va_end(args);
}

std::shared_ptr<void> allocate_aligned(size_t bytes) {
  const auto buffer = std::make_shared<Buffer>(bytes);
  return {buffer, buffer->data()};
}

}  // namespace

Context::Context(int threads) {
  context_.impl_ = this;
  context_.recommended_num_threads = threads;
  context_.ReportError = report_error;
  context_.ResizeTensor = [](TfLiteContext* context, TfLiteTensor* tensor, TfLiteIntArray* size) {
    return run_callback(context, [&] { return of(context).resize_for_kernel(tensor, size); });
  };
  context_.AddTensors = [](TfLiteContext* context, int count, int* first) {
    return run_callback(context, [&]() -> Status {
      LINNET_CHECK(count >= 0, "a kernel asks for ", count, " tensors");
      const int index = of(context).add_tensors(static_cast<size_t>(count));
      if (first != nullptr) *first = index;
      return {};
    });
  };
}

Context::~Context() {
  for (TfLiteTensor& tensor : tensors_) {
    if (tensor.dims != nullptr || tensor.allocation_type != kTfLiteMemNone) free_parts(tensor);
  }
}

int Context::index_of(const TfLiteTensor* tensor) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(tensor) - reinterpret_cast<uintptr_t>(tensors_.data());
  return offset / sizeof *tensor < tensors_.size() ? static_cast<int>(offset / sizeof *tensor) : -1;
}

int Context::add_tensors(size_t count, size_t spare) {
  const size_t first = tensors_.size();
  if (spare != 0 && first + count + spare > tensors_.capacity()) {
    tensors_.reserve(std::max(first + count + spare, 2 * first));
    context_.tensors = tensors_.data();
  }
  tensors_.resize(first + count, {.buffer_handle = kTfLiteNullBufferHandle});
  context_.tensors = tensors_.data();
  context_.tensors_size = tensors_.size();
  return static_cast<int>(first);
}

// Tensors that are large in total, such as a KV cache, share one block: huge pages make it several
// times faster to fault in.
Status Context::place(std::span<const int> ids) {
  const auto room_for = [&](int id) -> size_t {
    const Memory& memory = memories_[id];
    const size_t bytes = tensors_[id].bytes;
    const bool fits = memory.callers.data != nullptr || (memory.own && bytes <= memory.own_bytes);
    return fits ? 0 : round_up(bytes + kSpareBytes, kBufferAlignment);
  };
  size_t total = 0;
  for (const int id : ids) {
    LINNET_CHECK(tensors_[id].bytes <= kMaxTensorBytes, "tensor '", tensors_[id].name,
                 "' needs more than ", kMaxTensorBytes, " bytes");
    total += room_for(id);
  }
  constexpr size_t kLeastBlockBytes = 8 << 20;
  const std::shared_ptr<void> block = total >= kLeastBlockBytes ? allocate_aligned(total) : nullptr;
  auto* next = static_cast<std::byte*>(block.get());
  for (const int id : ids) {
    TfLiteTensor& tensor = tensors_[id];
    Memory& memory = memories_[id];
    const size_t room = room_for(id);
    release_data(tensor);
    if (room != 0) {
      memory.own = block != nullptr ? std::shared_ptr<void>(block, std::exchange(next, next + room))
                                    : allocate_aligned(room);
      memory.own_bytes = tensor.bytes;
    }
    LINNET_CHECK(memory.own || tensor.bytes <= memory.callers.bytes, "tensor '", tensor.name,
                 "' needs ", tensor.bytes, " bytes, but its custom allocation has ",
                 memory.callers.bytes);
    lend(tensor, memory.own ? memory.own.get() : memory.callers.data);
    if (room != 0 && memory.is_cleared) std::memset(tensor.data.data, 0, tensor.bytes);
    if (room != 0 && tensor.is_variable) clear_variable(tensor);
  }
  return {};
}

Status Context::place_arena_tensors(std::span<const int> ids) {
  for (const int id : ids) {
    if (id == kTfLiteOptionalTensor) continue;
    LINNET_CHECK(id >= 0 && id < std::ssize(tensors_), "a kernel names tensor ", id,
                 ", which does not exist");
    const TfLiteTensor& tensor = tensors_[id];
    const TfLiteAllocationType kind = tensor.allocation_type;
    const bool is_in_arena = kind == kTfLiteArenaRw || kind == kTfLiteArenaRwPersistent ||
                             kind == kTfLiteCustom || kind == kTfLiteNonCpu;
    if (is_in_arena && tensor.data.data == nullptr) LINNET_TRY(place({&id, 1}));
  }
  return {};
}

Status Context::make_room(int id, size_t old_bytes) {
  TfLiteTensor& tensor = tensors_[id];
  if (tensor.data.data == nullptr || tensor.bytes <= old_bytes) return {};
  if (!owns_data(tensor)) {
    release_data(tensor);
    return place({&id, 1});
  }
  release_data(tensor);
  return reallocate(tensor, tensor.bytes) ? Status() : Status::out_of_memory();
}

Status Context::reshape(int id, const Shape& shape) {
  const size_t old_bytes = tensors_[id].bytes;
  set_shape(tensors_[id], shape);
  return make_room(id, old_bytes);
}

Status Context::resize_for_kernel(TfLiteTensor* tensor, TfLiteIntArray* new_size) {
  const int id = index_of(tensor);
  Malloced<TfLiteIntArray> owned(id >= 0 && new_size == tensor->dims ? nullptr : new_size);
  LINNET_CHECK(id >= 0, "a kernel resizes a tensor of another context");
  LINNET_CHECK(new_size != nullptr, "a kernel resizes a tensor to NULL");
  LINNET_CHECK(tensor->allocation_type != kTfLiteMmapRo, "a kernel resizes a constant");
  LINNET_ASSIGN(const Shape shape, checked_shape(values_of(new_size)));
  const size_t bytes = byte_size(tensor->type, values_of(new_size));
  if (is_sized_by_malloc(*tensor) && tensor->type != kTfLiteString && !reallocate(*tensor, bytes)) {
    return Status::out_of_memory();
  }
  // The kernel may go on reading the array that it has handed over.
  if (owned != nullptr) std::free(std::exchange(tensor->dims, owned.release()));
  LINNET_TRY(reshape(id, shape));
  return place_arena_tensors({&id, 1});
}

void Context::use_callers_memory(int id, const TfLiteCustomAllocation& memory) {
  TfLiteTensor& tensor = tensors_[id];
  lend(tensor, memory.bytes >= tensor.bytes ? memory.data : nullptr);
  tensor.allocation_type = memory.data != nullptr ? kTfLiteCustom : kTfLiteArenaRw;
  memories_[id] = {.callers = memory, .is_cleared = memories_[id].is_cleared};
}

Status Context::copy_back(TfLiteTensor& tensor) {
  forget_messages();
  if (copy_from_buffer_handle(tensor, &context_) != kTfLiteOk) {
    return error(Code::kFailed, "the delegate failed to copy tensor '", tensor.name,
                 "' from its buffer", take_messages());
  }
  tensor.data_is_stale = false;
  return {};
}

void Context::report(const char* format, va_list args) {
  constexpr size_t kMostBytes = 1024;
  char message[kMostBytes];
  std::vsnprintf(message, sizeof message, format, args);
  log(LogLevel::kInfo, message);
  std::string_view text = message;
  if (text.ends_with('\n')) text.remove_suffix(1);
  (void)without_exceptions([&] {
    if (messages_.size() < kMostBytes) messages_ += cat(messages_.empty() ? ": " : "; ", text);
    return Status();
  });
}

std::string Context::take_messages() { return printable(std::exchange(messages_, {})); }

}  // namespace linnet::tflite
