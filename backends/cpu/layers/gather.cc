// SPDX-License-Identifier: Apache-2.0

// GATHER, GATHER_ND and EMBEDDING_LOOKUP, which may also dequantize the slices that they copy.
#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/lowerings.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

// The table is [outer, addressed..., slice], and the output [outer, picks, slice]. Each pick is a
// tuple of indices. `outer_per_list` neighbouring outer positions share one list of picks.
struct Picking {
  int64_t outer = 1;
  int64_t outer_per_list = 1;
  int64_t picks = 0;
  Shape addressed;
  int64_t slice = 0;
};

Picking picking_of(const Node& node, const Shape& table, const Shape& indices) {
  if (node.op == Op::kGatherNd) {
    const int depth = indices.back();
    return {.picks = indices.product(0, indices.rank() - 1),
            .addressed = {table.begin(), table.begin() + depth},
            .slice = table.product(depth, table.rank())};
  }
  const auto [axis, batch_dims] = node.op == Op::kGather ? node.get<Gather>() : Gather{};
  return {table.product(0, axis), table.product(batch_dims, axis),
          indices.product(batch_dims, indices.rank()), Shape{table[axis]},
          table.product(axis + 1, table.rank())};
}

struct Operands {
  explicit Operands(const Node& node)
      : table(node.inputs[node.op == Op::kEmbeddingLookup ? 1 : 0]),
        indices(node.inputs[node.op == Op::kEmbeddingLookup ? 0 : 1]) {}

  TensorId table;
  TensorId indices;
};

template <typename Use>
auto with_indices(const void* indices, bool are_wide, Use use) {
  return are_wide ? use(static_cast<const int64_t*>(indices))
                  : use(static_cast<const int32_t*>(indices));
}

// A row is one slice of the output. A constant table is read in place, and not in stored form.
class GatherLayer final : public Layer {
 public:
  GatherLayer(Builder& builder, const Node& node, Operands operands) : kernels_(builder.kernels()) {
    const Tensor& table = builder.graph().tensors[operands.table];
    const Tensor& indices = builder.graph().tensors[operands.indices];
    const Tensor& y = builder.graph().output_of(node);
    picking_ = picking_of(node, table.shape, indices.shape);
    slice_bytes_ = static_cast<int64_t>(bytes_for(table.type, picking_.slice));
    table_type_ = table.type;
    index_count_ = indices.shape.elements();
    has_wide_indices_ = indices.type == DType::kInt64;
    is_raw_int8_ = table.type == DType::kInt8 && table.is_constant();
    converts_ = y.type != table.type;
    if (converts_) {
      scales_ = table.quantization.channel_scales;
      if (scales_.empty()) scales_ = {table.quantization.scale};
      zero_point_ = is_packed(table.type) ? storage_offset(DType::kInt8) : stored_zero_point(table);
      scratch_bytes = picking_.slice + kArenaSlack;
    }
    name = "gather";
    // A large table stays in its file, since most of a vocabulary is never looked up.
    const auto lazily = [&](TensorId id) {
      constexpr size_t kLargestResidentTable = 1 << 20;
      return builder.tensor(id).bytes() > kLargestResidentTable ? builder.lazily(id)
                                                                : LazyConstant{id};
    };
    table_ = lazily(operands.table);
    inputs = {table_.id, operands.indices};
    if (node.op == Op::kEmbeddingLookup && node.has_input(2)) {
      const Tensor& scales = builder.graph().input_of(node, 2);
      blocks_ = Blocks{lazily(node.inputs[2]), scales.type, table.shape[0] / scales.shape[0],
                       scales.shape[1]};
      inputs.push_back(blocks_->scales.id);
      scales_offset_ = reserve_scratch(blocks_->per_row * sizeof(float));
    }
    outputs = node.outputs;
    rows = picking_.outer * picking_.picks;
    ns = static_cast<double>(rows) + static_cast<double>(y.bytes()) / 40;
    checks_data = !indices.is_constant() || !check_indices(indices.data.get()).ok() || reads_file();
  }

