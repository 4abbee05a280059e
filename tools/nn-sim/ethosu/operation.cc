// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/operation.h"

namespace linnet::sim::u65 {
namespace {

using R = Register;
using W = WideRegister;

constexpr int kStreamAlignment = 16;
constexpr int kMaxStride = 3;
constexpr int kMaxShift = 63;
// Bounds the memory that a stream of nonsense can take.
constexpr int64_t kMaxElements = int64_t{1} << 28;

// Reads and validates registers. It records the first error and carries on, so that callers check
// status() only once.
class Reader {
 public:
  explicit Reader(const Registers& registers) : registers_(registers) {}

  const Status& status() const { return status_; }

  template <typename... Pieces>
  void require(bool condition, const Pieces&... pieces) {
    if (!condition && status_.ok()) status_ = invalid(pieces...);
  }

  int get(R name) { return static_cast<int>(raw(name)); }
  int count(R name_m1) { return get(name_m1) + 1; }
  int bounded(R name, int highest, const char* what) { return at_most(get(name), highest, what); }

  // Reads a register, and refuses any set bit outside `fields`.
  uint32_t bits(R name, std::initializer_list<Field> fields) {
    uint32_t unknown = get(name);
    for (const Field& field : fields) unknown &= ~field.mask();
    require(unknown == 0, "register ", hex(Registers::code(name)), " has unknown bits ",
            hex(unknown));
    return get(name);
  }

  template <typename T>
  T at_most(int64_t value, T highest, const char* what) {
    const bool known = value <= static_cast<int64_t>(highest);
    require(known, what, " ", value, " is out of range");
    return known ? static_cast<T>(value) : T{};
  }

  int64_t address(W name) {
    require(raw(name) <= kAddressMask, "register ", hex(Registers::code(name)), " exceeds 40 bits");
    return static_cast<int64_t>(raw(name) & kAddressMask);
  }
  int64_t stride(W name) { return address(name) << 24 >> 24; }

  Scale scale(W name) {
    const uint64_t value = raw(name);
    return {static_cast<uint32_t>(value),
            at_most(static_cast<int64_t>(value >> 32), kMaxShift, "shift")};
  }

  int region(R name) { return bounded(name, kRegionCount - 1, "region"); }
  bool has_second_core() const { return registers_.find(R::kCoresM1).value_or(0) != 0; }

 private:
  template <typename Name>
  uint64_t raw(Name name) {
    const auto value = registers_.find(name);
    if (!value) require(false, "register ", hex(Registers::code(name)), " has not been set");
    return value.value_or(0);
  }

