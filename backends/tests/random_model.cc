// SPDX-License-Identifier: Apache-2.0

#include "backends/tests/random_model.h"

#include <cmath>

#include "runtime/ops/cost.h"

namespace linnet {
namespace {

struct Extremes {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
};

// Throws if an element is not finite.
Extremes extremes_of(const Tensor& tensor) {
  Extremes extremes;
  const void* const data = tensor.data.get();
  for (int64_t i = 0, count = tensor.shape.elements(); i < count; ++i) {
    const double value = load_real(tensor, data, i);
    require(__builtin_isfinite(value));
    if (value < extremes.low) extremes.low = value;
    if (value > extremes.high) extremes.high = value;
  }
  return extremes;
}

bool holds_reals(const Tensor& tensor) {
  return tensor.type == DType::kFloat32 || is_8_bit(tensor.type);
}

// Whether a result varies enough to reveal errors. One that is mostly saturated would hide them.
bool reveals_errors(const Tensor& result) {
  if (result.type == DType::kComplex64) return true;
  const auto [low, high] = extremes_of(result);
  if (!holds_reals(result)) return high > low;
  const int64_t count = result.shape.elements();
  const void* const data = result.data.get();
  int64_t at_extremes = -2;
  for (int64_t i = 0; i < count; ++i) {
    const double value = load_real(result, data, i);
    at_extremes += value == low || value == high ? 1 : 0;
  }
  return at_extremes < count * 3 / 4 && std::max(-low, high) < 20 &&
         high - low > std::max(0.05F, 20 * result.quantization.scale);
}

Tensor dequantized(const Tensor& tensor) {
  if (!tensor.is_quantized()) return tensor;
  Tensor reals{.shape = tensor.shape};
  const std::shared_ptr<void> storage = allocate_constant(reals.bytes());
  auto* const target = static_cast<float*>(storage.get());
  const void* const data = tensor.data.get();
  for (int64_t i = 0, count = tensor.shape.elements(); i < count; ++i) {
    target[i] = static_cast<float>(load_real(tensor, data, i));
  }
  reals.data = storage;
  return reals;
}

Quantization covering(double low, double high, DType type) {
  low = std::min(low, 0.0);
  const double scale = (std::max(high, 0.0) - low) / 255;
  require(scale > 0);
  return {static_cast<float>(scale),
          static_cast<int32_t>(range_of(type).min + std::lround(-low / scale))};
}

const Recipe& choose_recipe(Dice& dice) {
  constexpr int kHeaviest = 100;
  while (true) {
    const std::span<const Recipe> family =
        dice.chance(50) ? arithmetic_recipes() : layout_recipes();
    const Recipe& recipe = family[dice.between(0, static_cast<int>(family.size()) - 1)];
    if (dice.between(1, kHeaviest) <= recipe.weight) return recipe;
  }
}

}  // namespace

RandomModel::RandomModel(uint32_t seed, int operations, const Device& device)
    : Dice(seed + 1'000'000 * operations), device_(device) {
  start();
  while (std::ssize(nodes) < operations) grow(operations);
  const Topology topology(*this);
  for (const Node& node : nodes) {
    for (const TensorId id : node.outputs) {
      if (topology.readers(id).empty() || chance(5)) outputs.push_back(id);
    }
  }
}

void RandomModel::start() {
  Tensor form;
  for (bool is_taken = false; !is_taken;) {
    form.type = pick({DType::kFloat32, DType::kFloat32, DType::kInt8, DType::kUInt8});
    TestGraph trial;
    const TensorId x = trial.input({1, 2, 2, 4}, form.type, {is_8_bit(form.type) ? 1.F : 0.F});
    trial.apply_one(Op::kAdd, {x, x});
    is_taken = device_.estimate(trial, trial.nodes[0]).ok() || chance(5);
  }
  // Only large images are cut into an NPU's tasks, and only tall ones into a pipeline's strips.
  if (chance(4)) {
    form.shape = {1, between(40, 70), between(30, 60), pick({8, 17, 24})};
  } else if (chance(12)) {
    form.shape = {1, between(140, 300), between(4, 10), pick({8, 17, 24})};
  } else {
    form.shape = {pick({1, 1, 1, 2, 3}), between(2, 16), between(2, 16), channels()};
  }
  most_elements_ = std::max<int64_t>(2 * form.shape.elements(), 4000);
  sources_ = {operand(noise(form, -2, 2), 100)};
}

TensorId RandomModel::choose_source() {
  const int last = static_cast<int>(sources_.size()) - 1;
  const int reach = pick({0, 0, 0, 0, 0, 0, 0, 2, 4, last});
  return sources_[between(std::max(last - reach, 0), last)];
}

void RandomModel::grow(int operations) {
  const size_t tensor_count = tensors.size();
  const size_t node_count = nodes.size();
  const size_t input_count = inputs.size();
  try {
    const TensorId x = choose_source();
    // Reductions would otherwise leave little to compute on.
    require(40 * shape(x).elements() > most_elements_ || chance(15));
    choose_recipe(*this).extend(*this, x);
    require(std::ssize(nodes) <= operations);
  } catch (const std::runtime_error&) {
    tensors.resize(tensor_count);
    values_.resize(tensor_count);
    nodes.resize(node_count);
    inputs.resize(input_count);
    exact_.erase(exact_.lower_bound(static_cast<int>(node_count)), exact_.end());
    return;
  }
  for (const Node& node : std::span(nodes).subspan(node_count)) {
    for (const TensorId id : node.outputs) {
      if (holds_reals(tensors[id]) && shape(id).rank() > 0) sources_.push_back(id);
    }
  }
}

float RandomModel::magnitude(TensorId id) const {
  const auto [low, high] = extremes_of(values_[id]);
  return static_cast<float>(std::max(-low, high));
}

Tensor RandomModel::fitted(const Tensor& contents, DType type) {
  const auto [low, high] = extremes_of(contents);
  const double margin = between(0.85F, 1.3F);
  return {.type = type, .quantization = covering(margin * low, margin * high, type)};
}

Tensor RandomModel::noise(Tensor form, float low, float high) {
  const int64_t count = form.shape.elements();
  require(count < 20 * most_elements_);
  if (is_8_bit(form.type) && !form.is_quantized()) {
    form.quantization = covering(low * between(1.F, 1.3F), high, form.type);
  }
  const std::shared_ptr<void> storage = guarded(form.bytes());
  void* const data = storage.get();
  for (int64_t i = 0; i < count; ++i) {
    store_real(form, data, i, low + (high - low) * 0x1p-32 * static_cast<double>(random_()));
  }
  form.data = storage;
  return form;
}

void RandomModel::note_constants() {
  values_.insert(values_.end(), tensors.begin() + std::ssize(values_), tensors.end());
}

TensorId RandomModel::operand(const Tensor& contents, int percent_as_input) {
  const TensorId id = add(contents);
  note_constants();
  if (chance(percent_as_input)) tensors[inputs.emplace_back(id)].data = nullptr;
  return id;
}

TensorId RandomModel::partner(TensorId x, const std::function<bool(const Shape&)>& fits) {
  for (auto id = sources_.rbegin(); id != sources_.rend(); ++id) {
    if (type(*id) == type(x) && fits(shape(*id)) && chance(*id == x ? 10 : 60)) return *id;
  }
  return kNoTensor;
}

TensorId RandomModel::append(Op op, const std::vector<TensorId>& operands,
                             const std::vector<Tensor>& forms, const Attributes& attributes) {
  const std::vector<TensorId> results = apply(op, operands, forms, attributes);
  const Node& node = nodes.back();
  for (const TensorId id : results) {
    require(shape(id).elements() > 0 && shape(id).elements() <= most_elements_);
  }
  require(count_macs(*this, node) < 100 * most_elements_);
  // What the device refuses cuts the graph into partitions.
  require(device_.estimate(*this, node).ok() || chance(refusals_kept_));
  note_constants();
  const std::vector<Tensor> computed = must(reference_results(node, values_));
  for (size_t i = 0; i < results.size(); ++i) {
    require(reveals_errors(computed[i]));
    values_[results[i]] = computed[i];
  }
  return results[0];
}

TensorId RandomModel::compute(Op op, const std::vector<TensorId>& operands,
                              const Attributes& attributes) {
  const DType result_type = type(operands[0]);
  if (!is_8_bit(result_type)) return append(op, operands, {Tensor()}, attributes);
  note_constants();
  TestGraph twin;
  std::vector<TensorId> reals;
  for (const TensorId id : operands) reals.push_back(twin.add(dequantized(values_[id])));
  const TensorId y = twin.apply_one(op, reals, attributes);
  require(twin.tensors[y].shape.elements() <= most_elements_);
  require(count_macs(twin, twin.nodes[0]) < 100 * most_elements_);
  const Tensor result = must(reference_results(twin.nodes[0], twin.tensors))[0];
  return append(op, operands, {fitted(result, result_type)}, attributes);
}

TensorId RandomModel::move(Op op, const std::vector<TensorId>& operands,
                           const Attributes& attributes, int output_count, int source) {
  exact_.insert(static_cast<int>(nodes.size()));
  return append(op, operands, std::vector(output_count, like(operands[source])), attributes);
}

}  // namespace linnet