  [[gnu::hot]] Status check(const Memory& memory) const override {
    LINNET_TRY(check_indices(memory.at<std::byte>(inputs[1])));
    return reads_file() ? load_slices(memory) : Status();
  }

  [[gnu::hot]] void run(const Memory& memory, Range range) const override {
    for_each_chunk(memory, range, [&](const uint32_t* offsets, int64_t row, int64_t count) {
      converts_ ? convert(memory, offsets, row, count) : copy(memory, offsets, row, count);
    });
  }

 private:
  // A grid of scales over the table.
  struct Blocks {
    LazyConstant scales;
    DType type;
    int64_t rows;
    int64_t per_row;
  };

  bool reads_file() const {
    return table_.file != nullptr || (blocks_ && blocks_->scales.file != nullptr);
  }
  int64_t first_scale_of(uint32_t offset) const {
    return offset / slice_bytes_ / blocks_->rows * blocks_->per_row;
  }

  // Calls visit(offsets in the table, first row, count) for a few rows at a time.
  template <typename Visit>
  [[gnu::always_inline]] void for_each_chunk(const Memory& memory, Range range, Visit visit) const {
    constexpr int64_t kChunk = 256;
    const int depth = picking_.addressed.rank();
    const void* indices = memory.at<std::byte>(inputs[1]);
    for (int64_t row = range.begin; row < range.end;) {
      // A division would be much of a small layer's time.
      const int64_t outer = row < picking_.picks ? 0 : row / picking_.picks;
      const int64_t pick = row - outer * picking_.picks;
      const int64_t count = std::min({kChunk, picking_.picks - pick, range.end - row});
      const int64_t list = outer == 0 ? 0 : outer / picking_.outer_per_list;
      uint32_t offsets[kChunk];
      with_indices(indices, has_wide_indices_, [&](const auto* picked) {
        picked += (list * picking_.picks + pick) * depth;
        const auto bytes = static_cast<uint32_t>(slice_bytes_);
        if (depth == 1) [[likely]] {
          const auto first = static_cast<uint32_t>(outer * picking_.addressed[0]);
          for (int64_t i = 0; i < count; ++i) offsets[i] = (first + picked[i]) * bytes;
          return;
        }
        for (int64_t i = 0; i < count; ++i) {
          int64_t slice = outer;
          for (const int32_t size : picking_.addressed) slice = slice * size + *picked++;
          offsets[i] = slice * bytes;
        }
      });
      visit(offsets, row, count);
      row += count;
    }
  }

  [[gnu::always_inline]] Status check_indices(const void* indices) const {
    return with_indices(indices, has_wide_indices_, [&](const auto* values) -> Status {
      const int depth = picking_.addressed.rank();
      for (int axis = 0; axis < depth; ++axis) {
        const int32_t size = picking_.addressed[axis];
        for (int64_t i = axis; i < index_count_; i += depth) {
          LINNET_CHECK(static_cast<uint64_t>(values[i]) < static_cast<uint64_t>(size), "index ",
                       values[i], " is outside an axis of size ", size);
        }
      }
      return {};
    });
  }

  [[gnu::noinline]] Status load_slices(const Memory& memory) const {
    Status status;
    for_each_chunk(memory, {0, rows}, [&](const uint32_t* offsets, int64_t /*row*/, int64_t count) {
      for (int64_t i = 0; i < count && status.ok(); ++i) {
        status = table_.load(offsets[i], slice_bytes_);
        if (!blocks_ || !status.ok()) continue;
        const size_t size = element_size(blocks_->type);
        status = blocks_->scales.load(first_scale_of(offsets[i]) * size, blocks_->per_row * size);
      }
    });
    return status;
  }

