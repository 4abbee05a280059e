// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/tiling.h"

namespace linnet::rocket {
namespace {

// A core does 1,024 multiply-adds a cycle, or 64 if depthwise, and Linux leaves it at 200 MHz.
// These assume half of that.
constexpr double kMacsPerNs = 100;
constexpr double kDepthwiseMacsPerNs = 6;
constexpr double kBytesPerNs = 2;
constexpr double kLongestTaskNs = 1e8;

// Leaves room for the padding in fields of 11 bits.
constexpr int32_t kLongestSpan = 2000;
constexpr int32_t kWidestSlice = 2048;
constexpr int32_t kLongestWindow = 31;
constexpr int64_t kMostTasks = 8192;
// The DPU's sizes have 13 bits, but boards go wrong at the very top of that range.
constexpr int32_t kLongestBlockSide = 4096;
constexpr int64_t kMostBlockAtoms = 1 << 18;
constexpr int32_t kShortestGoodRow = 64;

Status check(const SlidingAxis& axis) {
  if (int64_t{axis.taps - 1} * axis.dilation >= kLongestWindow) {
    return unsupported("the window is over ", kLongestWindow, " pixels high or wide");
  }
  if (axis.stride > int64_t{cna::kStrideX.max()}) {
    return unsupported("the stride is over ", cna::kStrideX.max());
  }
  if (axis.pad > int64_t{cna::kPadTop.max()}) {
    return unsupported("the padding is over ", cna::kPadTop.max());
  }
  return {};
}

// Cuts an axis into spans of at most `capacity` inputs, which must hold one window. With
// `by_coverage`, it also cuts wherever an average's divisor changes.
std::vector<Span> cut(const SlidingAxis& axis, int32_t capacity, bool by_coverage,
                      int64_t most_outputs = INT32_MAX) {
  std::vector<Span> spans;
  for (int32_t output = 0; output < axis.outputs; ++output) {
    const int32_t start = axis.start_of(output);
    const int32_t end = std::min(start + axis.extent(), axis.inputs);
    if (spans.empty() || end - spans.back().first_input > capacity ||
        spans.back().outputs == most_outputs ||
        (by_coverage && axis.coverage(output) != axis.coverage(output - 1))) {
      spans.push_back(
          {.first_output = output, .first_input = std::max(start, 0), .pad = std::max(-start, 0)});
    }
    ++spans.back().outputs;
    spans.back().inputs = end - spans.back().first_input;
  }
  return spans;
}

// The last rows of an input one pixel wide are lost if it nearly fills its banks.
int64_t slack_bytes(int32_t width) { return width == 1 ? kBankBytes / 32 : 0; }

// The input rows that fit in `banks`. With `may_be_narrower`, a span of columns could be one pixel
// wide, and so needs the slack.
int64_t rows_that_fit(int32_t banks, int32_t width, int32_t channels, bool may_be_narrower) {
  const int64_t room = int64_t{banks} * kBankBytes - slack_bytes(may_be_narrower ? 1 : width);
  // Like Mesa, assume that each row starts a line of the CBUF, which is two entries.
  const int64_t row_bytes = round_up(entries_per_row(width, channels), 2) * kEntryBytes;
  return std::min<int64_t>(room / row_bytes, kLongestSpan);
}

// The CBUF banks that weights need. If they all fit, they can stay resident for the next task.
// Otherwise they are streamed a group at a time, and the vendor's compiler leaves room for two
// groups. Both ways need a spare bank.
struct WeightBanks {
  int64_t resident;
  int64_t streamed;
};

WeightBanks weight_banks_for(const ConvolutionStep& step, int32_t channels) {
  const int64_t group = weight_bytes(step, std::min(channels, step.group()));
  const int64_t roomy = std::clamp<int64_t>(divide_up(2 * group, kBankBytes), 5, kCbufBanks - 1);
  return {divide_up(weight_bytes(step, channels), kBankBytes) + 1,
          std::max(roomy, divide_up(group, kBankBytes) + 1)};
}

// A tiling with this many output channels and input columns per task, unless the CBUF cannot hold
// one window's rows. The rows are cut so that `row_shares` cores can share them.
std::optional<Tiling> try_tiling(const ConvolutionStep& step, int32_t channels, int32_t width,
                                 int row_shares) {
  const int32_t fetched = fetched_channels(step, channels);
  const bool cuts_columns = width < step.x.inputs || step.divides_by_coverage;
  const auto capacity_beside = [&](int64_t weight_banks) -> int64_t {
    if (weight_banks >= kCbufBanks) return 0;
    return rows_that_fit(kCbufBanks - weight_banks, width, fetched, cuts_columns);
  };
  const WeightBanks options = weight_banks_for(step, channels);
  const bool stays = capacity_beside(options.resident) >=
                     std::min<int64_t>(std::min(step.y.inputs, 2 * step.y.extent()),
                                       std::max<int64_t>(capacity_beside(options.streamed), 1));
  const int64_t weight_banks = stays ? options.resident : options.streamed;
  const int64_t capacity = capacity_beside(weight_banks);
  if (capacity < std::min(step.y.inputs, step.y.extent())) return std::nullopt;

  Tiling tiling{channels, cut(step.y, capacity, step.divides_by_coverage),
                cut(step.x, width, step.divides_by_coverage),
                static_cast<int32_t>(kCbufBanks - weight_banks)};
  if (row_shares > 1) {
    const int64_t spans = round_up(std::ssize(tiling.rows), row_shares);
    tiling.rows = cut(step.y, capacity, step.divides_by_coverage, divide_up(step.y.outputs, spans));
  }
  if (tiling.columns.size() == 1 && width == step.x.inputs) tiling.columns[0].inputs = width;
  if (tiling.rows.size() == 1) {
    while (tiling.data_banks > 1 && rows_that_fit(tiling.data_banks - 1, width, fetched,
                                                  cuts_columns) >= tiling.rows[0].inputs) {
      --tiling.data_banks;
    }
  }
  return tiling;
}

// As many output channels as one task can do in time.
int32_t widest_slice(const ConvolutionStep& step) {
  const int64_t fetched = fetched_channels(step, 1);
  const int64_t pixels =
      std::min(int64_t{step.y.outputs} * step.x.outputs, kCbufBanks * kBankBytes / fetched + 1);
  const double channel_ns = static_cast<double>(pixels * step.taps() * fetched) / kMacsPerNs;
  const auto groups = static_cast<int64_t>(kLongestTaskNs / channel_ns / step.group());
  return static_cast<int32_t>(std::min<int64_t>(
      {std::max<int64_t>(groups, 1) * step.group(), kWidestSlice, step.output_channels}));
}

// `pitch` is the larger of the inputs' row strides.
std::vector<Block> cut_into_blocks(int64_t rows, int64_t row_atoms, int64_t pitch, int cores) {
  const int64_t most_atoms =
      std::min(kMostBlockAtoms, round_up(divide_up(rows * row_atoms, cores), kShortestGoodRow));
  std::vector<Block> blocks;
  if (rows > 1 && row_atoms <= kLongestBlockSide && pitch - row_atoms <= kLongestBlockSide) {
    const int64_t most_rows =
        std::min<int64_t>(divide_up(most_atoms, row_atoms), kLongestBlockSide);
    for (int64_t row = 0; row < rows; row += most_rows) {
      blocks.push_back({row, 0, static_cast<int32_t>(std::min(most_rows, rows - row)),
                        static_cast<int32_t>(row_atoms), false});
    }
    return blocks;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < row_atoms; first += blocks.back().atoms()) {
      const int64_t atoms = std::min(most_atoms, row_atoms - first);
      int32_t width = widest_fold(atoms, kLongestBlockSide);
      if (width < std::min<int64_t>(atoms, kShortestGoodRow)) width = kLongestBlockSide;
      blocks.push_back({row, first, static_cast<int32_t>(atoms / width), width});
    }
  }
  return blocks;
}

}  // namespace

