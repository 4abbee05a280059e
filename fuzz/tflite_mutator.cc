// SPDX-License-Identifier: Apache-2.0

// Mutates a .tflite file as a model. Changing bytes at random seldom gets past the verifier.
#include <numeric>
#include <optional>

#include "fuzz/dice.h"
#include "fuzz/schema_generated.h"
#include "fuzz/tflite_case.h"
#include "tensorflow/lite/builtin_ops.h"

namespace linnet::fuzz {
namespace {

namespace fb = tflite::fb;

constexpr int kBuiltinCodes = 210;
constexpr size_t kLargestConstant = 4096;
// By fb::TensorType.
constexpr size_t kElementBytes[] = {4, 2, 4, 1, 8, 1, 1, 2, 8, 1, 8, 16, 8, 1, 1, 4, 2, 1, 2, 1, 1};

size_t element_bytes(const fb::TensorT& tensor) {
  return kElementBytes[static_cast<size_t>(tensor.type) % std::size(kElementBytes)];
}

struct Case {
  fb::ModelT model;
  Trailer trailer;
};

// A file may name a union's member and leave it out, which the generated code cannot write.
void forget_missing_members(fb::SubgraphT& graph) {
  const auto forget = [](auto&... unions) { ((unions.value ? void() : unions.Reset()), ...); };
  for (auto& op : graph.operators) forget(op->options, op->more_options);
  for (auto& tensor : graph.tensors) {
    if (tensor->quantization) forget(tensor->quantization->details);
    if (!tensor->sparsity) continue;
    for (auto& level : tensor->sparsity->levels) forget(level->segments, level->indices);
  }
}

// Gives nothing unless every subgraph has something to mutate.
std::optional<Case> unpack(std::span<const uint8_t> input) {
  if (input.size() < sizeof(Trailer)) return {};
  const Bytes file(input.begin(), input.end() - sizeof(Trailer));
  flatbuffers::Verifier verifier(file.data(), file.size());
  if (!fb::VerifyModelBuffer(verifier)) return {};
  Case made;
  fb::GetModel(file.data())->UnPackTo(&made.model);
  std::memcpy(&made.trailer, &input[file.size()], sizeof(Trailer));
  for (const auto& graph : made.model.subgraphs) {
    if (graph->tensors.empty()) return {};
    forget_missing_members(*graph);
  }
  if (made.model.subgraphs.empty() || made.model.buffers.empty()) return {};
  return made;
}

// With every scalar field present, so that it can be changed in place.
Bytes pack(const Case& source) {
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);
  fb::FinishModelBuffer(builder, fb::Model::Pack(builder, &source.model));
  Bytes input(builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize());
  const auto* trailer = reinterpret_cast<const uint8_t*>(&source.trailer);
  input.insert(input.end(), trailer, trailer + sizeof(Trailer));
  return input;
}

// Makes structural changes to one randomly chosen subgraph of an unpacked model.
class Mutator {
 public:
  Mutator(fb::ModelT& model, Dice& dice)
      : model_(model), dice_(dice), graph_(*dice.pick(model.subgraphs)) {}

  void mutate() {
    constexpr void (Mutator::*kMutations[])() = {
        &Mutator::change_size,     &Mutator::change_size,         &Mutator::change_rank,
        &Mutator::change_type,     &Mutator::change_quantization, &Mutator::change_contents,
        &Mutator::change_contents, &Mutator::change_role,         &Mutator::change_wiring,
        &Mutator::change_operator, &Mutator::transpose_ends};
    (this->*dice_.pick(kMutations))();
  }

