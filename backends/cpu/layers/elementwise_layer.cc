// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/elementwise_layer.h"

#include <numeric>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/layers/broadcast.h"
#include "runtime/base/buffer.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

using Kind = ElementwiseProgram::Operand::Kind;

double time_of(const Builder& builder, const ElementwiseProgram& program) {
  return static_cast<double>(program.shape.elements() * program.instructions.size()) /
         (2.0 * builder.kernels().lanes);
}

// Treats its tensors as flat arrays. Its rows are an image's, so that the layer can join a
// pipeline, or else pieces of equal length.
class FlatLayer : public Layer {
 protected:
  explicit FlatLayer(const Shape& shape) : elements_(shape.elements()) {
    constexpr int64_t kRowElements = 1024;
    constexpr int64_t kLeastRow = 64;
    is_image_ = shape.rank() == 4 && shape.product(2, 4) >= kLeastRow && shape.product(0, 2) > 1;
    row_size_ = is_image_ ? shape.product(2, 4) : kRowElements;
    rows = divide_up(elements_, row_size_);
  }
  Range elements_of(Range range) const {
    return {range.begin * row_size_, std::min(range.end * row_size_, elements_)};
  }

  int64_t elements_;
  int64_t row_size_;
  bool is_image_;
};

class TableLayer final : public FlatLayer {
 public:
  TableLayer(const Builder& builder, TensorId x, TensorId y, std::vector<uint8_t> table)
      : FlatLayer(builder.tensor(y).shape),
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

class WideTableLayer final : public FlatLayer {
 public:
  WideTableLayer(const Builder& builder, TensorId x, TensorId y, TensorId table)
      : FlatLayer(builder.tensor(y).shape) {
    name = "table";
    inputs = {x, table};
    outputs = {y};
    ns = static_cast<double>(elements_);
    writes_rows = is_image_;
    if (is_image_) windows = {{rows}};
  }

  void run(const Memory& memory, Range range) const override {
    const Range elements = elements_of(range);
    const auto* x = memory.at<uint16_t>(inputs[0], elements.begin);
    std::transform(x, x + elements.size(), memory.at<uint16_t>(outputs[0], elements.begin),
                   [table = memory.at<uint16_t>(inputs[1])](uint16_t bits) { return table[bits]; });
  }
};

// A single operation on whole float32 tensors, or with a constant. It avoids the fixed costs of a
// program, which matter in tiny models.
class OperationLayer final : public FlatLayer {
 public:
  static bool can_run(const Builder& builder, const ElementwiseProgram& program) {
    const std::vector<Instruction>& all = program.instructions;
    const auto has = [&](const Instruction& instruction, Kind kind) {
      const ElementwiseProgram::Operand& operand = program.operands[instruction.operand];
      return instruction.format == Format::kFloat32 && operand.kind == kind &&
             (kind == Kind::kConstant ||
              builder.tensor(operand.tensor).shape.elements() == program.shape.elements());
    };
    return all.size() == 3 && has(all[0], Kind::kInput) && all[1].opcode != Opcode::kLoad &&
           all[1].opcode != Opcode::kStore && all[2].opcode == Opcode::kStore &&
           has(all[2], Kind::kOutput) &&
           (all[1].opcode > Opcode::kPrelu || has(all[1], Kind::kInput) ||
            has(all[1], Kind::kConstant));
  }

  OperationLayer(const Builder& builder, const ElementwiseProgram& program)
      : FlatLayer(program.shape),
        apply_(builder.kernels().elementwise.apply),
        instruction_(program.instructions[1]) {
    const auto operand = [&](int i) { return program.operands[program.instructions[i].operand]; };
    name = "element-wise";
    inputs = {operand(0).tensor};
    outputs = {operand(2).tensor};
    const bool is_binary = instruction_.opcode <= Opcode::kPrelu;
    instruction_.is_scalar = is_binary && operand(1).kind == Kind::kConstant;
    if (instruction_.is_scalar) constant_ = operand(1).constant;
    if (is_binary && !instruction_.is_scalar) inputs.push_back(operand(1).tensor);
    ns = time_of(builder, program);
    writes_rows = is_image_;
    if (is_image_) windows.assign(inputs.size(), {rows});
  }