Status check_task_count(int64_t tasks) {
  if (tasks <= kMostTasks) return {};
  return unsupported("it needs ", tasks, " tasks; the limit is ", kMostTasks);
}

int32_t fetched_channels(const ConvolutionStep& step, int32_t outputs) {
  if (!step.is_depthwise) return round_up(step.input_channels, kAtomBytes);
  // Sources disagree on the order of the weights for a last group of three atoms.
  const int64_t atoms = divide_up(outputs, kAtomBytes);
  return (atoms % 4 == 3 ? atoms + 1 : atoms) * kAtomBytes;
}

int64_t weight_bytes(const ConvolutionStep& step, int32_t outputs) {
  return int64_t{step.taps()} * fetched_channels(step, outputs) *
         (step.is_depthwise ? 1 : round_up(outputs, 2));
}

int32_t entries_per_row(int32_t width, int32_t channels) {
  const int64_t atoms = channels / kAtomBytes;
  return divide_up((atoms % 4 == 3 ? atoms + 1 : atoms) * width, 4);
}

Result<Tiling> tile(const ConvolutionStep& step, int cores) {
  LINNET_TRY(check(step.y));
  LINNET_TRY(check(step.x));
  if (step.y.outputs > 1 && step.output_pitches().row > int64_t{dpu::kRowGaps[0].max()}) {
    return unsupported("the output is over ", dpu::kRowGaps[0].max(), " pixels wide");
  }
  int32_t channels = widest_slice(step);
  // Split across cores by channels if the weights outweigh the input, and otherwise by rows: each
  // core fetches all of whichever is not split.
  const bool shares_channels =
      step.output_channels >= cores * step.group() &&
      weight_bytes(step, step.output_channels) > step.input_pixels * step.input_channels;
  if (shares_channels) {
    const int64_t share = round_up(divide_up(step.output_channels, cores), step.group());
    channels = static_cast<int32_t>(std::min<int64_t>(channels, share));
  }
  int32_t width = std::min(step.x.inputs, kLongestSpan);
  const int32_t narrowest = std::min(step.x.inputs, step.x.extent());
  while (true) {
    std::optional<Tiling> tiling = try_tiling(step, channels, width, shares_channels ? 1 : cores);
    if (tiling) return std::move(*tiling);
    if (step.is_depthwise && channels > kDepthwiseGroup) {
      channels = round_up(channels / 2, kDepthwiseGroup);
    } else if (width > narrowest) {
      width = std::max(width / 2, narrowest);
    } else {
      return unsupported("a group of kernels and one window of the input do not fit the CBUF");
    }
  }
}

