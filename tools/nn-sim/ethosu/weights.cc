// SPDX-License-Identifier: Apache-2.0

// A weight stream is a series of slices. A slice codes each weight's index into a palette, and may
// code the runs of zeros between the weights apart from them. Both are Golomb-Rice codes, sent in
// chunks: first a chunk's quotients, then the remainders of the chunk before it.
#include "tools/nn-sim/ethosu/weights.h"

#include <bit>
#include <cstring>

namespace linnet::sim::u65 {
namespace {

constexpr unsigned kMostRunBits = 3;
constexpr unsigned kNoZeroRuns = 6;
constexpr unsigned kEndOfStream = 7;
constexpr unsigned kMostIndexBits = 5;
constexpr unsigned kUncompressed = 7;
constexpr unsigned kChunkSymbols = 12;
constexpr unsigned kShortChunkSymbols = 8;
constexpr unsigned kCodeCount = 512;

// Lowest bit first. Past the end, it reads zeros.
class BitReader {
 public:
  explicit BitReader(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  unsigned take(unsigned count) {
    const size_t start = position_ / 8;
    uint32_t window = 0;
    if (start + sizeof window <= bytes_.size()) {
      std::memcpy(&window, &bytes_[start], sizeof window);
    } else if (start < bytes_.size()) {
      std::memcpy(&window, &bytes_[start], bytes_.size() - start);
    }
    window >>= position_ % 8;
    position_ += count;
    return window & ((1U << count) - 1);
  }
  void skip_to_byte() { position_ = (position_ + 7) / 8 * 8; }
  bool at_end() const { return position_ >= 8 * bytes_.size(); }
  bool overran() const { return position_ > 8 * bytes_.size(); }

 private:
  std::span<const uint8_t> bytes_;
  size_t position_ = 0;
};

// Indices beyond the entries stand for the codes from `direct_offset` up. A code is a sign and a
// magnitude, with the sign in the lowest bit.
struct Palette {
  std::vector<unsigned> entries;
  unsigned direct_offset = 0;
  unsigned entry_bits = 0;
  bool with_zero_runs = false;
};

// A slice's indices or zero runs, as far as they are decoded.
struct RiceSeries {
  size_t count = 0;
  unsigned remainder_bits = 0;
  std::vector<unsigned> values;
  size_t complete = 0;  // The others are quotients so far.
  unsigned carried = 0;

