#include "backends/cpu/layers/dynamic_range.h"

#include <cmath>

#include "backends/cpu/kernels/dynamic_range.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/layers/direct_convolution.h"
#include "backends/cpu/layers/wide_sums.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

constexpr int32_t kStoredZero = 128;

// Gives the bytes, and a DynamicEncoding per part.
class QuantizeLayer final : public Layer {
 public:
  QuantizeLayer(Builder& builder, TensorId x, int64_t parts, bool is_asymmetric)
      : kernels_(builder.kernels()), is_asymmetric_(is_asymmetric) {
    const Shape shape = builder.tensor(x).shape;
    name = "quantize";
    inputs = {x};
    outputs = {builder.temporary(DType::kUInt8, shape),
               builder.temporary_bytes(parts * sizeof(DynamicEncoding))};
    rows = parts;
    length_ = shape.elements() / rows;
    ns = static_cast<double>(shape.elements()) / 4;
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t part = range.begin; part < range.end; ++part) {
      const float* x = memory.at<float>(inputs[0], part * length_);
      DynamicEncoding& encoding = *memory.at<DynamicEncoding>(outputs[1], part);
      encoding = find_encoding(kernels_, x, length_, is_asymmetric_);
      quantize_with(kernels_, encoding, x, length_, memory.at<uint8_t>(outputs[0], part * length_));
    }
  }

 private:
  const Kernels& kernels_;
  bool is_asymmetric_;
  int64_t length_;
};

// Returns the bytes and the encodings.
std::pair<TensorId, TensorId> add_quantization(Builder& builder, TensorId x, int64_t parts,
                                               const Filter& filter) {
  auto layer = std::make_unique<QuantizeLayer>(builder, x, parts, filter.has_asymmetric_inputs);
  const std::pair outputs(layer->outputs[0], layer->outputs[1]);
  builder.add(std::move(layer));
  return outputs;
}

class DequantizeLayer final : public Layer {
 public:
  DequantizeLayer(Builder& builder, TensorId x, std::pair<TensorId, TensorId> quantized, TensorId y)
      : kernels_(builder.kernels().dynamic_range), length_(builder.tensor(y).shape.product(1, 4)) {
    name = "dequantize";
    inputs = {quantized.first, quantized.second, x};
    outputs = {y};
    rows = builder.tensor(y).shape[0];
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t part = range.begin; part < range.end; ++part) {
      const DynamicEncoding& encoding = *memory.at<DynamicEncoding>(inputs[1], part);
      kernels_.dequantize(memory.at<uint8_t>(inputs[0], part * length_), length_, encoding.scale,
                          encoding.zero_point + kStoredZero,
                          memory.at<float>(outputs[0], part * length_));
      if (!encoding.has_non_finite) continue;
      for (int64_t i = part * length_; i < (part + 1) * length_; ++i) {
        if (!std::isfinite(*memory.at<float>(inputs[2], i))) *memory.at<float>(outputs[0], i) = NAN;
      }
    }
  }

 private:
  const DynamicRangeKernels& kernels_;
  int64_t length_;
};

class DequantizeWeightsLayer final : public Layer {
 public:
  DequantizeWeightsLayer(const Tensor& encoding, TensorId weights, TensorId floats)
      : encoding_{encoding.type, encoding.shape, encoding.quantization} {
    name = "dequantize weights";
    inputs = {weights};
    outputs = {floats};
    rows = encoding.shape.elements();
    Fingerprint fingerprint;
    add_form(fingerprint.add(recipe_of(name)), encoding_);
    recipe = fingerprint.digest();
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t i = range.begin; i < range.end; ++i) {
      *memory.at<float>(outputs[0], i) =
          static_cast<float>(load_real(encoding_, memory.at<std::byte>(inputs[0]), i));
    }
  }

 private:
  Tensor encoding_;
};

