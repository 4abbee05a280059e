// SPDX-License-Identifier: Apache-2.0

#pragma once

namespace linnet::cpu {

// Each family has a header of plain structs, and a source file that is compiled per instruction
// set.
struct AttentionKernels;
struct BlockGemmKernels;
struct ConvertKernels;
struct CopyKernels;
struct ElementwiseKernels;
struct FloatDepthwiseKernels;
struct GemmKernels;
struct DynamicRangeKernels;
struct RecurrentKernels;
struct SignalKernels;
struct WinogradKernels;
struct ImageKernels;
struct IntegerDepthwiseKernels;
struct MapKernels;
struct NormalizeKernels;
struct ReduceKernels;
struct ScanKernels;

// The kernels of one instruction set.
struct Kernels {
  // 32-bit lanes in a vector.
  int lanes;
  // 8-bit products in one lane's dot product: 4 of bytes, or 2 of values widened to int16.
  int dot_depth;

  const AttentionKernels& attention;
  const BlockGemmKernels& block_gemm;
  const ConvertKernels& convert;
  const CopyKernels& copy;
  const ElementwiseKernels& elementwise;
  const FloatDepthwiseKernels& float_depthwise;
  const GemmKernels& gemm;
  const DynamicRangeKernels& dynamic_range;
  const RecurrentKernels& recurrent;
  const SignalKernels& signal;
  const WinogradKernels& winograd;
  const ImageKernels& image;
  const IntegerDepthwiseKernels& integer_depthwise;
  const MapKernels& map;
  const NormalizeKernels& normalize;
  const ReduceKernels& reduce;
  const ScanKernels& scan;

  // Subtracted from each stored byte before a dot product, which lowers the input's zero point too.
  int dot_offset;
};

}  // namespace linnet::cpu