  const Registers& registers_;
  Status status_;
};

uint32_t read_precision(Reader& in, const MapRegisters& names) {
  if (&names == &kOfm) {
    using namespace ofm_precision;
    return in.bits(names.precision, {kSigned, kElementSize, kLayout, kGlobalScale, kRounding});
  }
  using namespace ifm_precision;
  return in.bits(names.precision,
                 {kSigned, kElementSize, kLayout, kOperandScaling, kOperandRounding});
}

ElementType read_type(Reader& in, const MapRegisters& names) {
  const uint32_t precision = read_precision(in, names);
  const int size = in.at_most(names.element_size.get(precision), 2, "element size");
  const ElementType type{1 << size, ifm_precision::kSigned.get(precision) != 0};
  in.require(type.bytes < 4 || type.is_signed, "the ", names.name, " is unsigned and of 32 bits");
  return type;
}

// Zero points, limits and scalars have 16 bits, whatever the tensor's type.
int32_t read_value(Reader& in, R name, ElementType type) {
  return ElementType{2, type.is_signed || type.bytes == 1}.from_bits(in.get(name));
}

int32_t read_input_zero_point(Reader& in, const MapRegisters& names, ElementType type) {
  const int32_t zero_point = read_value(in, names.zero_point, type);
  in.require(type.bytes == 4 ? zero_point == 0
                             : type.lowest() <= zero_point && zero_point <= type.highest(),
             "the ", names.name, "'s zero point ", zero_point, " does not suit its type");
  return zero_point;
}

void read_tiles(Reader& in, const MapRegisters& names, FeatureMap& map) {
  map.left_width = std::min(in.count(names.left_width_m1), map.extent.width);
  for (int side = 0; side < (map.left_width < map.extent.width ? 2 : 1); ++side) {
    const int height = in.count(side == 0 ? names.left_height_m1 : names.right_height_m1);
    map.top_heights[side] = std::min(height, map.extent.height);
    map.bases[side] = in.address(names.base(side));
    if (height < map.extent.height) map.bases[side + 2] = in.address(names.base(side + 2));
  }
}

FeatureMap read_map(Reader& in, const MapRegisters& names, Extent extent) {
  FeatureMap map;
  in.require(extent.elements() <= kMaxElements, "the ", names.name, " is too large to simulate");
  map.extent = extent;
  map.type = read_type(in, names);
  map.zero_point = &names == &kOfm ? read_value(in, names.zero_point, map.type)
                                   : read_input_zero_point(in, names, map.type);
  map.region = in.region(names.region);
  map.layout =
      in.at_most(ifm_precision::kLayout.get(in.get(names.precision)), Layout::kBricks, "layout");
  read_tiles(in, names, map);

  const bool bricks = map.layout == Layout::kBricks;
  const int64_t brick_bytes = int64_t{kBrickChannels} * map.type.bytes;
  map.row_stride = in.stride(names.row_stride);
  map.column_stride = bricks ? brick_bytes : in.stride(names.column_stride);
  map.brick_stride = bricks ? in.stride(names.brick_stride) : brick_bytes;

  int64_t all_bits = map.row_stride | map.column_stride | map.brick_stride;
  for (const int64_t base : map.bases) all_bits |= base;
  const int alignment = bricks ? kStreamAlignment : map.type.bytes;
  in.require(all_bits % alignment == 0, "the ", names.name,
             "'s addresses and strides must be multiples of ", alignment);
  return map;
}

ByteRange read_stream(Reader& in, const char* name, R region, W base, W length) {
  const ByteRange range{in.region(region),
                        {in.address(base), in.address(base) + in.address(length)}};
  in.require((range.bytes.begin | range.bytes.end) % kStreamAlignment == 0, "the ", name,
             "' address and length must be multiples of ", kStreamAlignment);
  return range;
}

// Reads the clamp's range, and the LUT's place in the SHRAM if there is one.
Activation read_activation(Reader& in, ElementType output) {
  const uint32_t bits = in.get(R::kActivation);
  Activation result{output};
  switch (ClipRange(activation::kClipRange.get(bits))) {
    case ClipRange::kOfm:
      break;
    case ClipRange::kUint8:
      result.range = {1, false};
      break;
    case ClipRange::kInt8:
      result.range = {1, true};
      break;
    case ClipRange::kInt16:
      result.range = {2, true};
      break;
    default:
      in.require(false, "unknown clip range in activation ", hex(bits));
  }
  result.lowest = static_cast<int32_t>(result.range.lowest());
  result.highest = static_cast<int32_t>(result.range.highest());
  if (result.range.bytes < 4) {
    result.lowest = std::max(result.lowest, read_value(in, R::kActivationMin, result.range));
    result.highest = std::min(result.highest, read_value(in, R::kActivationMax, result.range));
    in.require(result.lowest <= result.highest, "the activation's range is empty");
  }

  const int64_t function = activation::kFunction.get(bits);
  if (function == static_cast<int>(ActivationFunction::kNone)) return result;
  const int64_t slot = function - static_cast<int>(ActivationFunction::kTable0);
  in.require(slot >= 0 && slot < kTableCount, "activation ", function, " is not simulated");
  in.require(result.range.bytes == 1 || (result.range.bytes == 2 && output.bytes == 2),
             "a table takes 8 bits, or 16 bits to 16");
  // A 16-bit table has a base and a slope for each of 512 segments.
  const int size = result.range.bytes == 1 ? kTableBytes * output.bytes : kTableCount * kTableBytes;
  const int64_t start = kTablesAddress + slot * kTableBytes;
  in.require(slot * kTableBytes % size == 0, "a table of ", size, " bytes cannot be in slot ",
             slot);
  result.table = {kShramRegion, {start, start + size}};
  return result;
}

void read_windows(Reader& in, BlockOperation& operation) {
  using namespace kernel_stride;
  const uint32_t bits = in.bits(R::kKernelStride, {kXLow, kYLow, kPartKernelFirst, kDilationXM1,
                                                   kDilationYM1, kXHigh, kYHigh});
  const auto window = [&](R span, Field low, Field high, Field dilation, R before, R after) {
    const Window result{in.count(span),
                        in.at_most(1 + low.get(bits) + 2 * high.get(bits), kMaxStride, "stride"),
                        static_cast<int>(1 + dilation.get(bits)),
                        in.bounded(before, 127, "padding"), in.bounded(after, 128, "padding")};
    in.require((result.span - 1) % result.dilation == 0, "a dilated kernel cannot span ",
               result.span);
    return result;
  };
  operation.rows =
      window(R::kKernelHeightM1, kYLow, kYHigh, kDilationYM1, R::kIfmPadTop, R::kIfmPadBottom);
  operation.columns =
      window(R::kKernelWidthM1, kXLow, kXHigh, kDilationXM1, R::kIfmPadLeft, R::kIfmPadRight);
  operation.part_kernel_first =
      operation.opcode == Opcode::kConvolution && kPartKernelFirst.get(bits) != 0;
}

void read_windowed_input(Reader& in, BlockOperation& operation) {
  read_windows(in, operation);
  const Extent& output = operation.ofm.extent;
  const int height = operation.rows.input_size(output.height);
  const int width = operation.columns.input_size(output.width);
  in.require(height > 0 && width > 0, "the padding leaves no input");
  const int factor = operation.upscale_factor();
  const Extent input{static_cast<int>(divide_up(height, factor)),
                     static_cast<int>(divide_up(width, factor)), in.count(R::kIfmDepthM1)};
  operation.ifm = read_map(in, kIfm, input);
  in.require(operation.sums_channels() || input.depth == output.depth,
             "the IFM and the OFM differ in depth");
  const int accumulator = in.bounded(R::kAccumulatorFormat, 1, "accumulator format");
  operation.accumulator_bits =
      AccumulatorFormat(accumulator) == AccumulatorFormat::kInt40 ? 40 : 32;
}

void read_convolution(Reader& in, BlockOperation& operation) {
  read_windowed_input(in, operation);
  in.require(operation.ifm.type.bytes < 4, "its input cannot have 32 bits");
  in.require(!operation.global_scale, "a global scale is not simulated for it");
  in.require(operation.rows.span <= 64 && operation.rows.span * operation.columns.span <= 64 * 64,
             "its kernel is too large");
  operation.weights =
      read_stream(in, "weights", R::kWeightRegion, W::kWeightBase, W::kWeightLength);
  operation.channel_scales =
      read_stream(in, "scales", R::kScaleRegion, W::kScaleBase, W::kScaleLength);
  in.require(operation.channel_scales->bytes.size() >=
                 int64_t{kScaleRecordBytes} * operation.ofm.extent.depth,
             "it has too few scales for ", operation.ofm.extent.depth, " channels");
}

void read_pool(Reader& in, BlockOperation& operation) {
  read_windowed_input(in, operation);
  const Window& rows = operation.rows;
  const Window& columns = operation.columns;
  in.require(rows.dilation == 1 && columns.dilation == 1, "it cannot be dilated");
  in.require(rows.span <= 256 && rows.span * columns.span <= 256 * 256, "its kernel is too large");
  in.require(operation.upscale != Upscale::kZeros, "upscaling with zeros is not simulated for it");
  in.require(std::max(rows.pad_before, rows.pad_after) < rows.span &&
                 std::max(columns.pad_before, columns.pad_after) < columns.span,
             "a window holds nothing but padding");
  if (operation.pool_mode == PoolMode::kSumChannels) {
    in.require(rows.span == 1 && columns.span == 1 && operation.ofm.extent.depth == 1 &&
                   operation.global_scale,
               "a sum takes a 1x1 kernel and a global scale, and gives one channel");
    in.require(operation.ifm.type.bytes < 4 || operation.ifm.layout == Layout::kNhwc,
               "a sum cannot read bricks of 32 bits");
    return;
  }
  in.require(operation.ifm.type.bytes < 4, "its input cannot have 32 bits");
  if (operation.pool_mode == PoolMode::kMax) return;
  const bool padded = rows.pad_before + rows.pad_after + columns.pad_before + columns.pad_after > 0;
  if (!padded) return in.require(operation.global_scale.has_value(), "it needs a global scale");
  // The NPU divides each sum by its own count, and Vela leaves any global scale at 1.
  const Scale unused = operation.global_scale.value_or(Scale{});
  in.require(unused.multiplier == 1 && unused.shift == 0, "a padded average cannot be scaled");
  in.require(std::max(rows.span, columns.span) <= kSubkernelSize,
             "a padded average cannot exceed 8x8");
  operation.global_scale.reset();
}

void read_second_operand(Reader& in, BlockOperation& operation) {
  using namespace ifm2_broadcast;
  const uint32_t bits =
      in.bits(R::kIfm2Broadcast, {kHeight, kWidth, kDepth, kSwapOperands, kScalar});
  operation.operands.swapped = kSwapOperands.get(bits) != 0;
  const ElementType type = read_type(in, kIfm2);
  in.require(type.bytes == operation.ifm.type.bytes, "its operands differ in size");
  if (kScalar.get(bits) != 0) {
    operation.operands.scalar = type.from_bits(read_value(in, R::kIfm2Scalar, type)) -
                                read_input_zero_point(in, kIfm2, type);
    return;
  }
  const Extent& output = operation.ofm.extent;
  operation.ifm2 =
      read_map(in, kIfm2,
               {kHeight.get(bits) ? 1 : output.height, kWidth.get(bits) ? 1 : output.width,
                kDepth.get(bits) ? 1 : output.depth});
  operation.shram.ifm2_start = in.get(R::kIfm2BufferStart);
}

void read_operand_scales(Reader& in, Operands& operands) {
  const uint32_t bits = in.get(R::kIfmPrecision);
  operands.scaling = in.at_most(ifm_precision::kOperandScaling.get(bits), OperandScaling::kOperandB,
                                "operand scaling");
  operands.rounding =
      in.at_most(ifm_precision::kOperandRounding.get(bits), Rounding::kNatural, "rounding");
  operands.a_scale = in.scale(W::kOperandAScale);
  if (operands.scaling != OperandScaling::kBoth16Bits) return;
  operands.b_scale = in.scale(W::kOperandBScale);
  in.require((operands.a_scale.multiplier | operands.b_scale.multiplier) <= 0xffff,
             "an operand's scale exceeds 16 bits");
}

void read_elementwise(Reader& in, BlockOperation& operation) {
  using enum ElementwiseMode;
  Operands& operands = operation.operands;
  const ElementwiseMode mode = operands.mode;
  in.require(operation.upscale == Upscale::kNone, "it cannot upscale");
  operation.ifm = read_map(in, kIfm, operation.ofm.extent);
  const bool wide = operation.ifm.type.bytes == 4;
  if (mode < kLeakyRelu || mode > kCountLeadingZeros) read_second_operand(in, operation);
  if (mode >= kCountLeadingZeros) {
    in.require(wide, "its input must have 32 bits");
  } else if (mode == kMinimum || mode == kMaximum) {
    in.require(!wide, "its input cannot have 32 bits");
  } else {
    in.require(operation.global_scale.has_value(), "it needs a global scale");
    in.require(!wide || mode <= kSubtract, "its input cannot have 32 bits");
  }
  if (mode != kAdd && mode != kSubtract) return;
  read_operand_scales(in, operands);
  in.require(!wide || (operands.scaling == OperandScaling::kBoth16Bits &&
                       operands.a_scale.multiplier == 1 && operands.b_scale.multiplier == 1),
             "operands of 32 bits cannot be scaled");
}

void read_output(Reader& in, BlockOperation& operation) {
  operation.ofm = read_map(
      in, kOfm, {in.count(R::kOfmHeightM1), in.count(R::kOfmWidthM1), in.count(R::kOfmDepthM1)});
  const uint32_t bits = in.get(R::kOfmPrecision);
  operation.rounding =
      in.at_most(ofm_precision::kRounding.get(bits), Rounding::kNatural, "rounding");
  if (ofm_precision::kGlobalScale.get(bits) != 0) operation.global_scale = in.scale(W::kOfmScale);
  operation.activation = read_activation(in, operation.ofm.type);
}

ByteRange read_transfer_end(Reader& in, R region, W address) {
  using namespace dma_region;
  const uint32_t bits = in.bits(region, {kRegion, kShram, kDimensionsM1});
  in.require(kDimensionsM1.get(bits) == 0, "only one dimension is simulated");
  const Interval bytes{in.address(address), in.address(address) + in.address(W::kDmaLength)};
  if (kShram.get(bits) == 0) return {in.region(region), bytes};
  in.require((kRegion.get(bits) & 1) != 0, "it is for a core that does not exist");
  return {kShramRegion, bytes};
}

}  // namespace

Result<BlockOperation> read_operation(const Command& command, const Registers& registers) {
  Reader in(registers);
  BlockOperation operation{command.opcode};
  in.require(!in.has_second_core(), "this NPU has one core");
  read_output(in, operation);
  operation.upscale = in.at_most(in.get(R::kIfmUpscale), Upscale::kZeros, "upscaling");
  if (command.opcode == Opcode::kElementwise) {
    operation.operands.mode = in.at_most(command.parameter, ElementwiseMode::kShiftLeft, "mode");
    read_elementwise(in, operation);
  } else if (command.opcode == Opcode::kPool) {
    operation.pool_mode = in.at_most(command.parameter, PoolMode::kSumChannels, "mode");
    read_pool(in, operation);
  } else {
    in.at_most(command.parameter, 0, "mode");
    read_convolution(in, operation);
  }
  operation.block = {in.count(R::kOfmBlockHeightM1), in.count(R::kOfmBlockWidthM1),
                     in.count(R::kOfmBlockDepthM1)};
  operation.shram.inputs_end = in.get(R::kIfmBufferEnd);
  operation.shram.accumulators_start = in.get(R::kAccumulatorStart);
  operation.block_dependency = in.bounded(R::kBlockDependency, kMaxBlockDependency, "BLOCKDEP");
  LINNET_TRY(in.status());
  return operation;
}

Result<Transfer> read_transfer(const Command& command, const Registers& registers) {
  Reader in(registers);
  in.at_most(command.parameter, 0, "channel");
  const Transfer transfer{read_transfer_end(in, R::kDmaSourceRegion, W::kDmaSource),
                          read_transfer_end(in, R::kDmaDestinationRegion, W::kDmaDestination)};
  const Interval& target = transfer.destination.bytes;
  in.require(!target.empty(), "its length is 0");
  in.require(transfer.source.region != kShramRegion, "reading SHRAM is not simulated");
  if (transfer.destination.region == kShramRegion) {
    in.require((target.begin | target.end) % kStreamAlignment == 0,
               "its address and length in SHRAM must be multiples of ", kStreamAlignment);
    in.require(
        target.begin >= kTablesAddress && target.end <= int64_t{kShramBanks} * kShramBankBytes,
        "it writes SHRAM outside the tables' banks");
  }
  LINNET_TRY(in.status());
  return transfer;
}

}  // namespace linnet::sim::u65