// Makes NaN of the outputs whose window holds a value that could not be quantized. A row is an
// image.
class MarkNonFiniteLayer final : public Layer {
 public:
  MarkNonFiniteLayer(const Builder& builder, TensorId x, TensorId encodings, TensorId y,
                     const ConvolutionShape& shape)
      : kernels_(builder.kernels().reduce), shape_(shape) {
    name = "mark non-finite";
    inputs = {x, encodings, y};
    outputs = {y};
    rows = shape.y[0];
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t pixels = shape_.y.product(1, 3);
    for (int64_t image = range.begin; image < range.end; ++image) {
      if (!memory.at<DynamicEncoding>(inputs[1], image)->has_non_finite) continue;
      for (int64_t pixel = 0; pixel < pixels; ++pixel) mark(memory, image * pixels + pixel);
    }
  }

 private:
  void mark(const Memory& memory, int64_t pixel) const {
    const int64_t per_group = shape_.y[3] / shape_.groups;
    for (int64_t first = 0; first < shape_.y[3]; first += per_group) {
      for_each_run(shape_, pixel, first, [&](int64_t input, int64_t /*weight*/, int64_t count) {
        if (!std::isfinite(kernels_.largest_magnitude(memory.at<float>(inputs[0], input), count)))
          std::fill_n(memory.at<float>(outputs[0], pixel * shape_.y[3] + first), per_group, NAN);
      });
    }
  }

  const ReduceKernels& kernels_;
  ConvolutionShape shape_;
};

// Outputs that are recomputed one at a time get only the simpler steps of an epilogue.
Epilogue epilogue_for(const Filter& filter, const ConvolutionShape& shape) {
  if (filter.may_wrap) return Epilogue::kClamp;
  return filter.is_dynamic_range || shape.is_pointwise() ? Epilogue::kLate : Epilogue::kResidual;
}

}  // namespace

DynamicEncoding find_encoding(const Kernels& kernels, const float* x, int64_t count,
                              bool is_asymmetric) {
  float min = 0;
  float max = 0;
  const bool has_non_finite = kernels.dynamic_range.find_range(x, count, &min, &max);
  DynamicEncoding encoding = encoding_for_range(min, max, is_asymmetric);
  encoding.has_non_finite = has_non_finite;
  return encoding;
}

void quantize_with(const Kernels& kernels, const DynamicEncoding& encoding, const float* x,
                   int64_t count, uint8_t* bytes) {
  kernels.dynamic_range.quantize(x, count, encoding.inverse_scale,
                                 static_cast<float>(encoding.zero_point), bytes);
}

void lower_product(Builder& builder, const Node& node, TensorId x, Filter filter,
                   Activation activation, const ConvolutionShape& shape, const AddProduct& add) {
  const TensorId floats = x;
  if (filter.is_dynamic_range) {
    std::tie(x, filter.input_encodings) = add_quantization(builder, x, shape.x[0], filter);
  }
  const Destination destination =
      fused_destination(builder, node, activation, epilogue_for(filter, shape));
  add_with_wide_sums(builder, x, filter, shape, destination, [&](const Destination& to) {
    add(x, filter, to);
    if (!filter.is_dynamic_range) return;
    builder.add(
        std::make_unique<MarkNonFiniteLayer>(builder, floats, filter.input_encodings, to.y, shape));
  });
}

void convert_to_floats(Builder& builder, const Node& node, TensorId& x, Filter& filter) {
  const Shape shape = builder.tensor(x).shape;
  const auto quantized = add_quantization(builder, x, shape[0], filter);
  const TensorId original = std::exchange(x, builder.temporary(DType::kFloat32, shape));
  builder.add(std::make_unique<DequantizeLayer>(builder, original, quantized, x));

  const Tensor& weights = builder.graph().input_of(node, 1);
  const TensorId floats = builder.temporary(DType::kFloat32, weights.shape);
  builder.add(std::make_unique<DequantizeWeightsLayer>(weights, node.inputs[1], floats));
  filter = {.weights = floats, .encoding = {.type = DType::kFloat32}, .bias = filter.bias};
}

}  // namespace linnet::cpu