  bool wants_more() const { return values.size() < count; }
  void end_quotient() {
    values.push_back(carried);
    carried = 0;
  }
  void take_remainders(BitReader& bits, size_t end) {
    for (; complete < std::min(end, count); ++complete) {
      values[complete] = values[complete] << remainder_bits | bits.take(remainder_bits);
    }
  }
};

struct Slice {
  RiceSeries indices, runs;
  bool uncompressed = false;
  bool truncated = false;  // No quotient exceeds 2.
};

void read_palette(BitReader& bits, Palette& palette) {
  palette.direct_offset = bits.take(5);
  const unsigned size = bits.take(5);
  palette.entry_bits = bits.take(3) + 2;
  palette.entries.resize(size == 0 ? 0 : size + 1);
  for (unsigned& entry : palette.entries) entry = bits.take(palette.entry_bits);
}

Result<Slice> read_slice_header(BitReader& bits, unsigned run_bits,
                                std::optional<Palette>& palette) {
  const bool with_zero_runs = run_bits != kNoZeroRuns;
  LINNET_CHECK(!with_zero_runs || run_bits <= kMostRunBits, "a slice has a reserved ZDIV");
  Slice slice;
  slice.indices.count = bits.take(15) + 1;
  const unsigned index_bits = bits.take(3);
  slice.uncompressed = index_bits == kUncompressed;
  LINNET_CHECK(slice.uncompressed || index_bits <= kMostIndexBits, "a slice has a reserved WDIV");
  slice.truncated = bits.take(1) != 0;
  const bool new_palette = bits.take(1) != 0;
  if (new_palette) read_palette(bits, palette.emplace(Palette{.with_zero_runs = with_zero_runs}));
  LINNET_CHECK(palette && palette->with_zero_runs == with_zero_runs, "a slice lacks a new palette");
  slice.indices.remainder_bits = index_bits;
  if (slice.uncompressed) {
    const size_t size = palette->entries.size();
    slice.indices.remainder_bits = size == 0 ? palette->entry_bits : std::bit_width(size - 1);
  }
  // A run follows each weight, and one precedes a palette's first.
  if (with_zero_runs) slice.runs = {slice.indices.count + (new_palette ? 1 : 0), run_bits};
  return slice;
}

void take_run_quotients(BitReader& bits, RiceSeries& runs) {
  const unsigned symbols = runs.remainder_bits < kMostRunBits ? kChunkSymbols : kShortChunkSymbols;
  const unsigned unary = bits.take(symbols);
  for (unsigned symbol = 0; symbol < symbols; ++symbol) {
    if (unary >> symbol & 1) {
      ++runs.carried;
    } else {
      runs.end_quotient();
    }
  }
}

// Each symbol adds 0, 1 or 2 to a quotient, and a 2 leaves it open. `above_zero` has a bit for
// each symbol, and the stream has another for each of those that are set.
void take_index_quotients(BitReader& bits, unsigned above_zero, Slice& slice) {
  RiceSeries& indices = slice.indices;
  const bool is_short = slice.uncompressed && indices.remainder_bits > kMostIndexBits;
  unsigned above_one = bits.take(std::popcount(above_zero));
  for (unsigned symbol = 0; symbol < (is_short ? kShortChunkSymbols : kChunkSymbols); ++symbol) {
    const unsigned first = above_zero >> symbol & 1;
    const unsigned second = above_one & first;
    above_one >>= first;
    indices.carried += first + second;
    if (second == 0 || slice.truncated) indices.end_quotient();
  }
}

Status read_chunks(BitReader& bits, Slice& slice) {
  RiceSeries& indices = slice.indices;
  RiceSeries& runs = slice.runs;
  indices.values.reserve(indices.count + kChunkSymbols);
  while (indices.complete < indices.count || runs.complete < runs.count) {
    // The two series are kept within a few values of each other.
    const size_t known_indices = std::min(indices.values.size(), indices.count);
    const size_t known_runs = runs.values.size();
    const bool more_indices = indices.wants_more() &&
                              (runs.count == 0 || known_indices < known_runs + kShortChunkSymbols);
    const bool more_runs = runs.wants_more() && known_indices >= known_runs;
    const unsigned above_zero = more_indices && !slice.uncompressed ? bits.take(kChunkSymbols) : 0;
    if (more_runs) take_run_quotients(bits, runs);
    if (more_indices) take_index_quotients(bits, above_zero, slice);
    indices.take_remainders(bits, known_indices);
    runs.take_remainders(bits, known_runs);
    LINNET_CHECK(!bits.overran(), "the weights end within a slice");
  }
  return {};
}

Status append_slice(const Slice& slice, const Palette& palette, size_t limit,
                    std::vector<int16_t>& weights) {
  size_t total = slice.indices.count;
  for (size_t run = 0; run < slice.runs.count; ++run) total += slice.runs.values[run];
  LINNET_CHECK(weights.size() + total <= limit, "there are more than the ", limit,
               " weights that it takes");
  size_t position = weights.size();
  weights.resize(position + total);
  auto run = slice.runs.values.begin();
  if (slice.runs.count > slice.indices.count) position += *run++;
  const size_t size = palette.entries.size();
  for (const unsigned index : std::span(slice.indices.values).first(slice.indices.count)) {
    const size_t code =
        index < size ? palette.entries[index] : index - size + palette.direct_offset;
    LINNET_CHECK(index < kCodeCount && code < kCodeCount, "a weight exceeds 9 bits");
    const auto magnitude = static_cast<int16_t>(code / 2);
    weights[position++] = static_cast<int16_t>(code % 2 != 0 ? -magnitude : magnitude);
    if (slice.runs.count != 0) position += *run++;
  }
  return {};
}

// The order in which the NPU consumes weights. They come in cells of 8 output channels by 8 input
// channels (or by 1, if depthwise), padded with zeros at every edge.
class WeightOrder {
 public:
  struct Cell {
    int output, input;
    int tap;  // -1 for padding.
  };

  explicit WeightOrder(const BlockOperation& operation)
      : operation_(operation), depthwise_(operation.opcode == Opcode::kDepthwise) {
    const int outputs = operation.ofm.extent.depth;
    const int inputs = depthwise_ ? 1 : operation.ifm.extent.depth;
    const int slice = operation.input_block_depth();
    const auto subkernels = list_subkernels();
    for (int output = 0; output < outputs; output += operation.block.depth) {
      const Interval block{output, std::min(output + operation.block.depth, outputs)};
      for (int input = 0; input < inputs; input += slice) {
        for (const std::vector<int>& taps : subkernels) {
          if (depthwise_ || operation.part_kernel_first) {
            for (int part = input; part < std::min(input + slice, inputs);
                 part += kMicroblockDepth) {
              add_cells(block, taps, {part, part + kMicroblockDepth});
            }
          } else {
            add_cells(block, taps, {input, input + slice});
          }
        }
      }
    }
  }

