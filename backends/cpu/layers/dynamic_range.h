// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>

#include "backends/cpu/layers/convolution.h"
#include "backends/cpu/layers/gemm.h"
#include "runtime/arithmetic/dynamic_range.h"

// Float layers with int8 weights, as runtime/arithmetic/dynamic_range.h defines them.

namespace linnet::cpu {

// Quantizes float rows for a dynamic-range Gemm, into a layer's scratch. With float weights it
// passes the rows through.
class RowQuantizer {
 public:
  RowQuantizer() = default;
  // For up to so many rows at a time. Adds to the layer's scratch.
  RowQuantizer(const Kernels& kernels, const Filter& filter, const Gemm& gemm, int64_t depth,
               int64_t most_rows, Layer& layer);

  // `stride` is the distance between the rows of x, in elements.
  GemmRows prepare(const Memory& memory, const float* x, int64_t count, int64_t stride) const {
    return kernels_ != nullptr ? quantize(memory, x, count, stride)
                               : dense_rows(x, count, 4 * stride);
  }
  // Where the results for those rows go.
  Gemm::Place place(const Memory& memory, int64_t pixel, int64_t channels,
                    void* elsewhere = nullptr) const {
    return {pixel, channels, 0, elsewhere, encodings_in(memory), 1};
  }

 private:
  GemmRows quantize(const Memory& memory, const float* x, int64_t count, int64_t stride) const;
  DynamicEncoding* encodings_in(const Memory& memory) const {
    return reinterpret_cast<DynamicEncoding*>(memory.scratch() + encodings_offset_);
  }

  const Kernels* kernels_ = nullptr;  // Null for float weights.
  bool is_asymmetric_ = true;
  int block_weight_bits_ = 0;  // 0 unless the weights have block scales.
  int64_t depth_ = 0;
  int64_t row_bytes_ = 0;
  size_t bytes_offset_ = 0;
  size_t encodings_offset_ = 0;
  size_t rows_offset_ = 0;
};

// Quantizes each of the images in x. Returns their bytes, and their encodings.
struct QuantizedImages {
  TensorId floats;
  TensorId bytes;
  TensorId encodings;
};
QuantizedImages quantize_images(Builder& builder, TensorId x, int64_t images, bool is_asymmetric);

using AddGemm = std::function<void(TensorId x, const Filter& filter, const FusedOutput& fused)>;

// Calls `add` for a dynamic-range GEMM, and adds the layers that correct its outputs where an input
// is not finite or a sum exceeds 32 bits.
void add_dynamic_range_gemm(Builder& builder, const QuantizedImages& x, Filter filter,
                            const ConvolutionShape& shape, const FusedOutput& fused,
                            const AddGemm& add);

// Fuses the epilogue of a convolution or GEMM, and calls `add` to add its layer. For dynamic range,
// each image of x is quantized first.
void lower_gemm(Builder& builder, const Node& node, TensorId x, const Filter& filter,
                Activation activation, const ConvolutionShape& shape, const AddGemm& add);

}  // namespace linnet::cpu
