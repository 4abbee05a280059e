// SPDX-License-Identifier: Apache-2.0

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

// One of `shares` near-equal parts of [0, count), cut at multiples of `multiple`.
inline Range share_of(int64_t count, int share, int shares, int64_t multiple = 1) {
  if (shares == 1) return {0, count};
  const auto cut = [&](int index) {
    return index == shares
               ? count
               : std::min(count, (count * index / shares + multiple / 2) / multiple * multiple);
  };
  return {cut(share), cut(share + 1)};
}

// The addresses of the tensors and the scratch, as one thread sees them.
class Memory {
 public:
  Memory(const uintptr_t* addresses, std::byte* scratch)
      : addresses_(addresses), scratch_(scratch) {}

  // A streamed tensor has only some of its rows in memory, and the address of its first row may lie
  // outside any buffer. So pass the offset, in elements of T, of a row that is present.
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

  // Computes a range of the rows.
  virtual void run(const Memory& memory, Range range) const = 0;
  // Computes one thread's share. A layer may override this to divide by something else than rows.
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
  // Takes the place of `check` and `run` in a layer that can fail midway and keeps memory from run
  // to run. Each session has its own.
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
  // The layer computes rows in groups of this size, such as a Winograd tile's height. Computing any
  // row of a group may read the inputs of the whole group.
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
  // The rows that the layer reads of each of its first inputs. Later inputs may be read anywhere.
  std::vector<RowWindow> windows;

  // Set by a layer that packs weights: a hash of all that determines its outputs, apart from its
  // inputs' contents. If its inputs are constants, the outputs are cached in the model's
  // WeightStore.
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

// The largest distance between a stored byte and this zero point.
inline int64_t reach_from(int32_t zero_point) {
  return std::max(zero_point, UINT8_MAX - zero_point);
}

// The XOR mask between a tensor's stored bytes and the caller's (see Builder::outer), or 0 if
// `outer` is kNoTensor.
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