  // Appends the other model's main subgraph, fed by one of our tensors.
  void append(fb::ModelT& other) {
    fb::SubgraphT& theirs = *other.subgraphs[0];
    const auto first = static_cast<int32_t>(graph_.tensors.size());
    const int32_t feed = graph_.outputs.empty() || dice_.one_in(4) ? any_id() : graph_.outputs[0];
    const auto renumber = [&](std::vector<int32_t>& ids) {
      for (int32_t& id : ids) {
        const bool is_fed = !theirs.inputs.empty() && id == theirs.inputs[0];
        if (id >= 0 && id < std::ssize(theirs.tensors)) id = is_fed ? feed : id + first;
      }
    };
    for (auto& op : theirs.operators) {
      for (auto* ids : {&op->inputs, &op->outputs, &op->intermediates}) renumber(*ids);
      op->code_index += model_.operator_codes.size();
    }
    std::vector<int32_t> inputs = theirs.inputs;
    renumber(inputs);
    std::erase(inputs, feed);
    renumber(theirs.outputs);
    for (auto& tensor : theirs.tensors)
      tensor->buffer += tensor->buffer ? model_.buffers.size() : 0;
    if (dice_.one_in(2)) graph_.outputs.clear();
    move_all(inputs, graph_.inputs);
    move_all(theirs.outputs, graph_.outputs);
    move_all(theirs.tensors, graph_.tensors);
    move_all(theirs.operators, graph_.operators);
    move_all(other.operator_codes, model_.operator_codes);
    move_all(other.buffers, model_.buffers);
  }

 private:
  template <typename List>
  static void move_all(List& from, List& to) {
    std::move(from.begin(), from.end(), std::back_inserter(to));
  }

  int32_t any_id() { return static_cast<int32_t>(dice_.below(graph_.tensors.size())); }
  fb::TensorT& any_tensor() { return *graph_.tensors[any_id()]; }

  Bytes* constant_of(const fb::TensorT& tensor) {
    const bool exists = tensor.buffer != 0 && tensor.buffer < model_.buffers.size();
    return exists ? &model_.buffers[tensor.buffer]->data : nullptr;
  }

  // Makes a tensor's data and scales suit its shape again.
  void refit(fb::TensorT& tensor) {
    double bytes = static_cast<double>(element_bytes(tensor));
    for (const int32_t size : tensor.shape) bytes *= std::max(size, 0);
    if (!(bytes <= kLargestConstant)) return;
    if (Bytes* data = constant_of(tensor)) *data = repeated(*data, static_cast<size_t>(bytes));
    fb::QuantizationT* quantization = tensor.quantization.get();
    if (quantization == nullptr || quantization->scales.size() < 2 || bytes == 0) return;
    if (static_cast<size_t>(quantization->dimension) >= tensor.shape.size()) return;
    quantization->scales.resize(tensor.shape[quantization->dimension], 0.01F);
    quantization->zero_points.resize(quantization->scales.size());
  }

  void change_size() {
    fb::TensorT& chosen = any_tensor();
    if (chosen.shape.empty()) return;
    int32_t& size = dice_.pick(chosen.shape);
    const int32_t old_size = size;
    const int32_t new_size = size = dice_.integer();
    refit(chosen);
    if (dice_.one_in(3)) return;
    for (auto& tensor : graph_.tensors) {
      std::replace(tensor->shape.begin(), tensor->shape.end(), old_size, new_size);
      refit(*tensor);
    }
  }

  void change_rank() {
    fb::TensorT& tensor = any_tensor();
    if (dice_.one_in(2)) {
      dice_.erase_from(tensor.shape);
    } else {
      for (size_t n = dice_.one_in(8) ? 6 : 1; n > 0; --n) dice_.insert_into(tensor.shape, 1);
    }
    refit(tensor);
  }

  void change_type() {
    fb::TensorT& chosen = any_tensor();
    const fb::TensorType old_type = chosen.type;
    const auto new_type = static_cast<fb::TensorType>(dice_.below(std::size(kElementBytes)));
    const bool everywhere = dice_.one_in(2);
    for (auto& tensor : graph_.tensors) {
      if (tensor.get() != &chosen && !(everywhere && tensor->type == old_type)) continue;
      tensor->type = new_type;
      refit(*tensor);
    }
  }

  void change_quantization() {
    fb::TensorT& tensor = any_tensor();
    if (tensor.quantization == nullptr || tensor.quantization->scales.empty() || dice_.one_in(5)) {
      tensor.quantization = std::make_unique<fb::QuantizationT>();
      tensor.quantization->scales.resize(dice_.below(3), 0.02F);
      tensor.quantization->dimension = static_cast<int32_t>(dice_.below(4));
      refit(tensor);
    } else if (dice_.one_in(3)) {
      tensor.quantization->zero_points.assign(tensor.quantization->scales.size(), dice_.integer());
    } else {
      dice_.pick(tensor.quantization->scales) = dice_.real();
    }
  }

