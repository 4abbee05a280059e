// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/execute.h"

#include <bit>
#include <numeric>

#include "tools/nn-sim/ethosu/pixels.h"
#include "tools/nn-sim/ethosu/weights.h"

namespace linnet::sim::u65 {
namespace {

template <typename Function>
void for_each_pixel(const Extent& extent, Function visit) {
  for (int row = 0; row < extent.height; ++row) {
    for (int column = 0; column < extent.width; ++column) visit(row, column);
  }
}

// Visits the input pixels under the kernel, with the number of each one's tap.
template <typename Element, typename Function>
void for_each_tap(const BlockOperation& operation, const InputImage<Element>& input, int row,
                  int column, Function visit) {
  const Window &rows = operation.rows, &columns = operation.columns;
  size_t tap = 0;
  for (int down = 0; down < rows.span; down += rows.dilation) {
    for (int across = 0; across < columns.span; across += columns.dilation) {
      visit(tap++, input.pixel(row * rows.stride + down, column * columns.stride + across));
    }
  }
}

int64_t wrap(uint64_t sum, int bits) {
  return static_cast<int64_t>(sum << (64 - bits)) >> (64 - bits);
}

struct ChannelScale {
  int64_t bias;
  Scale scale;
};

std::vector<ChannelScale> read_channel_scales(std::span<const uint8_t> records, int count) {
  std::vector<ChannelScale> scales(count);
  const uint8_t* record = records.data();
  for (ChannelScale& scale : scales) {
    scale = {wrap(load_bits(record, 4) | uint64_t{record[4]} << 32, 40),
             {load_bits(record + 5, 4), record[9] & 63}};
    record += kScaleRecordBytes;
  }
  return scales;
}

// Rows of weights are padded to whole vectors, and multiplied a few at a time.
constexpr size_t kVectorLanes = 8;
constexpr size_t kRowsAtOnce = 4;

template <typename Element, typename Sum>
void multiply(const std::vector<int16_t>& matrix, const std::vector<Element>& vector,
              std::vector<Sum>& sums) {
  const size_t size = vector.size() / kVectorLanes * kVectorLanes;
  for (size_t row = 0; row < sums.size(); row += kRowsAtOnce) {
    const int16_t* weights = &matrix[row * size];
    Sum partial[kRowsAtOnce] = {};
    for (size_t i = 0; i < size; ++i) {
      for (size_t k = 0; k < kRowsAtOnce; ++k) partial[k] += vector[i] * weights[k * size + i];
    }
    std::copy_n(partial, kRowsAtOnce, &sums[row]);
  }
}

// A convolution, as im2col and a matrix-vector product for each pixel, or a depthwise one. Sum is
// an unsigned type, and wraps as the accumulators do.
template <typename Element, typename Sum>
Status convolve(const Regions& regions, const BlockOperation& operation, OutputStage& output) {
  const size_t inputs = operation.ifm.extent.depth;
  const int outputs = operation.ofm.extent.depth;
  const bool depthwise = operation.opcode == Opcode::kDepthwise;
  const int64_t taps = int64_t{operation.rows.taps()} * operation.columns.taps();
  std::vector<Element> patch(round_up(taps * operation.ifm.extent.depth, kVectorLanes));
  std::vector<Sum> sums(round_up(outputs, kRowsAtOnce));
  LINNET_ASSIGN(std::vector<int16_t> weights,
                read_weights(operation, bytes_of(regions, *operation.weights), patch.size()));
  if (!depthwise) weights.resize(sums.size() * patch.size());
  const auto scales = read_channel_scales(bytes_of(regions, *operation.channel_scales), outputs);
  const InputImage<Element> input(regions, operation);
  const int bits = std::min<int>(operation.accumulator_bits, 8 * sizeof(Sum));
  const Rounding rounding = operation.rounding;

  for_each_pixel(operation.ofm.extent, [&](int row, int column) {
    if (depthwise) {
      std::ranges::fill(sums, 0);
      for_each_tap(operation, input, row, column, [&](size_t tap, const Element* pixel) {
        for (size_t i = 0; i < inputs; ++i) sums[i] += pixel[i] * weights[tap * inputs + i];
      });
    } else {
      for_each_tap(operation, input, row, column, [&](size_t tap, const Element* pixel) {
        std::copy_n(pixel, inputs, &patch[tap * inputs]);
      });
      multiply(weights, patch, sums);
    }
    output.store(row, column, [&](int channel) {
      return scales[channel].scale.apply(wrap(sums[channel], bits) + scales[channel].bias,
                                         rounding);
    });
  });
  return {};
}

// The positions of an output's window that are not padding.
Interval inside(const Window& window, int output, int outputs) {
  const int begin = output * window.stride;
  return {std::max(begin, window.pad_before),
          std::min(begin + window.span, window.pad_before + window.input_size(outputs))};
}

// Just above 1 / count, so that halves round away from zero.
Scale reciprocal(int64_t count) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
  return {static_cast<uint32_t>((((int64_t{1} << 31) + 1) << bits) / count), 31 + bits};
}

void pool(const Regions& regions, const BlockOperation& operation, OutputStage& output) {
  const InputImage<int32_t> input(regions, operation);
  const Extent& extent = operation.ofm.extent;
  const bool is_max = operation.pool_mode == PoolMode::kMax;
  std::vector<int64_t> totals(operation.ifm.extent.depth);
  for_each_pixel(extent, [&](int row, int column) {
    const Interval rows = inside(operation.rows, row, extent.height);
    const Interval columns = inside(operation.columns, column, extent.width);
    std::ranges::fill(totals, is_max ? INT32_MIN : 0);
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (int64_t x = columns.begin; x < columns.end; ++x) {
        const int32_t* pixel = input.pixel(y, x);
        for (size_t i = 0; i < totals.size(); ++i) {
          totals[i] = is_max ? std::max<int64_t>(totals[i], pixel[i]) : totals[i] + pixel[i];
        }
      }
    }
    if (operation.sums_channels()) totals[0] = std::reduce(totals.begin(), totals.end());
    // A max pool ignores the global scale: Mesa sets an average's scale there, and gets right
    // results on a board.
    const Scale scale =
        is_max ? Scale{}
               : operation.global_scale.value_or(reciprocal(rows.size() * columns.size()));
    output.store(row, column, [&](int channel) {
      return scale.apply(wrap(totals[channel], operation.accumulator_bits), operation.rounding);
    });
  });
}

