#include "backends/cpu/layers/elementwise_layer.h"

#include <numeric>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/layers/broadcast.h"
#include "runtime/base/buffer.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

using Kind = ElementwiseProgram::Operand::Kind;

// Rows of an image, so that the layer can stream with its neighbours; otherwise equal stretches.
class StretchLayer : public Layer {
 protected:
  explicit StretchLayer(const Shape& shape) : elements_(shape.elements()) {
    constexpr int64_t kStretch = 1024;
    constexpr int64_t kLeastRow = 64;
    is_image_ = shape.rank() == 4 && shape.product(2, 4) >= kLeastRow && shape.product(0, 2) > 1;
    row_size_ = is_image_ ? shape.product(2, 4) : kStretch;
    rows = divide_up(elements_, row_size_);
  }
  Range elements_of(Range range) const {
    return {range.begin * row_size_, std::min(range.end * row_size_, elements_)};
  }

  int64_t elements_;
  int64_t row_size_;
  bool is_image_;
};

class TableLayer final : public StretchLayer {
 public:
  TableLayer(const Builder& builder, TensorId x, TensorId y, std::vector<uint8_t> table)
      : StretchLayer(builder.tensor(y).shape),
        kernels_(builder.kernels().convert),
        table_(std::move(table)) {
    name = "table";
    inputs = {x};
    outputs = {y};
    ns = static_cast<double>(elements_) / 8;
    writes_rows = is_image_;
    if (is_image_) windows = {{rows}};
  }

  void run(const Memory& memory, Range range) const override {
    const Range elements = elements_of(range);
    kernels_.lookup(memory.at<uint8_t>(inputs[0], elements.begin),
                    memory.at<uint8_t>(outputs[0], elements.begin), elements.size(), table_.data());
  }

 private:
  const ConvertKernels& kernels_;
  std::vector<uint8_t> table_;
};

class ElementwiseLayer final : public StretchLayer {
 public:
  ElementwiseLayer(const Builder& builder, const ElementwiseProgram& program)
      : StretchLayer(program.shape),
        kernels_(builder.kernels()),
        instructions_(program.instructions) {
    name = "element-wise";
    ns = static_cast<double>(elements_ * instructions_.size()) / (2.0 * builder.kernels().lanes);
    // A chunk of whole pixels and whole blocks lets a per-channel operand be spelt out just once.
    constexpr int64_t kMostChunk = 2048;
    const int64_t unit = std::lcm<int64_t>(program.shape.back(), kElementwiseBlockBytes / 4);
    chunk_ = unit <= kMostChunk ? std::max(unit, kMostChunk / 2 / unit * unit) : kMostChunk / 2;

    const auto is_constant = [](const auto& operand) { return operand.kind == Kind::kConstant; };
    const auto constants =
        std::count_if(program.operands.begin(), program.operands.end(), is_constant);
    if (constants > 0) constants_ = Buffer(kElementwiseBlockBytes * constants);
    size_t constant_bytes = 0;
    slots_.reserve(program.operands.size());
    inputs.reserve(program.operands.size());
    windows.reserve(program.operands.size());
    for (const ElementwiseProgram::Operand& operand : program.operands) {
      Slot slot{operand.kind, operand.tensor};
      if (operand.kind == Kind::kConstant) {
        slot.offset = std::exchange(constant_bytes, constant_bytes + kElementwiseBlockBytes);
        std::fill_n(constants_.as<float>() + slot.offset / 4, kElementwiseBlockBytes / 4,
                    operand.constant);
      } else if (operand.kind == Kind::kTemporary) {
        slot.offset = reserve_scratch(kElementwiseBlockBytes);
      } else {
        bind_tensor(slot, builder.tensor(operand.tensor), program.shape);
      }
      slots_.push_back(slot);
    }
    writes_rows = is_image_ && outputs.size() == 1;
    if (!broadcasts_) chunk_ = elements_;
  }

  void run(const Memory& memory, Range range) const override {
    const Range all = elements_of(range);
    Operand operands[ElementwiseProgram::kMostOperands];
    for (int64_t first = all.begin; first < all.end; first += chunk_) {
      const Range elements{first, std::min(first + chunk_, all.end)};
      for (size_t i = 0; i < slots_.size(); ++i) {
        const Slot& slot = slots_[i];
        std::byte* data = memory.scratch() + slot.offset;
        if (slot.kind == Kind::kConstant) {
          data = constants_.data() + slot.offset;
        } else if (slot.broadcast) {
          if (first == all.begin || chunk_ % slot.broadcast->period() != 0) {
            slot.broadcast->expand(kernels_.map, memory.at<std::byte>(slot.tensor), elements, data);
          }
        } else if (slot.kind != Kind::kTemporary) {
          data = memory.at<std::byte>(slot.tensor, first * slot.step);
        }
        operands[i] = {data, slot.step};
      }
      kernels_.elementwise.run(instructions_.data(), instructions_.size(), operands,
                               elements.size());
    }
  }

 private:
  struct Slot {
    Kind kind;
    TensorId tensor;
    int step = 0;
    size_t offset = 0;
    std::optional<Broadcast> broadcast = {};
  };

  size_t reserve_scratch(size_t bytes) {
    return std::exchange(scratch_bytes, scratch_bytes + round_up(bytes, kBufferAlignment));
  }

  void bind_tensor(Slot& slot, const Tensor& tensor, const Shape& shape) {
    slot.step = static_cast<int>(element_size(tensor.type));
    if (slot.kind == Kind::kOutput) return outputs.push_back(slot.tensor);
    inputs.push_back(slot.tensor);
    const bool is_whole = tensor.shape.elements() == elements_;
    windows.push_back({is_whole && is_image_ ? rows : 0});
    if (is_whole) return;
    slot.broadcast.emplace(tensor.shape, shape, slot.step);
    slot.offset = reserve_scratch(std::min(chunk_, elements_) * slot.step + kArenaSlack);
    broadcasts_ = true;
  }

  const Kernels& kernels_;
  std::vector<Instruction> instructions_;
  std::vector<Slot> slots_;
  Buffer constants_;
  int64_t chunk_;
  bool broadcasts_ = false;
};

}  // namespace

void add_elementwise(Builder& builder, const ElementwiseProgram& program) {
  builder.add(std::make_unique<ElementwiseLayer>(builder, program));
}

void add_table(Builder& builder, TensorId x, TensorId y, const std::vector<uint8_t>& table) {
  builder.add(std::make_unique<TableLayer>(builder, x, y, table));
}

}  // namespace linnet::cpu