  void change_contents() {
    fb::TensorT& tensor = any_tensor();
    Bytes input_contents = decode_name(tensor.name);
    Bytes& contents = constant_of(tensor) != nullptr ? *constant_of(tensor) : input_contents;
    const size_t size = std::min(element_bytes(tensor), sizeof(int64_t));
    contents.resize(std::max(contents.size(), size));
    int64_t value = dice_.integer();
    if (tensor.type == fb::TensorType::FLOAT32) value = std::bit_cast<int32_t>(dice_.real());
    if (size == sizeof value && dice_.one_in(3))
      value = value * (int64_t{1} << 32) + dice_.below(2);
    std::memcpy(&contents[dice_.below(contents.size() / size) * size], &value, size);
    tensor.name = encode_as_name(input_contents);
  }

  // Turns a constant into an input, or anything else into a constant.
  void change_role() {
    const int32_t id = any_id();
    fb::TensorT& tensor = *graph_.tensors[id];
    if (const Bytes* data = constant_of(tensor)) {
      tensor.name = encode_as_name(std::span(*data).first(std::min<size_t>(data->size(), 64)));
      tensor.buffer = 0;
      graph_.inputs.push_back(id);
      return;
    }
    tensor.buffer = model_.buffers.size();
    model_.buffers.emplace_back(std::make_unique<fb::BufferT>())->data = decode_name(tensor.name);
    refit(tensor);
    std::erase(graph_.inputs, id);
  }

  void change_wiring() {
    std::vector<std::vector<int32_t>*> lists = {&graph_.inputs, &graph_.outputs};
    if (!graph_.operators.empty()) {
      fb::OperatorT& op = *dice_.pick(graph_.operators);
      lists.insert(lists.end(), {&op.inputs, &op.inputs, &op.outputs, &op.intermediates});
    }
    std::vector<int32_t>& list = *dice_.pick(lists);
    const int32_t id = dice_.one_in(4) ? -1 : any_id();
    if (list.empty() || dice_.one_in(4)) return dice_.insert_into(list, id);
    if (dice_.one_in(4)) return dice_.erase_from(list);
    dice_.pick(list) = id;
  }

  void change_operator() {
    if (graph_.operators.empty() || model_.operator_codes.empty()) return;
    if (dice_.one_in(4)) return dice_.erase_from(graph_.operators);
    if (dice_.one_in(3)) {
      auto copy = std::make_unique<fb::OperatorT>(*dice_.pick(graph_.operators));
      return dice_.insert_into(graph_.operators, std::move(copy));
    }
    fb::OperatorCodeT& code = *dice_.pick(model_.operator_codes);
    code.narrow_code = 0;
    code.code = static_cast<int32_t>(dice_.below(kBuiltinCodes));
    if (dice_.one_in(16)) code.code = kTfLiteBuiltinCustom;
    if (code.code == kTfLiteBuiltinCustom) code.custom_name = kCustomName;
  }

  int32_t add(const fb::TensorT& tensor) {
    graph_.tensors.push_back(std::make_unique<fb::TensorT>(tensor));
    return static_cast<int32_t>(graph_.tensors.size() - 1);
  }

  std::unique_ptr<fb::OperatorT> transpose(int32_t from, std::span<const int32_t> order,
                                           int32_t to) {
    fb::TensorT permutation;
    permutation.shape = {static_cast<int32_t>(order.size())};
    permutation.type = fb::TensorType::INT32;
    permutation.buffer = model_.buffers.size();
    const auto* bytes = reinterpret_cast<const uint8_t*>(order.data());
    model_.buffers.emplace_back(std::make_unique<fb::BufferT>())
        ->data.assign(bytes, bytes + order.size_bytes());
    auto op = std::make_unique<fb::OperatorT>();
    op->code_index = model_.operator_codes.size();
    op->inputs = {from, add(permutation)};
    op->outputs = {to};
    model_.operator_codes.emplace_back(std::make_unique<fb::OperatorCodeT>())->code =
        kTfLiteBuiltinTranspose;
    return op;
  }

