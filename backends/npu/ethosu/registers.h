// SPDX-License-Identifier: Apache-2.0

// The command stream of the Arm Ethos-U65: its commands, registers and their fields. The simulator
// shares this file, uapi.h and the cost model with the compiler, but no arithmetic.
//
// A command is a little-endian 32-bit word: the code in the low half, a parameter in the high half.
// A code with kHasPayload is followed by one more word. Most commands set a register, which keeps
// its value for all later operations of the job.
//
// IFM and OFM are the input and output feature maps (tensors); IFM2 is the second input of an
// element-wise operation. SHRAM is the NPU's own buffer for blocks, accumulators and tables.
#pragma once

#include <cstdint>

namespace linnet::ethosu {

inline constexpr uint16_t kHasPayload = 0x4000;

// Commands that do something.
enum class Opcode : uint16_t {
  kStop = 0x00,  // The last word of every job. Parameter: 0xffff.
  kInterrupt = 0x01,
  kConvolution = 0x02,
  kDepthwise = 0x03,
  kPool = 0x05,         // Parameter: PoolMode.
  kElementwise = 0x06,  // Parameter: ElementwiseMode.
  kDmaStart = 0x10,
  kDmaWait = 0x11,     // Parameter: how many of the latest transfers may still be running.
  kKernelWait = 0x12,  // Parameter: how many of the latest operations may still be running.
  kPmuMask = 0x13,
};

// Registers of 16 bits, set by the parameter. A name that ends in M1 holds its value minus one.
enum class Register : uint16_t {
  kIfmPadTop = 0x100,
  kIfmPadLeft = 0x101,
  kIfmPadRight = 0x102,
  kIfmPadBottom = 0x103,
  kIfmDepthM1 = 0x104,
  kIfmPrecision = 0x105,  // ifm_precision
  kIfmUpscale = 0x107,    // Upscale
  kIfmZeroPoint = 0x109,
  // A feature map is up to four tiles. Tiles 0 and 2 are the left Width0 columns, split after
  // Height0 rows; tiles 1 and 3 are the other columns, split after Height1 rows.
  kIfmWidth0M1 = 0x10a,
  kIfmHeight0M1 = 0x10b,
  kIfmHeight1M1 = 0x10c,
  kIfmBufferEnd = 0x10d,  // The SHRAM bank after the input buffers, IFM2's included.
  kIfmRegion = 0x10f,
  kOfmWidthM1 = 0x111,
  kOfmHeightM1 = 0x112,
  kOfmDepthM1 = 0x113,
  kOfmPrecision = 0x114,  // ofm_precision
  kOfmBlockWidthM1 = 0x115,
  kOfmBlockHeightM1 = 0x116,
  kOfmBlockDepthM1 = 0x117,
  kOfmZeroPoint = 0x118,
  kOfmWidth0M1 = 0x11a,
  kOfmHeight0M1 = 0x11b,
  kOfmHeight1M1 = 0x11c,
  kOfmRegion = 0x11f,
  kKernelWidthM1 = 0x120,  // After dilation.
  kKernelHeightM1 = 0x121,
  kKernelStride = 0x122,       // kernel_stride
  kCoresM1 = 0x123,            // The U65-256 has one core.
  kAccumulatorFormat = 0x124,  // AccumulatorFormat
  kActivation = 0x125,         // activation
  kActivationMin = 0x126,      // Clamps the output, its zero point included, before any table.
  kActivationMax = 0x127,
  kWeightRegion = 0x128,
  kScaleRegion = 0x129,
  kAccumulatorStart = 0x12d,  // The first SHRAM bank of the accumulators.
  // How many blocks of an operation may start before the operation ahead of it has finished.
  kBlockDependency = 0x12f,
  kDmaSourceRegion = 0x130,  // dma_region
  kDmaDestinationRegion = 0x131,
  kDmaSize0 = 0x132,
  kDmaSize1 = 0x133,
  kIfm2Broadcast = 0x180,  // ifm2_broadcast
  kIfm2Scalar = 0x181,
  kIfm2Precision = 0x185,  // ifm_precision, without kOperandScaling
  kIfm2ZeroPoint = 0x189,
  kIfm2Width0M1 = 0x18a,
  kIfm2Height0M1 = 0x18b,
  kIfm2Height1M1 = 0x18c,
  kIfm2BufferStart = 0x18d,  // The first SHRAM bank of IFM2's buffer.
  kIfm2Region = 0x18f,
};

// Registers set by a payload. Addresses, strides and lengths are in bytes, with bits 32 to 39 in
// the parameter; an address is an offset into a region. A scale has its shift in the parameter.
enum class WideRegister : uint16_t {
  kIfmBase0 = 0x4000,
  kIfmBase1 = 0x4001,
  kIfmBase2 = 0x4002,
  kIfmBase3 = 0x4003,
  kIfmStrideX = 0x4004,
  kIfmStrideY = 0x4005,
  kIfmStrideC = 0x4006,  // From one brick of 16 channels to the next.
  kOfmBase0 = 0x4010,
  kOfmBase1 = 0x4011,
  kOfmBase2 = 0x4012,
  kOfmBase3 = 0x4013,
  kOfmStrideX = 0x4014,
  kOfmStrideY = 0x4015,
  kOfmStrideC = 0x4016,
  kWeightBase = 0x4020,
  kWeightLength = 0x4021,
  kScaleBase = 0x4022,  // One record of kScaleRecordBytes for each output channel.
  kScaleLength = 0x4023,
  kOfmScale = 0x4024,
  kOperandAScale = 0x4025,
  kOperandBScale = 0x4026,
  kDmaSource = 0x4030,
  kDmaDestination = 0x4031,
  kDmaLength = 0x4032,
  kDmaSkip0 = 0x4033,
  kDmaSkip1 = 0x4034,
  kIfm2Base0 = 0x4080,
  kIfm2Base1 = 0x4081,
  kIfm2Base2 = 0x4082,
  kIfm2Base3 = 0x4083,
  kIfm2StrideX = 0x4084,
  kIfm2StrideY = 0x4085,
  kIfm2StrideC = 0x4086,
  // For the second core of a U65-512.
  kWeight1Base = 0x4090,
  kWeight1Length = 0x4091,
  kScale1Base = 0x4092,
  kScale1Length = 0x4093,
};

enum class PoolMode : uint16_t { kMax, kAverage, kSumChannels };

enum class ElementwiseMode : uint16_t {
  kMultiply,
  kAdd,
  kSubtract,
  kMinimum,
  kMaximum,
  kLeakyRelu,
  kAbsolute,
  kCountLeadingZeros,
  kShiftRight,
  kShiftLeft,
};

// Bricks (NHCWB16) hold 16 channels of a whole row together.
enum class Layout : uint16_t { kNhwc, kBricks };
enum class ElementSize : uint16_t { k8Bits, k16Bits, k32Bits };
// Both double the input's height and width: by repeating each element, or by putting in zeros.
enum class Upscale : uint16_t { kNone, kNearest, kZeros };
enum class AccumulatorFormat : uint16_t { kInt32, kInt40, kFloat16 };

enum class Rounding : uint16_t {
  kDouble,    // Twice, as TFLite's reference kernels do.
  kTruncate,  // Towards zero.
  kNatural,   // Halves go up.
};

// How add and subtract scale their operands.
enum class OperandScaling : uint16_t {
  kBoth16Bits,  // Each is multiplied by the low 16 bits of its own scale register.
  kOperandA,    // This one takes kOperandAScale with its shift; the other is only shifted left.
  kOperandB,
};

enum class ActivationFunction : uint16_t {
  kNone = 0,
  kTanh = 3,
  kSigmoid = 4,
  kTable0 = 16,  // Up to kTable0 + kTableCount - 1.
};

enum class ClipRange : uint16_t { kOfm = 0, kUint8 = 2, kInt8 = 3, kInt16 = 5 };

// A run of bits in a register.
struct Field {
  unsigned shift;
  unsigned width;