std::vector<Channels> slices_of(const ConvolutionStep& step, const Tiling& tiling) {
  std::vector<Channels> slices;
  for (int32_t first = 0; first < step.output_channels; first += tiling.slice_channels) {
    slices.push_back({first, std::min(tiling.slice_channels, step.output_channels - first)});
  }
  return slices;
}

std::vector<Block> blocks_of(const ElementwiseStep& step, int cores) {
  return cut_into_blocks(step.rows, step.row_atoms, std::max(step.first.pitch, step.second.pitch),
                         cores);
}

std::vector<Block> blocks_of(const TableStep& step, int cores) {
  return cut_into_blocks(1, step.atoms, 0, cores);
}

double estimate_task(const ConvolutionStep& step, int32_t channels, const Span& rows,
                     const Span& columns) {
  const double pixels = static_cast<double>(rows.outputs) * columns.outputs;
  const double outputs = pixels * static_cast<double>(round_up(channels, step.group()));
  const int32_t fetched = fetched_channels(step, channels);
  const double arithmetic =
      step.is_depthwise ? outputs * step.taps() / kDepthwiseMacsPerNs
                        : outputs * step.taps() * round_up(fetched, kConvolutionGroup) / kMacsPerNs;
  const double bytes = static_cast<double>(rows.inputs) * columns.inputs * fetched +
                       outputs * (step.operand && !step.operand->is_broadcast ? 2 : 1) +
                       static_cast<double>(weight_bytes(step, channels));
  return kTaskNs + std::max(arithmetic, bytes / kBytesPerNs);
}

double estimate_task(const Block& block, int tensors) {
  return kTaskNs + static_cast<double>(tensors * block.atoms() * kAtomBytes) / kBytesPerNs;
}

}  // namespace linnet::rocket