  // Gives the passes transposes to move through the graph, and perhaps to cancel.
  void transpose_ends() {
    if (graph_.inputs.empty() || graph_.outputs.empty()) return;
    int32_t& input = graph_.inputs[0];
    int32_t& output = graph_.outputs[0];
    if (std::max<size_t>(input, output) >= graph_.tensors.size()) return;
    fb::TensorT source = *graph_.tensors[input];
    std::vector<int32_t> order(source.shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (int32_t& axis : order) std::swap(axis, dice_.pick(order));
    std::vector<int32_t> inverse(order.size());
    for (int32_t axis = 0; axis < std::ssize(order); ++axis) {
      source.shape[order[axis]] = graph_.tensors[input]->shape[axis];
      inverse[order[axis]] = axis;
    }
    const int32_t old_input = std::exchange(input, add(source));
    graph_.operators.insert(graph_.operators.begin(), transpose(input, order, old_input));
    if (dice_.one_in(2)) return;
    const int32_t old_output = std::exchange(output, add(*graph_.tensors[output]));
    graph_.operators.push_back(transpose(old_output, inverse, output));
  }

  fb::ModelT& model_;
  Dice& dice_;
  fb::SubgraphT& graph_;
};

// Overwrites one field of an operator's options, whatever their table.
void change_option(Bytes& input, Dice& dice) {
  const auto& graphs = *fb::GetModel(input.data())->subgraphs();
  const auto* operators = graphs[dice.below(graphs.size())]->operators();
  if (operators == nullptr || operators->size() == 0) return;
  const fb::Operator& op = *operators->Get(dice.below(operators->size()));
  if (const auto* custom = op.custom_options(); custom != nullptr && custom->size() > 0) {
    // A FlexBuffer's values are at its end.
    const size_t back = 1 + dice.below(std::min<size_t>(custom->size(), 32));
    input[custom->data() + custom->size() - back - input.data()] =
        dice.below(dice.one_in(2) ? 6 : 256);
    return;
  }
  const auto* options = static_cast<const flatbuffers::Table*>(
      op.options() != nullptr ? op.options() : op.more_options());
  if (options == nullptr) return;
  const uint8_t* field = options->GetAddressOf(flatbuffers::FieldIndexToOffset(dice.below(8)));
  if (field == nullptr) field = options->GetAddressOf(flatbuffers::FieldIndexToOffset(0));
  if (field == nullptr) return;
  const size_t offset = field - input.data();
  if (offset % 4 == 0 && !dice.one_in(4)) return dice.poke(std::span(input).subspan(offset, 4));
  input[offset] = dice.below(6);
}

size_t deliver(const Bytes& input, uint8_t* data, size_t max_size) {
  if (input.size() > max_size) return 0;
  return std::copy(input.begin(), input.end(), data) - data;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Dice dice(seed);
  std::optional<Case> subject = dice.one_in(12) ? std::nullopt : unpack({data, size});
  if (!subject) return LLVMFuzzerMutate(data, size, max_size);
  if (dice.one_in(4)) subject->trailer.settings = dice.below(kSettingChoices);
  if (dice.one_in(16)) subject->trailer.axis = static_cast<int32_t>(dice.below(5)) - 1;
  if (dice.one_in(16)) subject->trailer.new_size = dice.integer();
  const size_t kind = dice.below(10);
  if (kind >= 3) Mutator(subject->model, dice).mutate();
  Bytes input = pack(*subject);
  if (kind == 0) dice.poke(input);
  if (kind == 1 || kind == 2) change_option(input, dice);
  return deliver(input, data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size,
                                            uint8_t* data, size_t max_size, unsigned seed) {
  Dice dice(seed);
  // libFuzzer would spend half its time here.
  if (!dice.one_in(8)) return 0;
  std::optional<Case> subject = unpack({first, first_size});
  std::optional<Case> other = unpack({second, second_size});
  if (!subject || !other) return 0;
  Mutator(subject->model, dice).append(other->model);
  return deliver(pack(*subject), data, max_size);
}

}  // namespace linnet::fuzz