  [[gnu::hot]] void run(const Memory& memory, Range range) const override {
    const Range elements = elements_of(range);
    apply_(instruction_, memory.at<float>(inputs[0], elements.begin),
           instruction_.is_scalar ? &constant_ : memory.at<float>(inputs.back(), elements.begin),
           memory.at<float>(outputs[0], elements.begin), elements.size());
  }

 private:
  decltype(ElementwiseKernels::apply) apply_;
  Instruction instruction_;
  float constant_ = 0;
};

// Runs any program, in chunks. An operand that is broadcast in long runs is read in place, and no
// chunk crosses the end of such a run. One with short runs is expanded into the scratch.
class ElementwiseLayer final : public FlatLayer {
 public:
  ElementwiseLayer(const Builder& builder, const ElementwiseProgram& program)
      : FlatLayer(program.shape),
        kernels_(builder.kernels()),
        instructions_(program.instructions),
        shortest_run_(elements_) {
    name = "element-wise";
    ns = time_of(builder, program);
    slots_.reserve(program.operands.size());
    inputs.reserve(program.operands.size());
    windows.reserve(program.operands.size());
    for (const ElementwiseProgram::Operand& operand : program.operands) {
      Slot& slot = slots_.emplace_back(Slot{operand.kind, operand.tensor, operand.constant});
      if (operand.kind == Kind::kTemporary) {
        slot.offset = reserve_scratch(kElementwiseBlockBytes);
      } else if (operand.kind != Kind::kConstant) {
        bind_tensor(slot, builder.tensor(operand.tensor), program.shape);
      }
    }
    // A chunk of whole periods and whole vectors lets an operand be expanded just once.
    constexpr int64_t kMostChunk = 2048;
    int64_t unit = 4 * kernels_.lanes;
    const auto fit = [&](int64_t period) {
      if (std::lcm(unit, period) <= kMostChunk) unit = std::lcm(unit, period);
    };
    fit(program.shape.back());
    for (const Slot& slot : slots_) fit(slot.broadcast ? slot.broadcast->period() : 1);
    chunk_ = kMostChunk / unit * unit;
    const auto has_long_period = [&](const Slot& slot) {
      if (!slot.broadcast || slot.broadcast->period() == 1) return false;
      return slot.broadcast->period() > chunk_ || slot.broadcast->repeats();
    };
    const bool all_recur = elements_ > 8 * chunk_ && std::ranges::none_of(slots_, has_long_period);
    for (Slot& slot : slots_) {
      if (slot.broadcast) place_broadcast(slot, all_recur);
    }
    for (Instruction& instruction : instructions_) {
      instruction.is_scalar =
          instruction.opcode <= Opcode::kPrelu && slots_[instruction.operand].is_scalar();
    }
    writes_rows = is_image_ && outputs.size() == 1;
    has_broadcasts_ =
        std::ranges::any_of(slots_, [](const Slot& slot) { return slot.broadcast.has_value(); });
    expands_ = std::ranges::any_of(slots_, &Slot::is_expanded);
    if (!expands_) chunk_ = elements_;
  }

  void run(const Memory& memory, Range range) const override {
    const Range all = elements_of(range);
    Operand operands[ElementwiseProgram::kMostOperands];
    if (!has_broadcasts_) {
      for (size_t i = 0; i < slots_.size(); ++i)
        operands[i] = {locate(memory, slots_[i], all, {}), slots_[i].element_bytes, 0};
      return kernels_.elementwise.run(instructions_.data(), instructions_.size(), operands,
                                      all.size(), 1);
    }
    Range last;
    for (int64_t first = all.begin, runs = 1; first < all.end; first += runs * last.size()) {
      const int64_t within = shortest_run_ == elements_ ? first : first % shortest_run_;
      const Range elements{first,
                           first + std::min({chunk_, shortest_run_ - within, all.end - first})};
      const bool has_more = elements.end < all.end && elements.size() == shortest_run_ && !expands_;
      runs = has_more ? (all.end - first) / shortest_run_ : 1;
      for (size_t i = 0; i < slots_.size(); ++i) {
        const Slot& slot = slots_[i];
        int64_t run_stride = elements.size();
        if (runs > 1 && slot.broadcast) {
          const auto pieces = slot.broadcast->pieces_from(first, shortest_run_);
          runs = std::min(runs, pieces.first);
          run_stride = pieces.second;
        }
        operands[i] = {locate(memory, slot, elements, last),
                       slot.is_scalar() ? 0 : slot.element_bytes, run_stride * slot.element_bytes};
      }
      kernels_.elementwise.run(instructions_.data(), instructions_.size(), operands,
                               elements.size(), runs);
      last = elements;
    }
  }