  std::vector<Cell> cells;

 private:
  // The taps of each subkernel, numbered within the whole kernel.
  std::vector<std::vector<int>> list_subkernels() const {
    const int height = operation_.rows.taps();
    const int width = operation_.columns.taps();
    const int part_height = kSubkernelSize / operation_.rows.dilation;
    const int part_width = kSubkernelSize / operation_.columns.dilation;
    const int group = depthwise_                     ? 4
                      : operation_.part_kernel_first ? 4 / operation_.ifm.type.bytes
                                                     : 1;
    std::vector<std::vector<int>> subkernels;
    for (int top = 0; top < height; top += part_height) {
      for (int left = 0; left < width; left += part_width) {
        std::vector<int>& taps = subkernels.emplace_back();
        for (int row = top; row < std::min(top + part_height, height); ++row) {
          for (int column = left; column < std::min(left + part_width, width); ++column) {
            taps.push_back(row * width + column);
          }
        }
        taps.resize(round_up(std::ssize(taps), group), -1);
      }
    }
    return subkernels;
  }

  void add_cells(Interval outputs, const std::vector<int>& taps, Interval inputs) {
    for (int64_t output = outputs.begin; output < outputs.end; output += kMicroblockDepth) {
      for (const int tap : taps) {
        for (int64_t input = inputs.begin; input < inputs.end; input += kMicroblockDepth) {
          cells.push_back({static_cast<int>(output), static_cast<int>(input), tap});
        }
      }
    }
  }

  const BlockOperation& operation_;
  bool depthwise_;
};

}  // namespace

Result<std::vector<int16_t>> decompress_weights(std::span<const uint8_t> stream, size_t limit) {
  BitReader bits(stream);
  std::optional<Palette> palette;
  std::vector<int16_t> weights;
  while (!bits.at_end()) {
    const unsigned run_bits = bits.take(3);
    if (run_bits == kEndOfStream) {
      bits.skip_to_byte();
      continue;
    }
    LINNET_ASSIGN(Slice slice, read_slice_header(bits, run_bits, palette));
    LINNET_TRY(read_chunks(bits, slice));
    LINNET_TRY(append_slice(slice, *palette, limit, weights));
  }
  return weights;
}

Result<std::vector<int16_t>> read_weights(const BlockOperation& operation,
                                          std::span<const uint8_t> stream, size_t row_size) {
  const bool depthwise = operation.opcode == Opcode::kDepthwise;
  const size_t outputs = operation.ofm.extent.depth;
  const size_t inputs = depthwise ? 1 : operation.ifm.extent.depth;
  const size_t taps = size_t{1} * operation.rows.taps() * operation.columns.taps();
  LINNET_CHECK(outputs * inputs * taps <= size_t{1} << 28, "it has too many weights to simulate");
  const WeightOrder order(operation);
  const size_t cell_inputs = depthwise ? 1 : kMicroblockDepth;
  const size_t expected = order.cells.size() * kMicroblockDepth * cell_inputs;
  LINNET_ASSIGN(const std::vector<int16_t> serial, decompress_weights(stream, expected));
  LINNET_CHECK(serial.size() == expected, "it takes ", expected, " weights, and has ",
               serial.size());

  std::vector<int16_t> weights(depthwise ? taps * outputs : row_size * outputs);
  const int16_t* next = serial.data();
  for (const WeightOrder::Cell& cell : order.cells) {
    for (int lane = 0; lane < kMicroblockDepth; ++lane) {
      const size_t output = cell.output + lane;
      for (size_t input = cell.input; input < cell.input + cell_inputs; ++input) {
        const int16_t weight = *next++;
        if (cell.tap >= 0 && output < outputs && input < inputs) {
          weights[depthwise ? cell.tap * outputs + output
                            : output * row_size + cell.tap * inputs + input] = weight;
        } else {
          LINNET_CHECK(weight == 0, "the padding of its weights is not zero");
        }
      }
    }
  }
  return weights;
}

}  // namespace linnet::sim::u65
