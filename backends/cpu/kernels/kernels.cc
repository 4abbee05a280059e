// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/kernels.h"

#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_BASE_ISA {

extern const AttentionKernels attention_kernels;
extern const ConvertKernels convert_kernels;
extern const CopyKernels copy_kernels;
extern const ElementwiseKernels elementwise_kernels;
extern const ImageKernels image_kernels;
extern const MapKernels map_kernels;
extern const NormalizeKernels normalize_kernels;
extern const RecurrentKernels recurrent_kernels;
extern const ReduceKernels reduce_kernels;
extern const ScanKernels scan_kernels;
extern const SignalKernels signal_kernels;

}  // namespace linnet::cpu::LINNET_BASE_ISA

namespace linnet::cpu::LINNET_ISA {

extern const BlockGemmKernels block_gemm_kernels;
extern const FloatDepthwiseKernels float_depthwise_kernels;
extern const GemmKernels gemm_kernels;
extern const DynamicRangeKernels dynamic_range_kernels;
extern const WinogradKernels winograd_kernels;
extern const IntegerDepthwiseKernels integer_depthwise_kernels;

extern constinit const Kernels kernels = {
    .lanes = kLanes,
    .dot_depth = kDotDepth,
    .attention = LINNET_BASE_ISA::attention_kernels,
    .block_gemm = block_gemm_kernels,
    .convert = LINNET_BASE_ISA::convert_kernels,
    .copy = LINNET_BASE_ISA::copy_kernels,
    .elementwise = LINNET_BASE_ISA::elementwise_kernels,
    .float_depthwise = float_depthwise_kernels,
    .gemm = gemm_kernels,
    .dynamic_range = dynamic_range_kernels,
    .recurrent = LINNET_BASE_ISA::recurrent_kernels,
    .signal = LINNET_BASE_ISA::signal_kernels,
    .winograd = winograd_kernels,
    .image = LINNET_BASE_ISA::image_kernels,
    .integer_depthwise = integer_depthwise_kernels,
    .map = LINNET_BASE_ISA::map_kernels,
    .normalize = LINNET_BASE_ISA::normalize_kernels,
    .reduce = LINNET_BASE_ISA::reduce_kernels,
    .scan = LINNET_BASE_ISA::scan_kernels,
    .dot_offset = kDotOffset,
};

}  // namespace linnet::cpu::LINNET_ISA
