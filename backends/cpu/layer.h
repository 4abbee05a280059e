#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/base/buffer.h"
#include "runtime/base/fingerprint.h"
#include "runtime/ops/table.h"

namespace linnet::cpu {

// [begin, end)
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t size() const { return end - begin; }
};

// One of `shares` near-equal parts of [0, count), cut at multiples of `step`.
inline Range share_of(int64_t count, int share, int shares, int64_t step = 1) {
  if (shares == 1) return {0, count};
  const auto cut = [&](int index) {
    return index == shares ? count
                           : std::min(count, (count * index / shares + step / 2) / step * step);
  };
  return {cut(share), cut(share + 1)};
}

// Where one thread finds things.
class Memory {
 public:
  Memory(const uintptr_t* addresses, std::byte* scratch)
      : addresses_(addresses), scratch_(scratch) {}

  // A streamed tensor has only some of its rows in memory, so pass the offset (in elements of T) of
  // one that is needed; its start may lie outside any buffer.
  template <typename T>
  T* at(TensorId id, int64_t offset = 0) const {
    return reinterpret_cast<T*>(addresses_[id] + offset * sizeof(T));
  }
  // This thread's Layer::scratch_bytes, on a cache line, with undefined contents.
  std::byte* scratch() const { return scratch_; }

 private:
  const uintptr_t* addresses_;
  std::byte* scratch_;
};

// Output row r reads input rows [r * stride - before, r * stride - before + extent), of `rows`.
struct RowWindow {
  int64_t rows = 0;  // 0 if the layer may read any part of that input.
  int64_t stride = 1;
  int64_t before = 0;
  int64_t extent = 1;

  Range needed_for(Range output) const {
    return {std::clamp<int64_t>(output.begin * stride - before, 0, rows),
            std::clamp<int64_t>((output.end - 1) * stride - before + extent, 0, rows)};
  }
};

class ByteCopy;

// A kernel bound to its tensors. It is immutable once built, and shared by threads and executions.
// Every 8-bit tensor that it sees is stored unsigned (see stored_zero_point) and is followed by
// kArenaSlack readable bytes. It must read nothing beyond other tensors, and write nothing beyond
// its outputs. A result must not depend on how the rows are divided.
class Layer {
 public:
  virtual ~Layer() = default;

  // Does some of the rows.
  virtual void run(const Memory& memory, Range range) const = 0;
  // Does one thread's part of the whole.
  virtual void run_share(const Memory& memory, int share, int shares) const {
    const Range range = share_of(rows, share, shares, row_multiple);
    if (range.size() > 0) run(memory, range);
  }
  // Called before the layer runs, if `checks_data`: refuses bad indices and the like.
  virtual Status check(const Memory& /*memory*/) const { return {}; }
  // The same, with the node's name in an error.
  Status checked(const Memory& memory) const {
    const Status status = check(memory);
    return status.ok() ? Status() : blamed(status);
  }
  // For a layer that works in its check, and keeps memory from run to run. Each session has one.
  class Runner {
   public:
    virtual ~Runner() = default;
    virtual Status run(const Memory& memory) = 0;
  };
  virtual Result<std::unique_ptr<Runner>> make_runner() const { return std::unique_ptr<Runner>(); }
  virtual const ByteCopy* as_byte_copy() const { return nullptr; }
  // Adds to the scratch. Returns the offset, which is on a cache line.
  size_t reserve_scratch(size_t bytes) {
    const size_t offset = round_up(scratch_bytes, kBufferAlignment);
    scratch_bytes = offset + bytes;
    return offset;
  }

  const char* name = "";
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  // Independent units of work. For an image, its rows (of all batches).
  int64_t rows = 1;
  // Rows are done in groups of so many. For any row of a group it may read the inputs of all.
  int64_t row_multiple = 1;
  // A rough time on one core, to decide how many threads pay.
  double ns = 0;
  size_t scratch_bytes = 0;
  bool checks_data = false;
  // The node to blame if the check fails. The builder fills these in.
  Op checked_op{};
  int32_t checked_origin = -1;

  // Neighbouring layers that set these run strip by strip, so that a large tensor between them
  // stays in the cache. `writes_rows`: row r is the r-th of `rows` equal parts of the only output.
  bool writes_rows = false;
  // For the first inputs; those past its end may be read anywhere.
  std::vector<RowWindow> windows;

  // Of a layer that prepares weights: a digest of everything but its inputs' bytes that decides its
  // outputs' bytes. Where it reads only constants, its results go to the model's WeightStore.
  std::optional<Digest> recipe;

  // For profiles. The builder fills these in.
  std::vector<int> operations;
  int64_t macs = 0;

 private:
  [[gnu::cold]] Status blamed(const Status& failure) const {
    return failure.within(describe({.op = checked_op, .origin = checked_origin}));
  }
};

// A Layer::recipe. `kind` tells the layer's class.
template <typename... Values>
Digest recipe_of(std::string_view kind, const Values&... values) {
  return Fingerprint().add_lists(kind).add(values...).digest();
}

// Inside a partition int8 values are stored plus 128, so that kernels know one 8-bit type.
inline int32_t storage_offset(DType type) { return type == DType::kInt8 ? 128 : 0; }
inline int32_t stored_zero_point(const Tensor& tensor) {
  return tensor.quantization.zero_point + storage_offset(tensor.type);
}

// How far a stored byte can lie from a zero point.
inline int64_t reach_from(int32_t zero_point) {
  return std::max(zero_point, UINT8_MAX - zero_point);
}

// What turns a tensor's stored bytes into those of its outer tensor (see Builder), if one is used.
inline uint8_t flip_of(const Tensor& tensor, TensorId outer) {
  return outer != kNoTensor ? storage_offset(tensor.type) : 0;
}

inline bool is_quantized_8_bit(const Tensor& tensor) {
  return is_8_bit(tensor.type) && has_one_scale(tensor);
}
inline bool is_quantized_int16(const Tensor& tensor) {
  return tensor.type == DType::kInt16 && has_one_scale(tensor);
}
inline bool is_scalar_constant(const Tensor& tensor) {
  return tensor.is_constant() && tensor.shape.elements() == 1;
}

}  // namespace linnet::cpu