  constexpr uint32_t mask() const { return ((1U << width) - 1) << shift; }
  constexpr uint32_t get(uint32_t word) const { return (word & mask()) >> shift; }
  // Takes a number, a bool or an enumerator. Combine the results with |.
  template <typename T>
  constexpr uint16_t put(T value) const {
    return static_cast<uint16_t>((static_cast<uint32_t>(value) << shift) & mask());
  }
};

namespace ifm_precision {
inline constexpr Field kSigned{0, 1};
inline constexpr Field kElementSize{2, 2};
inline constexpr Field kLayout{6, 2};
inline constexpr Field kOperandScaling{8, 2};
inline constexpr Field kOperandRounding{14, 2};
}  // namespace ifm_precision

namespace ofm_precision {
inline constexpr Field kSigned{0, 1};
inline constexpr Field kElementSize{1, 2};
inline constexpr Field kLayout{6, 2};
inline constexpr Field kGlobalScale{8, 1};  // kOfmScale instead of the channels' records.
inline constexpr Field kRounding{14, 2};
}  // namespace ofm_precision

// Each stride, minus one, is split into its lowest bit and the bits above it.
namespace kernel_stride {
inline constexpr Field kXLow{0, 1};
inline constexpr Field kYLow{1, 1};
inline constexpr Field kPartKernelFirst{2, 1};  // The order of a convolution's weights.
inline constexpr Field kDilationXM1{3, 1};
inline constexpr Field kDilationYM1{4, 1};
inline constexpr Field kXHigh{6, 3};
inline constexpr Field kYHigh{9, 3};
}  // namespace kernel_stride

namespace activation {
inline constexpr Field kFunction{0, 12};
inline constexpr Field kClipRange{12, 4};
}  // namespace activation

namespace ifm2_broadcast {
inline constexpr Field kHeight{0, 1};
inline constexpr Field kWidth{1, 1};
inline constexpr Field kDepth{2, 1};
inline constexpr Field kSwapOperands{6, 1};  // IFM2 is operand A.
inline constexpr Field kScalar{7, 1};        // IFM2 is kIfm2Scalar.
}  // namespace ifm2_broadcast

namespace dma_region {
inline constexpr Field kRegion{0, 8};  // With kShram, a mask of the cores to write to.
inline constexpr Field kShram{8, 1};
inline constexpr Field kDimensionsM1{9, 2};
}  // namespace dma_region

// A channel's record is a signed 40-bit bias, a 32-bit scale and a byte with a 6-bit shift.
inline constexpr int kScaleRecordBytes = 10;
inline constexpr int kBrickChannels = 16;

// The U65-256.
inline constexpr int kShramBanks = 48;
inline constexpr int kShramBankBytes = 1024;
inline constexpr int kShramOutputBanks = 2;  // The first ones; input buffers follow.
inline constexpr int kShramTableBanks = 2;   // The last ones.
inline constexpr int kTableCount = 8;
inline constexpr int kTableBytes = 256;
inline constexpr int kMaxBlockDependency = 3;

}  // namespace linnet::ethosu
