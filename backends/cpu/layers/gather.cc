#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/lowerings.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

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

// A row is one slice of the output. A constant table is read where it lies, as it is.
class GatherLayer final : public Layer {
 public:
  GatherLayer(Builder& builder, const Node& node, Operands operands) : kernels_(builder.kernels()) {
    const Tensor& table = builder.graph().tensors[operands.table];
    const Tensor& indices = builder.graph().tensors[operands.indices];
    const Tensor& y = builder.graph().output_of(node);
    picking_ = picking_of(node, table.shape, indices.shape);
    slice_bytes_ = picking_.slice * element_size(table.type);
    index_count_ = indices.shape.elements();
    has_wide_indices_ = indices.type == DType::kInt64;
    is_raw_int8_ = table.type == DType::kInt8 && table.is_constant();
    if (y.type != table.type) {
      scales_ = table.quantization.channel_scales;
      if (scales_.empty()) scales_ = {table.quantization.scale};
      zero_point_ = stored_zero_point(table);
    }
    name = "gather";
    // A vocabulary's embeddings are many, and most are never looked up.
    constexpr size_t kLargestResidentTable = 1 << 20;
    table_ = table.bytes() > kLargestResidentTable ? builder.lazily(operands.table)
                                                   : LazyConstant{operands.table};
    inputs = {table_.id, operands.indices};
    outputs = node.outputs;
    rows = picking_.outer * picking_.picks;
    ns = static_cast<double>(rows) + static_cast<double>(y.bytes()) / 40;
    checks_data =
        !indices.is_constant() || !check_indices(indices.data.get()).ok() || table_.file != nullptr;
  }

  Status check(const Memory& memory) const override {
    LINNET_TRY(check_indices(memory.at<std::byte>(inputs[1])));
    Status status;
    if (table_.file == nullptr) return status;
    for_each_chunk(memory, {0, rows}, [&](const uint32_t* offsets, int64_t /*row*/, int64_t count) {
      for (int64_t i = 0; i < count && status.ok(); ++i)
        status = table_.load(offsets[i], slice_bytes_);
    });
    return status;
  }

  void run(const Memory& memory, Range range) const override {
    for_each_chunk(memory, range, [&](const uint32_t* offsets, int64_t row, int64_t count) {
      scales_.empty() ? copy(memory, offsets, row, count) : dequantize(memory, offsets, row, count);
    });
  }

 private:
  // Calls visit(offsets in the table, first row, count) for a few rows at a time.
  template <typename Visit>
  void for_each_chunk(const Memory& memory, Range range, Visit visit) const {
    constexpr int64_t kChunk = 256;
    const int depth = picking_.addressed.rank();
    const void* indices = memory.at<std::byte>(inputs[1]);
    for (int64_t row = range.begin; row < range.end;) {
      const int64_t outer = row / picking_.picks;
      const int64_t pick = row % picking_.picks;
      const int64_t count = std::min({kChunk, picking_.picks - pick, range.end - row});
      int64_t next = (outer / picking_.outer_per_list * picking_.picks + pick) * depth;
      uint32_t offsets[kChunk];
      if (depth == 1 && !has_wide_indices_) {
        const int32_t* picked = static_cast<const int32_t*>(indices) + next;
        const auto bytes = static_cast<uint32_t>(slice_bytes_);
        const auto first = static_cast<uint32_t>(outer * picking_.addressed[0]);
        for (int64_t i = 0; i < count; ++i) offsets[i] = (first + picked[i]) * bytes;
      } else {
        for (int64_t i = 0; i < count; ++i) {
          int64_t slice = outer;
          for (const int32_t size : picking_.addressed)
            slice = slice * size + index(indices, next++);
          offsets[i] = slice * slice_bytes_;
        }
      }
      visit(offsets, row, count);
      row += count;
    }
  }

  int64_t index(const void* indices, int64_t which) const {
    return has_wide_indices_ ? static_cast<const int64_t*>(indices)[which]
                             : static_cast<const int32_t*>(indices)[which];
  }

  Status check_indices(const void* indices) const {
    if (picking_.addressed.rank() == 1 && !has_wide_indices_) {
      const std::span values(static_cast<const uint32_t*>(indices), index_count_);
      const auto fits = [size = static_cast<uint32_t>(picking_.addressed[0])](uint32_t value) {
        return value < size;
      };
      if (std::all_of(values.begin(), values.end(), fits)) return {};
    }
    for (int64_t which = 0; which < index_count_;) {
      for (const int32_t size : picking_.addressed) {
        const int64_t value = index(indices, which++);
        LINNET_CHECK(value >= 0 && value < size, "index ", value, " is outside an axis of size ",
                     size);
      }
    }
    return {};
  }

  void copy(const Memory& memory, const uint32_t* offsets, int64_t row, int64_t count) const {
    auto* y = memory.at<std::byte>(outputs[0], row * slice_bytes_);
    kernels_.copy.gather(memory.at<std::byte>(inputs[0]), offsets, y, count, slice_bytes_);
    if (!is_raw_int8_) return;
    auto* bytes = reinterpret_cast<uint8_t*>(y);
    kernels_.convert.flip_bytes(bytes, bytes, count * slice_bytes_, storage_offset(DType::kInt8));
  }

  void dequantize(const Memory& memory, const uint32_t* offsets, int64_t row, int64_t count) const {
    const uint8_t mask = is_raw_int8_ ? storage_offset(DType::kInt8) : 0;
    for (int64_t i = 0; i < count; ++i) {
      kernels_.copy.dequantize(memory.at<uint8_t>(inputs[0], offsets[i]),
                               memory.at<float>(outputs[0], (row + i) * slice_bytes_), slice_bytes_,
                               mask, zero_point_,
                               scales_[scales_.size() == 1 ? 0 : offsets[i] / slice_bytes_]);
    }
  }

  const Kernels& kernels_;
  LazyConstant table_{kNoTensor};
  Picking picking_;
  int64_t slice_bytes_;
  int64_t index_count_;
  bool has_wide_indices_;
  bool is_raw_int8_;
  // To dequantize: one for all the table's rows, or one for each.
  std::vector<float> scales_;
  int32_t zero_point_ = 0;
};

Status check_gather(const Graph& graph, const Node& node) {
  const Tensor& table = graph.tensors[Operands(node).table];
  const DType indices = graph.tensors[Operands(node).indices].type;
  const DType y = graph.output_of(node).type;
  if (indices != DType::kInt32 && indices != DType::kInt64) {
    return unsupported("there is no tuned kernel for indices of ", indices);
  }
  const bool dequantizes_rows = y == DType::kFloat32 && is_8_bit(table.type) &&
                                table.is_quantized() && table.quantization.channel_axis == 0;
  if (y == table.type || dequantizes_rows) return {};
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