 private:
  struct Slot {
    Kind kind;
    TensorId tensor;
    float constant;
    int element_bytes = 0;
    size_t offset = 0;
    std::optional<Broadcast> broadcast = {};
    bool is_expanded = false;

    bool is_scalar() const {
      return kind == Kind::kConstant || (broadcast && !is_expanded && broadcast->repeats());
    }
  };

  // The address of an operand's `elements`. The scratch still holds the expansion for the chunk
  // `last`, which is reused if it has the same values.
  std::byte* locate(const Memory& memory, const Slot& slot, Range elements, Range last) const {
    if (slot.kind == Kind::kConstant) {
      return reinterpret_cast<std::byte*>(const_cast<float*>(&slot.constant));
    }
    std::byte* const scratch = memory.scratch() + slot.offset;
    if (slot.kind == Kind::kTemporary) return scratch;
    if (!slot.broadcast)
      return memory.at<std::byte>(slot.tensor, elements.begin * slot.element_bytes);
    if (!slot.is_expanded) {
      return memory.at<std::byte>(slot.tensor,
                                  slot.broadcast->source_of(elements.begin) * slot.element_bytes);
    }
    if (last.size() < elements.size() || last.size() % slot.broadcast->period() != 0) {
      slot.broadcast->expand(kernels_.map, memory.at<std::byte>(slot.tensor), elements, scratch);
    }
    return scratch;
  }

  void bind_tensor(Slot& slot, const Tensor& tensor, const Shape& shape) {
    slot.element_bytes = static_cast<int>(element_size(tensor.type));
    if (slot.kind == Kind::kOutput) return outputs.push_back(slot.tensor);
    inputs.push_back(slot.tensor);
    const bool is_whole = tensor.shape.elements() == elements_;
    windows.push_back({is_whole && is_image_ ? rows : 0});
    if (!is_whole) slot.broadcast.emplace(tensor.shape, shape, slot.element_bytes);
  }

  void place_broadcast(Slot& slot, bool all_recur) {
    constexpr int64_t kLeastRun = 64;
    const Broadcast& broadcast = *slot.broadcast;
    // An operand whose period fits a chunk is expanded only once, which pays with many chunks.
    slot.is_expanded =
        broadcast.run_length() < std::min(all_recur ? 4 * kLeastRun : kLeastRun, elements_);
    if (slot.is_expanded) {
      slot.offset = reserve_scratch(std::min(chunk_, elements_) * slot.element_bytes + kArenaSlack);
    } else {
      // Runs are products of the last axes, so the shortest divides the others.
      shortest_run_ = std::min(shortest_run_, broadcast.run_length());
    }
  }

  const Kernels& kernels_;
  std::vector<Instruction> instructions_;
  std::vector<Slot> slots_;
  int64_t chunk_;
  int64_t shortest_run_;
  bool expands_;
  bool has_broadcasts_;
};

}  // namespace

void add_elementwise(Builder& builder, const ElementwiseProgram& program) {
  if (OperationLayer::can_run(builder, program))
    return builder.add(std::make_unique<OperationLayer>(builder, program));
  builder.add(std::make_unique<ElementwiseLayer>(builder, program));
}

void add_table(Builder& builder, TensorId x, TensorId y, const std::vector<uint8_t>& table) {
  builder.add(std::make_unique<TableLayer>(builder, x, y, table));
}

void add_wide_table(Builder& builder, TensorId x, TensorId y, TensorId table) {
  builder.add(std::make_unique<WideTableLayer>(builder, x, y, table));
}

}  // namespace linnet::cpu