// Brings the operands of a sum or difference to one scale.
void align_operands(const Operands& operands, int input_bytes, int64_t& a, int64_t& b) {
  if (operands.scaling == OperandScaling::kBoth16Bits) {
    a *= operands.a_scale.multiplier;
    b *= operands.b_scale.multiplier;
    return;
  }
  // The scale already includes this left shift, but the NPU rounds as if the operand had been
  // shifted.
  const int headroom = input_bytes == 1 ? 20 : 15;
  const Scale scale{operands.a_scale.multiplier, std::min(operands.a_scale.shift + headroom, 63)};
  const bool scales_a = operands.scaling == OperandScaling::kOperandA;
  int64_t& scaled = scales_a ? a : b;
  scaled = scale.apply(scaled << headroom, operands.rounding);
  (scales_a ? b : a) <<= headroom - 1;
}

int64_t combine(const BlockOperation& operation, Scale scale, int64_t a, int64_t b) {
  const Rounding rounding = operation.rounding;
  switch (operation.operands.mode) {
    case ElementwiseMode::kMultiply:
      return scale.apply(a * b, rounding);
    case ElementwiseMode::kAdd:
    case ElementwiseMode::kSubtract:
      align_operands(operation.operands, operation.ifm.type.bytes, a, b);
      return scale.apply(operation.operands.mode == ElementwiseMode::kAdd ? a + b : a - b,
                         rounding);
    case ElementwiseMode::kMinimum:
      return std::min(a, b);
    case ElementwiseMode::kMaximum:
      return std::max(a, b);
    case ElementwiseMode::kLeakyRelu:
      return a < 0 ? scale.apply(a, rounding) : a;
    case ElementwiseMode::kAbsolute:
      return scale.apply(std::abs(a), rounding);
    case ElementwiseMode::kCountLeadingZeros:
      return std::countl_zero(static_cast<uint32_t>(a));
    case ElementwiseMode::kShiftRight:
      return Scale{1, static_cast<int>(b & 63)}.apply(a, rounding);
    case ElementwiseMode::kShiftLeft:
      return a << (b & 31);
  }
  return 0;
}

void elementwise(const Regions& regions, const BlockOperation& operation, OutputStage& output) {
  const InputImage<int32_t> first(regions, operation.ifm);
  std::optional<InputImage<int32_t>> second;
  if (operation.ifm2) second.emplace(regions, *operation.ifm2);
  const Extent other = operation.ifm2 ? operation.ifm2->extent : Extent{};
  const int32_t scalar = operation.operands.scalar.value_or(0);
  Scale scale = operation.global_scale.value_or(Scale{});
  // Results of 32-bit operands are only shifted.
  if (operation.ifm.type.bytes == 4) scale.multiplier = 1;

  for_each_pixel(operation.ofm.extent, [&](int row, int column) {
    const int32_t* ifm = first.pixel(row, column);
    const int32_t* ifm2 =
        second ? second->pixel(row % other.height, column % other.width) : &scalar;
    output.store(row, column, [&](int channel) {
      int64_t a = ifm[channel], b = ifm2[other.depth == 1 ? 0 : channel];
      if (operation.operands.swapped) std::swap(a, b);
      return combine(operation, scale, a, b);
    });
  });
}

Status run(const Regions& regions, const BlockOperation& operation, const JobFaults& faults) {
  OutputStage output(regions, operation, is_any_of(operation, faults.wrong_operations));
  if (operation.opcode == Opcode::kElementwise) {
    elementwise(regions, operation, output);
  } else if (operation.opcode == Opcode::kPool) {
    pool(regions, operation, output);
  } else if (operation.ifm.type.bytes == 1 && operation.accumulator_bits == 32) {
    return convolve<int16_t, uint32_t>(regions, operation, output);
  } else {
    return convolve<int32_t, uint64_t>(regions, operation, output);
  }
  return {};
}

}  // namespace

bool is_any_of(const BlockOperation& operation, OperationSet kinds) {
  if (operation.activation.table && kinds.contains(Operation::kTable)) return true;
  switch (operation.opcode) {
    case Opcode::kConvolution:
      return kinds.contains(Operation::kConvolution);
    case Opcode::kDepthwise:
      return kinds.contains(Operation::kDepthwise);
    case Opcode::kPool:
      return kinds.contains(Operation::kPool);
    default:
      return kinds.contains(Operation::kElementwise);
  }
}

Status execute(const Program& program, Regions regions, const JobFaults& faults) {
  std::vector<uint8_t> shram(program.region_bytes[kShramRegion]);
  regions[kShramRegion] = shram;
  for (const Program::Step& step : program.steps) {
    if (const auto* transfer = std::get_if<Transfer>(&step.work)) {
      std::ranges::copy(bytes_of(regions, transfer->source),
                        bytes_of(regions, transfer->destination).begin());
    } else if (const Status status = run(regions, std::get<BlockOperation>(step.work), faults);
               !status.ok()) {
      return status.within(to_string(step.command));
    }
  }
  return {};
}

}  // namespace linnet::sim::u65