  void copy(const Memory& memory, const uint32_t* offsets, int64_t row, int64_t count) const {
    auto* y = memory.at<std::byte>(outputs[0], row * slice_bytes_);
    kernels_.copy.gather(memory.at<std::byte>(inputs[0]), offsets, y, count, slice_bytes_);
    if (!is_raw_int8_) return;
    auto* bytes = reinterpret_cast<uint8_t*>(y);
    kernels_.convert.flip_bytes(bytes, bytes, count * slice_bytes_, storage_offset(DType::kInt8));
  }

  [[gnu::noinline]] void convert(const Memory& memory, const uint32_t* offsets, int64_t row,
                                 int64_t count) const {
    for (int64_t i = 0; i < count; ++i)
      convert_slice(memory, offsets[i], memory.at<float>(outputs[0], (row + i) * picking_.slice));
  }

  void convert_slice(const Memory& memory, uint32_t offset, float* y) const {
    const auto* bytes = memory.at<uint8_t>(inputs[0], offset);
    if (table_type_ == DType::kFloat16) {
      return kernels_.convert.widen_halves(reinterpret_cast<const uint16_t*>(bytes), y,
                                           picking_.slice);
    }
    if (is_packed(table_type_)) {
      auto* unpacked = reinterpret_cast<uint8_t*>(memory.scratch());
      kernels_.convert.unpack_fields(std::exchange(bytes, unpacked), element_bits(table_type_),
                                     picking_.slice, unpacked);
    }
    const uint8_t mask = is_raw_int8_ ? storage_offset(DType::kInt8) : 0;
    if (!blocks_) {
      return kernels_.copy.dequantize(bytes, y, picking_.slice, mask, zero_point_,
                                      &scales_[scales_.size() == 1 ? 0 : offset / slice_bytes_],
                                      picking_.slice);
    }
    auto* scales = reinterpret_cast<float*>(memory.scratch() + scales_offset_);
    const void* all = memory.at<std::byte>(inputs[2]);
    const int64_t first = first_scale_of(offset);
    if (blocks_->type == DType::kFloat16) {
      kernels_.convert.widen_halves(static_cast<const uint16_t*>(all) + first, scales,
                                    blocks_->per_row);
    } else {
      const Tensor form{.type = blocks_->type};
      for (int64_t i = 0; i < blocks_->per_row; ++i)
        scales[i] = static_cast<float>(load_real(form, all, first + i));
    }
    kernels_.copy.dequantize(bytes, y, picking_.slice, mask, zero_point_, scales,
                             picking_.slice / blocks_->per_row);
  }

  const Kernels& kernels_;
  LazyConstant table_{kNoTensor};
  Picking picking_;
  int64_t slice_bytes_;
  int64_t index_count_;
  bool has_wide_indices_;
  DType table_type_;
  bool is_raw_int8_;
  bool converts_;
  std::optional<Blocks> blocks_;
  size_t scales_offset_ = 0;
  // To dequantize: one for all the table's rows, or one for each.
  Scales scales_;
  int32_t zero_point_ = 0;
};

Status check_gather(const Graph& graph, const Node& node) {
  const Tensor& table = graph.tensors[Operands(node).table];
  const DType indices = graph.tensors[Operands(node).indices].type;
  const DType y = graph.output_of(node).type;
  if (indices != DType::kInt32 && indices != DType::kInt64) {
    return unsupported("there is no tuned kernel for indices of ", indices);
  }
  const bool has_quantized_rows = (is_8_bit(table.type) || is_packed(table.type)) &&
                                  table.is_quantized() && table.quantization.channel_axis == 0;
  if (y == table.type ||
      (y == DType::kFloat32 && (has_quantized_rows || table.type == DType::kFloat16))) {
    return {};
  }
  return unsupported("there is no tuned kernel from ", table, " to ", y);
}

void lower_gather(Builder& builder, const Node& node) {
  builder.add(std::make_unique<GatherLayer>(builder, node, Operands(node)));
}

constexpr Lowering kLowerings[] = {
    {Op::kEmbeddingLookup, check_gather, lower_gather},
    {Op::kGather, check_gather, lower_gather},
    {Op::kGatherNd, check_gather, lower_gather},
};

}  // namespace

std::span<const Lowering> gather_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
