// SPDX-License-Identifier: Apache-2.0

// The registers of the RK3588's NPU. The compiler and the simulator share this file and the
// drivers' ioctls, and nothing else.
//
// A task is a list of register writes that ends by enabling some of a core's blocks:
//   CNA   fetches the input and the weights into the convolution buffer (CBUF)
//   CORE  multiplies and adds
//   DPU   passes each sum through its stages BS, BN, EW and OUT, and writes it
//   RDMA  fetches the DPU's operands, and its input too when CNA and CORE are idle
//
// Values are int8. An *atom* is 16 channels of one pixel, and a *surface* is one atom of every
// pixel, row by row. A name that ends in M1 holds its value minus one.
#pragma once

#include <cstdint>

namespace linnet::rocket {

inline constexpr int kAtomBytes = 16;
inline constexpr int kCbufBanks = 12;
inline constexpr int kBankBytes = 32768;
inline constexpr int kEntryBytes = 64;  // The unit of kDataEntries.
inline constexpr int kLutEntries = 513;
inline constexpr int kCores = 3;

struct Command {
  uint16_t address;
  uint32_t value [[gnu::packed]];
  uint16_t target;
};
static_assert(sizeof(Command) == 8);

// The target of a write to the register at `address`.
constexpr uint16_t target_of(uint16_t address) { return (0x100 << (address >> 12)) | 1; }

// A task ends with a command for each of these, the second of which sets kEnableAddress.
inline constexpr uint16_t kArmTarget = 0x41;
inline constexpr uint16_t kEnableTarget = 0x81;
inline constexpr uint16_t kEnableAddress = 0x0008;
inline constexpr uint32_t kEnableConvolution = 0x1d;  // CNA, CORE, DPU and RDMA.
inline constexpr uint32_t kEnableElementwise = 0x18;  // DPU and RDMA.
inline constexpr uint32_t kEnableDpu = 0x08;

// These link a task to the next. They have no effect where the driver starts each task itself.
inline constexpr uint16_t kNextTaskAddress = 0x0010;
inline constexpr uint16_t kNextTaskLength = 0x0014;
// A task's length in that register. The NPU fetches commands in pairs.
constexpr uint32_t encoded_length(uint32_t commands) { return (commands + 1) / 2 - 1; }
// The two links, and the two commands that enable the blocks.
inline constexpr uint32_t kTrailerCommands = 4;

// Registers keep what any earlier task left in them, so each task sets all those of its blocks.
struct RegisterRange {
  uint16_t first;
  uint16_t last;
};
inline constexpr RegisterRange kPointerRegisters[] = {{0x4004, 0x4004}, {0x5004, 0x5004}};
inline constexpr RegisterRange kConvolutionRegisters[] = {
    {0x100c, 0x1014}, {0x1020, 0x1038}, {0x1040, 0x1044}, {0x104c, 0x1068}, {0x1070, 0x1088},
    {0x1100, 0x1104}, {0x1110, 0x1110}, {0x1140, 0x1184}, {0x3010, 0x301c}, {0x3030, 0x3030}};
inline constexpr RegisterRange kDpuRegisters[] = {
    {0x400c, 0x4014}, {0x4020, 0x4024}, {0x4030, 0x4088}, {0x4090, 0x40ac},
    {0x40c0, 0x40c4}, {0x4100, 0x412c}, {0x500c, 0x5020}, {0x5028, 0x502c},
    {0x5034, 0x5038}, {0x5040, 0x504c}, {0x5064, 0x506c}};

struct Field {
  uint16_t address;
  int low;
  int bits;
  const char* name;

