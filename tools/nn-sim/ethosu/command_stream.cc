// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/command_stream.h"

#include <algorithm>
#include <charconv>

namespace linnet::sim::u65 {
namespace {

using R = Register;
using W = WideRegister;

struct CodeRange {
  template <typename Name>
  constexpr CodeRange(Name from, Name to)
      : first(Registers::code(from)), last(Registers::code(to)) {}

  uint16_t first, last;
};

constexpr CodeRange kKnownRegisters[] = {
    {R::kIfmPadTop, R::kIfmPrecision},      {R::kIfmUpscale, R::kIfmUpscale},
    {R::kIfmZeroPoint, R::kIfmBufferEnd},   {R::kIfmRegion, R::kIfmRegion},
    {R::kOfmWidthM1, R::kOfmZeroPoint},     {R::kOfmWidth0M1, R::kOfmHeight1M1},
    {R::kOfmRegion, R::kScaleRegion},       {R::kAccumulatorStart, R::kAccumulatorStart},
    {R::kBlockDependency, R::kDmaSize1},    {R::kIfm2Broadcast, R::kIfm2Scalar},
    {R::kIfm2Precision, R::kIfm2Precision}, {R::kIfm2ZeroPoint, R::kIfm2BufferStart},
    {R::kIfm2Region, R::kIfm2Region},       {W::kIfmBase0, W::kIfmStrideC},
    {W::kOfmBase0, W::kOfmStrideC},         {W::kWeightBase, W::kOperandBScale},
    {W::kDmaSource, W::kDmaSkip1},          {W::kIfm2Base0, W::kIfm2StrideC},
    {W::kWeight1Base, W::kScale1Length},
};

bool is_register(uint16_t code) {
  return std::ranges::any_of(kKnownRegisters, [&](const CodeRange& range) {
    return range.first <= code && code <= range.last;
  });
}

// Null for an unknown one.
const char* name_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::kStop:
      return "stop";
    case Opcode::kInterrupt:
      return "interrupt";
    case Opcode::kConvolution:
      return "convolution";
    case Opcode::kDepthwise:
      return "depthwise convolution";
    case Opcode::kPool:
      return "pool";
    case Opcode::kElementwise:
      return "element-wise operation";
    case Opcode::kDmaStart:
      return "DMA";
    case Opcode::kDmaWait:
    case Opcode::kKernelWait:
      return "wait";
    case Opcode::kPmuMask:
      return "counter mask";
  }
  return nullptr;
}

}  // namespace

// clang-format off
const MapRegisters kIfm{
    "IFM", R::kIfmRegion, R::kIfmPrecision, R::kIfmZeroPoint,
    R::kIfmWidth0M1, R::kIfmHeight0M1, R::kIfmHeight1M1,
    W::kIfmBase0, W::kIfmStrideX, W::kIfmStrideY, W::kIfmStrideC, ifm_precision::kElementSize};
const MapRegisters kIfm2{
    "IFM2", R::kIfm2Region, R::kIfm2Precision, R::kIfm2ZeroPoint,
    R::kIfm2Width0M1, R::kIfm2Height0M1, R::kIfm2Height1M1,
    W::kIfm2Base0, W::kIfm2StrideX, W::kIfm2StrideY, W::kIfm2StrideC, ifm_precision::kElementSize};
const MapRegisters kOfm{
    "OFM", R::kOfmRegion, R::kOfmPrecision, R::kOfmZeroPoint,
    R::kOfmWidth0M1, R::kOfmHeight0M1, R::kOfmHeight1M1,
    W::kOfmBase0, W::kOfmStrideX, W::kOfmStrideY, W::kOfmStrideC, ofm_precision::kElementSize};
// clang-format on

std::string hex(uint64_t value) {
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, std::end(digits), value, 16).ptr);
}

std::string to_string(const Command& command) {
  return cat("the ", name_of(command.opcode), " at ", hex(command.offset));
}

Status for_each_command(std::span<const uint32_t> words,
                        const std::function<Status(const Command&, const Registers&)>& visit) {
  Registers registers;
  for (size_t index = 0; index < words.size(); ++index) {
    const auto code = static_cast<uint16_t>(words[index]);
    const Command command{index * 4, Opcode{code}, static_cast<uint16_t>(words[index] >> 16)};
    if (is_register(code)) {
      uint64_t value = command.parameter;
      if (code & kHasPayload) {
        LINNET_CHECK(++index < words.size(), "the last command lacks its payload");
        value = value << 32 | words[index];
      }
      registers.set(code, value);
      continue;
    }
    LINNET_CHECK(name_of(command.opcode) != nullptr, "unknown command ", hex(code), " at ",
                 hex(command.offset));
    if (command.opcode == Opcode::kStop) {
      LINNET_CHECK(index + 1 == words.size(), "commands follow ", command);
      LINNET_CHECK(command.parameter != 0, command, " raises no interrupt");
      return {};
    }
    if (const Status status = visit(command, registers); !status.ok()) {
      return status.within(to_string(command));
    }
  }
  return invalid("the commands do not end with a stop");
}

}  // namespace linnet::sim::u65
