// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/map_layer.h"

#include <numeric>
#include <optional>

#include "backends/cpu/layers/broadcast.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/type_set.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

constexpr size_t kMostInputs = 3;

struct Map {
  const char* name;
  MapKernel kernel;
  std::initializer_list<TensorId> inputs;
  TensorId y;
  DomainCheck domain;
};

bool has_whole_inputs(const Builder& builder, const Map& map) {
  return std::ranges::all_of(map.inputs, [&](TensorId id) {
    return builder.tensor(id).shape.elements() == builder.tensor(map.y).shape.elements();
  });
}

// For inputs of the output's size. A row is a chunk of elements, or a row of a large image, so that
// the layer can join a pipeline.
class MapLayer : public Layer {
 public:
  MapLayer(const Builder& builder, const Map& map)
      : kernel_(map.kernel),
        elements_(builder.tensor(map.y).shape.elements()),
        output_bytes_(static_cast<int>(element_size(builder.tensor(map.y).type))),
        domain_(map.domain) {
    constexpr int64_t kChunkBytes = 8192;
    constexpr int64_t kLeastRow = 256;
    name = map.name;
    inputs = map.inputs;
    outputs = {map.y};
    int widest = output_bytes_;
    for (size_t i = 0; i < kMostInputs; ++i) {
      ids_[i] = inputs[std::min(i, inputs.size() - 1)];
      bytes_[i] = static_cast<int>(element_size(builder.tensor(ids_[i]).type));
      widest = std::max(widest, bytes_[i]);
    }
    chunk_ = kChunkBytes / widest;
    if (const Shape& shape = builder.tensor(map.y).shape;
        has_whole_inputs(builder, map) && shape.rank() == 4 && shape.product(0, 2) > 1 &&
        shape.product(2, 4) >= kLeastRow) {
      chunk_ = shape.product(2, 4);
      writes_rows = true;
      windows.assign(inputs.size(), {shape.product(0, 2)});
    }
    rows = divide_up(elements_, chunk_);
    ns = static_cast<double>(elements_ * widest) / (4 * builder.kernels().lanes);
    checks_data = domain_.finds_any != nullptr;
    if (checks_data) checked_elements_ = builder.tensor(inputs.back()).shape.elements();
  }

  void run(const Memory& memory, Range range) const override {
    run_elements(memory, {range.begin * chunk_, std::min(range.end * chunk_, elements_)});
  }

  void run_share(const Memory& memory, int share, int shares) const override {
    shares == 1 ? run_elements(memory, {0, elements_}) : Layer::run_share(memory, share, shares);
  }

  Status check(const Memory& memory) const final {
    LINNET_CHECK(!domain_.finds_any(memory.at<std::byte>(inputs.back()), checked_elements_),
                 domain_.message);
    return {};
  }

 protected:
  const void* input_at(const Memory& memory, size_t input, int64_t element) const {
    return memory.at<std::byte>(ids_[input], element * bytes_[input]);
  }
  void call(const Memory& memory, const void* const* operands, Range elements) const {
    kernel_(operands, memory.at<std::byte>(outputs[0], elements.begin * output_bytes_),
            elements.size());
  }

  MapKernel kernel_;
  int64_t elements_;
  int64_t chunk_;
  // Unused entries repeat the last input, so that run_elements needs no loop.
  TensorId ids_[kMostInputs];
  int bytes_[kMostInputs];  // Of one element.
  int output_bytes_;

 private:
  void run_elements(const Memory& memory, Range elements) const {
    const void* const operands[] = {input_at(memory, 0, elements.begin),
                                    input_at(memory, 1, elements.begin),
                                    input_at(memory, 2, elements.begin)};
    call(memory, operands, elements);
  }

  DomainCheck domain_;
  int64_t checked_elements_ = 0;
};

// Expands each chunk of the broadcast inputs into scratch memory.
class BroadcastingMapLayer final : public MapLayer {
 public:
  BroadcastingMapLayer(const Builder& builder, const Map& map)
      : MapLayer(builder, map), kernels_(builder.kernels().map) {
    int64_t period = 1;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = builder.tensor(inputs[i]).shape;
      if (shape.elements() == elements_) continue;
      const int64_t own =
          broadcasts_[i].emplace(shape, builder.tensor(map.y).shape, bytes_[i]).period();
      if (own <= chunk_) period = std::max(period, own);
    }
    // A chunk of whole periods needs expanding just once. If possible it is whole vectors too.
    const int64_t aligned = std::lcm<int64_t>(period, kBufferAlignment);
    chunk_ -= chunk_ % (aligned <= chunk_ ? aligned : period);
    rows = divide_up(elements_, chunk_);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!broadcasts_[i]) continue;
      repeats_[i] = chunk_ % broadcasts_[i]->period() == 0;
      offsets_[i] = scratch_bytes;
      scratch_bytes +=
          round_up(std::min(chunk_, elements_) * bytes_[i] + kArenaSlack, kBufferAlignment);
    }
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const Range elements{row * chunk_, std::min((row + 1) * chunk_, elements_)};
      const void* operands[kMostInputs];
      for (size_t i = 0; i < inputs.size(); ++i) {
        std::byte* expanded = memory.scratch() + offsets_[i];
        operands[i] = broadcasts_[i] ? expanded : input_at(memory, i, elements.begin);
        if (broadcasts_[i] && (row == range.begin || !repeats_[i])) {
          broadcasts_[i]->expand(kernels_, memory.at<std::byte>(inputs[i]), elements, expanded);
        }
      }
      call(memory, operands, elements);
    }
  }

  void run_share(const Memory& memory, int share, int shares) const override {
    run(memory, share_of(rows, share, shares));
  }

 private:
  const MapKernels& kernels_;
  std::optional<Broadcast> broadcasts_[kMostInputs];
  size_t offsets_[kMostInputs] = {};
  bool repeats_[kMostInputs] = {};
};

}  // namespace

void add_map(Builder& builder, const char* name, MapKernel kernel,
             std::initializer_list<TensorId> inputs, TensorId y, DomainCheck domain) {
  const Map map{name, kernel, inputs, y, domain};
  if (has_whole_inputs(builder, map)) {
    builder.add(std::make_unique<MapLayer>(builder, map));
  } else {
    builder.add(std::make_unique<BroadcastingMapLayer>(builder, map));
  }
}

void add_cast(Builder& builder, TensorId x, TensorId y) {
  const MapKernel kernel =
      builder.kernels().map.cast(builder.tensor(x).type, builder.tensor(y).type);
  if (kernel == nullptr) return add_cast(builder, cast_to(builder, x, DType::kFloat32), y);
  add_map(builder, "cast", kernel, {x}, y);
}

TensorId cast_to(Builder& builder, TensorId x, DType type) {
  if (builder.tensor(x).type == type) return x;
  const TensorId y = builder.temporary(type, Shape(builder.tensor(x).shape));
  add_cast(builder, x, y);
  return y;
}

bool is_plain_integer(const Tensor& tensor) {
  const TypeSet plain =
      tensor.is_quantized() ? types::kIntegers & ~types::kQuantized : types::kIntegers;
  return (type_bit(tensor.type) & plain) != 0;
}

bool is_on_plain_integers(const Graph& graph, const Node& node) {
  return is_plain_integer(graph.input_of(node, 0)) && is_plain_integer(graph.output_of(node));
}

}  // namespace linnet::cpu