  constexpr uint32_t max() const { return UINT32_MAX >> (32 - bits); }
  constexpr uint32_t mask() const { return max() << low; }
};

inline constexpr uint32_t kDepthwiseMode = 3;  // In the fields that end in CONV_MODE.
inline constexpr uint32_t kAluMaximum = 0;
inline constexpr uint32_t kAluAdd = 2;

namespace cna {
inline constexpr Field kMode{0x100c, 0, 4, "CNA_CONV_MODE"};
// Unset, rows are fetched in groups of four, and must be whole. Set, they are fetched one by one.
inline constexpr Field kSingleLines{0x100c, 29, 1, "GROUP_LINE_OFF"};
inline constexpr Field kPrefetchedRows{0x1010, 4, 10, "FEATURE_GRAINS"};
inline constexpr Field kStrideX{0x1014, 0, 3, "CONV_X_STRIDE"};
inline constexpr Field kStrideY{0x1014, 3, 3, "CONV_Y_STRIDE"};
inline constexpr Field kDilationXM1{0x1014, 16, 5, "ATROUS_X_DILATION"};
inline constexpr Field kDilationYM1{0x1014, 21, 5, "ATROUS_Y_DILATION"};
inline constexpr Field kHeight{0x1020, 0, 11, "DATAIN_HEIGHT"};
inline constexpr Field kWidth{0x1020, 16, 11, "DATAIN_WIDTH"};
inline constexpr Field kChannels{0x1024, 0, 16, "DATAIN_CHANNEL"};  // Whole atoms.
inline constexpr Field kRealChannelsM1{0x1024, 16, 14, "DATAIN_CHANNEL_REAL"};
inline constexpr Field kOutputWidth{0x1028, 0, 11, "CNA_DATAOUT_WIDTH"};
inline constexpr Field kOutputPixels{0x102c, 0, 22, "DATAOUT_ATOMICS"};
inline constexpr Field kWeightBytes{0x1030, 0, 32, "WEIGHT_BYTES"};
inline constexpr Field kKernelBytes{0x1034, 0, 19, "WEIGHT_BYTES_PER_KERNEL"};
inline constexpr Field kKernels{0x1038, 0, 14, "WEIGHT_KERNELS"};  // Even, or 1 if depthwise.
inline constexpr Field kKernelHeight{0x1038, 16, 5, "WEIGHT_HEIGHT"};
inline constexpr Field kKernelWidth{0x1038, 24, 5, "WEIGHT_WIDTH"};
inline constexpr Field kDataBanks{0x1040, 0, 4, "DATA_BANK"};
inline constexpr Field kWeightBanks{0x1040, 4, 4, "WEIGHT_BANK"};
inline constexpr Field kReuseWeights{0x1040, 13, 1, "WEIGHT_REUSE"};  // Those of the last task.
inline constexpr Field kDataEntries{0x1044, 0, 14, "DATA_ENTRIES"};   // Per row.
inline constexpr Field kConverter{0x104c, 0, 4, "CNA_CVT_CON0"};
inline constexpr uint32_t kConverterOff = 0xb;
inline constexpr Field kConverterScales[] = {{0x1050, 16, 16, "CVT_SCALE0"},
                                             {0x1054, 16, 16, "CVT_SCALE1"},
                                             {0x1058, 16, 16, "CVT_SCALE2"},
                                             {0x105c, 16, 16, "CVT_SCALE3"}};
// The padding after the input follows from the output's size.
inline constexpr Field kPadTop{0x1068, 0, 4, "PAD_TOP"};
inline constexpr Field kPadLeft{0x1068, 4, 4, "PAD_LEFT"};
inline constexpr Field kInput{0x1070, 0, 32, "FEATURE_DATA_ADDR"};
inline constexpr Field kDataBurstM1{0x1078, 0, 4, "DATA_BURST_LEN"};
inline constexpr Field kWeightBurstM1{0x1078, 16, 4, "WEIGHT_BURST_LEN"};
// In atoms: from one group of rows to the next, and what must be added to that, with its sign, to
// reach the next surface. With single lines, the second counts from the end of the row.
inline constexpr Field kLineStride{0x107c, 0, 28, "LINE_STRIDE"};
inline constexpr Field kSurfaceStride{0x1080, 0, 28, "SURF_STRIDE"};
inline constexpr Field kDmaHeight{0x1084, 0, 11, "DMA_HEIGHT"};
inline constexpr Field kDmaWidth{0x1084, 16, 14, "DMA_WIDTH"};
inline constexpr Field kDmaChannels{0x1088, 0, 16, "DMA_CHANNEL"};
inline constexpr Field kWeights{0x1110, 0, 32, "DCOMP_ADDR0"};
// The low byte, but for some channels of a depthwise convolution, which take the second.
inline constexpr Field kPadValue{0x1184, 0, 32, "PAD_VALUE"};
}  // namespace cna

namespace core {
inline constexpr Field kQuantized{0x3010, 0, 1, "QD_EN"};
inline constexpr Field kDepthwise{0x3010, 1, 1, "DW_EN"};
inline constexpr Field kWidthM1{0x3014, 0, 16, "CORE_DATAOUT_WIDTH"};
inline constexpr Field kHeightM1{0x3014, 16, 16, "CORE_DATAOUT_HEIGHT"};
inline constexpr Field kChannelsM1{0x3018, 0, 16, "CORE_DATAOUT_CHANNEL"};
inline constexpr Field kSumShift{0x301c, 0, 5, "CLIP_TRUNCATE"};
}  // namespace core

namespace dpu {
inline constexpr Field kPointer{0x4004, 0, 4, "DPU_S_POINTER"};
inline constexpr uint32_t kPingPong = 0xe;  // Alternates between the two sets of registers.
inline constexpr Field kFromMemory{0x400c, 0, 1, "DPU_FLYING_MODE"};
inline constexpr Field kOutputMode{0x400c, 1, 2, "OUTPUT_MODE"};
inline constexpr uint32_t kToMemory = 2;
inline constexpr Field kMode{0x400c, 3, 2, "DPU_CONV_MODE"};
inline constexpr Field kBurstM1{0x400c, 5, 4, "DPU_BURST_LEN"};
inline constexpr Field kOutput{0x4020, 0, 32, "DST_BASE_ADDR"};
inline constexpr Field kSurfaceStride{0x4024, 4, 28, "DST_SURF_STRIDE"};  // In atoms.
inline constexpr Field kWidthM1{0x4030, 0, 13, "DPU_DATA_CUBE_WIDTH"};
inline constexpr Field kHeightM1{0x4034, 0, 13, "DPU_DATA_CUBE_HEIGHT"};
// The atoms to skip after each row.
inline constexpr Field kRowGaps[] = {{0x4038, 0, 13, "NOTCH_ADDR_0"},
                                     {0x4038, 16, 13, "NOTCH_ADDR_1"}};
inline constexpr Field kChannelsM1{0x403c, 0, 13, "DPU_DATA_CUBE_CHANNEL"};  // Whole groups.
inline constexpr Field kRealChannelsM1{0x403c, 16, 13, "ORIG_CHANNEL"};
// A convolution adds an offset to each weight.
inline constexpr Field kOffsetFromMemory{0x4050, 0, 1, "OW_SRC"};
inline constexpr Field kOffsetOff{0x4050, 1, 1, "OD_BYPASS"};
inline constexpr Field kWeightOffset{0x4054, 0, 16, "OW_OP"};
// The surfaces that the DPU writes together: 2 after a convolution, 4 if depthwise, otherwise 1.
inline constexpr Field kGroupSurfacesM1[] = {
    {0x4050, 2, 3, "SIZE_E_0"}, {0x4050, 5, 3, "SIZE_E_1"}, {0x4050, 8, 3, "SIZE_E_2"}};
inline constexpr Field kGroupStride{0x40c0, 4, 28, "SURF_ADD"};  // In atoms.
inline constexpr Field kDmaChannelsM1{0x4058, 0, 13, "CHANNEL_WDMA"};
inline constexpr Field kDmaWidthM1{0x405c, 0, 13, "WIDTH_WDMA"};
inline constexpr Field kDmaHeightM1{0x405c, 16, 13, "HEIGHT_WDMA"};

// OUT: (x * scale >> shift) + offset, rounded to nearest and saturated.
inline constexpr Field kOutOffset{0x4080, 0, 32, "OUT_CVT_OFFSET"};
inline constexpr Field kOutScale{0x4084, 0, 16, "OUT_CVT_SCALE"};
inline constexpr Field kOutShift{0x4088, 0, 6, "OUT_CVT_SHIFT"};
}  // namespace dpu

// The last step of each stage: a clamp from zero up, perhaps with a ceiling.
struct ClampFields {
  Field off;
  Field has_ceiling;
  Field ceiling;
};

// BS: (x + addend) * factor >> shift.
namespace bs {
inline constexpr Field kOff{0x4040, 0, 1, "BS_BYPASS"};
inline constexpr Field kAddOff{0x4040, 1, 1, "BS_ALU_BYPASS"};
inline constexpr Field kMultiplyOff{0x4040, 4, 1, "BS_MUL_BYPASS"};
inline constexpr Field kAddendFromMemory{0x4040, 8, 1, "BS_ALU_SRC"};
inline constexpr Field kAlu{0x4040, 16, 4, "BS_ALU_ALGO"};
inline constexpr Field kAddend{0x4044, 0, 32, "BS_ALU_OPERAND"};
inline constexpr Field kFactorFromMemory{0x4048, 0, 1, "BS_MUL_SRC"};
inline constexpr Field kShift{0x4048, 8, 6, "BS_MUL_SHIFT_VALUE"};
inline constexpr Field kNegativeShift{0x4010, 4, 6, "BS_MUL_SHIFT_VALUE_NEG"};  // Below zero.
inline constexpr Field kFactor{0x4048, 16, 16, "BS_MUL_OPERAND"};
inline constexpr ClampFields kClamp{{0x4040, 6, 1, "BS_RELU_BYPASS"},
                                    {0x4040, 7, 1, "BS_RELUX_EN"},
                                    {0x404c, 0, 32, "BS_RELUX_CMP_VALUE"}};
}  // namespace bs

// BN: (x * factor + addend) >> shift.
namespace bn {
inline constexpr Field kOff{0x4060, 0, 1, "BN_BYPASS"};
inline constexpr Field kAddOff{0x4060, 1, 1, "BN_ALU_BYPASS"};
inline constexpr Field kMultiplyOff{0x4060, 4, 1, "BN_MUL_BYPASS"};
inline constexpr Field kAlu{0x4060, 16, 4, "BN_ALU_ALGO"};
inline constexpr Field kAddend{0x4064, 0, 32, "BN_ALU_OPERAND"};
inline constexpr Field kShift{0x4068, 8, 6, "BN_MUL_SHIFT_VALUE"};
inline constexpr Field kNegativeShift{0x4010, 10, 6, "BN_MUL_SHIFT_VALUE_NEG"};
inline constexpr Field kFactor{0x4068, 16, 16, "BN_MUL_OPERAND"};
inline constexpr ClampFields kClamp{{0x4060, 6, 1, "BN_RELU_BYPASS"},
                                    {0x4060, 7, 1, "BN_RELUX_EN"},
                                    {0x406c, 0, 32, "BN_RELUX_CMP_VALUE"}};
}  // namespace bn

// EW: combines x with (operand + offset) * scale >> shift, where the operand is a second tensor.
// Or else it looks x up in the LUT.
namespace ew {
inline constexpr Field kOff{0x4070, 0, 1, "EW_BYPASS"};
inline constexpr Field kAluOff{0x4070, 1, 1, "EW_OP_BYPASS"};
inline constexpr Field kMultiplies{0x4070, 2, 1, "EW_OP_TYPE"};  // In place of kAlu.
inline constexpr Field kOperandFromMemory{0x4070, 6, 1, "EW_OP_SRC"};
inline constexpr Field kTableOff{0x4070, 7, 1, "EW_LUT_BYPASS"};
inline constexpr Field kConverterOff{0x4070, 8, 1, "EW_OP_CVT_BYPASS"};
inline constexpr Field kAlu{0x4070, 16, 4, "EW_ALU_ALGO"};
inline constexpr Field kOperandBytes{0x4070, 22, 2, "EDATA_SIZE"};
inline constexpr Field kOperandPerPixel{0x4070, 28, 2, "EW_DATA_MODE"};
inline constexpr Field kOffsetFirst{0x4070, 31, 1, "EW_CVT_TYPE"};
inline constexpr Field kOffset{0x4074, 0, 32, "EW_CVT_OFFSET_VALUE"};
inline constexpr Field kScale{0x4078, 0, 16, "EW_OP_CVT_SCALE"};
inline constexpr Field kShift{0x4078, 16, 6, "EW_OP_CVT_SHIFT"};
inline constexpr ClampFields kClamp{{0x4070, 9, 1, "EW_RELU_BYPASS"},
                                    {0x4070, 10, 1, "EW_RELUX_EN"},
                                    {0x407c, 0, 32, "EW_RELUX_CMP_VALUE"}};
}  // namespace ew

// Two tables of kLutEntries int16 values, LE below zero and LO from there up, which interpolate.
namespace lut {
// After a write to this register, each write of kEntry fills the next entry.
inline constexpr Field kFirstEntry{0x4100, 0, 10, "LUT_ADDR"};
inline constexpr Field kTable{0x4100, 16, 1, "LUT_TABLE_ID"};
inline constexpr Field kWrites{0x4100, 17, 1, "LUT_ACCESS_TYPE"};
inline constexpr Field kEntry{0x4104, 0, 16, "LUT_ACCESS_DATA"};
inline constexpr Field kChoice{0x4108, 0, 8, "LUT_CFG"};
inline constexpr uint32_t kChoiceBySign = 0x68;

struct TableFields {
  Field spacing;  // Entries are 2 to this power apart.
  Field start;
  Field end;
  // What continues the table on the side away from zero.
  Field slope;
  Field slope_shift;
};
inline constexpr TableFields kTables[] = {{{0x410c, 8, 8, "LUT_LE_INDEX_SELECT"},
                                           {0x4110, 0, 32, "LUT_LE_START"},
                                           {0x4114, 0, 32, "LUT_LE_END"},
                                           {0x4120, 0, 16, "LUT_LE_SLOPE_UFLOW_SCALE"},
                                           {0x4124, 0, 5, "LUT_LE_SLOPE_UFLOW_SHIFT"}},
                                          {{0x410c, 16, 8, "LUT_LO_INDEX_SELECT"},
                                           {0x4118, 0, 32, "LUT_LO_START"},
                                           {0x411c, 0, 32, "LUT_LO_END"},
                                           {0x4128, 16, 16, "LUT_LO_SLOPE_OFLOW_SCALE"},
                                           {0x412c, 5, 5, "LUT_LO_SLOPE_OFLOW_SHIFT"}}};
}  // namespace lut

namespace rdma {
inline constexpr Field kPointer{0x5004, 0, 4, "RDMA_S_POINTER"};
inline constexpr Field kWidthM1{0x500c, 0, 13, "RDMA_DATA_CUBE_WIDTH"};
inline constexpr Field kHeightM1{0x5010, 0, 13, "RDMA_DATA_CUBE_HEIGHT"};
inline constexpr Field kChannelsM1{0x5014, 0, 13, "RDMA_DATA_CUBE_CHANNEL"};
inline constexpr Field kInput{0x5018, 0, 32, "RDMA_SRC_BASE_ADDR"};
// What BS gets from memory for each channel: an int32 addend, or for each eight channels their
// int32 addends, then their int16 weight offsets, then their int16 factors.
inline constexpr Field kChannelData{0x501c, 1, 4, "BRDMA_DATA_USE"};
inline constexpr uint32_t kAddends = 1;
inline constexpr uint32_t kAddendsOffsetsFactors = 7;
inline constexpr Field kChannelTable{0x5020, 0, 32, "RDMA_BS_BASE_ADDR"};
inline constexpr Field kOperandOff{0x5034, 0, 1, "ERDMA_DISABLE"};
inline constexpr Field kOperandBytes{0x5034, 2, 2, "ERDMA_DATA_SIZE"};
inline constexpr Field kOperandPerPixel{0x5034, 30, 2, "ERDMA_DATA_MODE"};
inline constexpr Field kOperand{0x5038, 0, 32, "RDMA_EW_BASE_ADDR"};
inline constexpr Field kOperandSurfaceStride{0x5040, 4, 28, "RDMA_EW_SURF_STRIDE"};  // In atoms.
inline constexpr Field kFromMemory{0x5044, 0, 1, "RDMA_FLYING_MODE"};
inline constexpr Field kMode{0x5044, 1, 2, "RDMA_CONV_MODE"};
inline constexpr Field kInputOff{0x5044, 4, 1, "MRDMA_DISABLE"};
// Beside a convolution, the operand's even surfaces come from kInput and its odd ones from
// kOperand.
inline constexpr Field kSharedPorts{0x5044, 8, 3, "COMB_USE"};
inline constexpr uint32_t kBothFetchOperand = 5;
// For kInput and for kOperand: the atoms to skip after each row, and after each surface.
inline constexpr Field kRowGaps[] = {{0x5048, 19, 13, "LINE_NOTCH_ADDR"},
                                     {0x5010, 16, 13, "EW_LINE_NOTCH_ADDR"}};
inline constexpr Field kSurfaceGaps[] = {{0x504c, 4, 28, "SURF_NOTCH_ADDR"},
                                         {0x506c, 4, 28, "EW_SURF_NOTCH"}};
inline constexpr Field kBurstM1{0x5044, 11, 4, "RDMA_BURST_LEN"};
inline constexpr Field kPriorities{0x5068, 0, 32, "RDMA_WEIGHT"};
inline constexpr uint32_t kEqualPriorities = 0x01010101;
}  // namespace rdma

}  // namespace linnet::rocket
