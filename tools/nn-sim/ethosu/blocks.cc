// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/ethosu/blocks.h"

namespace linnet::sim::u65 {
namespace {

constexpr Extent kMicroblock{2, 2, kMicroblockDepth};
constexpr Extent kLargestBlock{32, 64, 128};
constexpr int kUsableBanks = kShramBanks - kShramTableBanks;

// Each buffer holds two blocks, and takes banks in groups.
int64_t banks_for(int64_t block_bytes, int group) {
  return round_up(2 * divide_up(block_bytes, kShramBankBytes), group);
}

int64_t input_banks(const BlockOperation& operation) {
  const auto input_size = [&](const Window& window, int outputs) {
    const int size = (outputs - 1) * window.stride + std::min(window.span, kSubkernelSize) +
                     (operation.upscale == Upscale::kNearest ? 1 : 0);
    return round_up(divide_up(size, operation.upscale_factor()), kMicroblock.height);
  };
  const int bytes = operation.ifm.type.bytes;
  int depth = operation.input_block_depth();
  if (operation.sums_channels()) depth = std::min(depth, operation.ifm.extent.depth);
  return banks_for(input_size(operation.rows, operation.block.height) *
                       input_size(operation.columns, operation.block.width) *
                       round_up(int64_t{depth} * bytes, 8),
                   bytes == 4 ? 16 : 8);
}

int64_t accumulator_banks(const BlockOperation& operation) {
  Extent block = operation.block;
  block.depth = static_cast<int>(round_up(block.depth, kMicroblock.depth));
  if (operation.ofm.extent.height == 1 && operation.rows.span == 1) block.height = 1;
  return banks_for(block.elements() * operation.accumulator_bits / 8,
                   operation.accumulator_bits == 40 ? 20 : 16);
}

Status check_shape(const Extent& block, int output_depth) {
  const std::string name = cat("its block of ", block.height, "x", block.width, "x", block.depth);
  LINNET_CHECK(block.height <= kLargestBlock.height && block.width <= kLargestBlock.width &&
                   block.depth <= kLargestBlock.depth,
               name, " exceeds 32x64x128");
  LINNET_CHECK(block.height % kMicroblock.height == 0 && block.width % kMicroblock.width == 0, name,
               " has an odd height or width");
  // Mesa uses a block depth of 12 for an OFM of 12 channels, and that works on a board.
  LINNET_CHECK(block.depth % kMicroblock.depth == 0 || block.depth == output_depth, name,
               " is not a multiple of 8 deep");
  LINNET_CHECK(block.depth >= output_depth || block.depth % kBrickChannels == 0, name,
               " splits the channels within a brick");
  return {};
}

Status check_room(const char* buffer, int64_t needed, int start, int end) {
  LINNET_CHECK(start + needed <= end, needed, " SHRAM banks are needed for ", buffer,
               ", between bank ", start, " and bank ", end);
  return {};
}

int64_t block_count(const BlockOperation& operation) {
  const Extent& whole = operation.ofm.extent;
  return divide_up(whole.height, operation.block.height) *
         divide_up(whole.width, operation.block.width) *
         divide_up(whole.depth, operation.block.depth);
}

// Decodes the innermost axis of a block's index: returns the block's range along that axis, and
// divides the axis out of `index`.
Interval take_part(int64_t& index, int whole, int part) {
  const int64_t parts = divide_up(whole, part);
  const int64_t begin = index % parts * part;
  index /= parts;
  return {begin, std::min<int64_t>(begin + part, whole)};
}

// Blocks go through the channels first, then along the rows, then down.
Box output_block(const BlockOperation& operation, int64_t index) {
  const Extent& whole = operation.ofm.extent;
  Box box;
  box.channels = take_part(index, whole.depth, operation.block.depth);
  box.columns = take_part(index, whole.width, operation.block.width);
  box.rows = take_part(index, whole.height, operation.block.height);
  return box;
}

Interval input_interval(Interval outputs, const Window& window, int factor, int size) {
  const int64_t begin = outputs.begin * window.stride - window.pad_before;
  const int64_t end = (outputs.end - 1) * window.stride - window.pad_before + window.span;
  return {std::max<int64_t>(begin, 0) / factor, std::min<int64_t>(divide_up(end, factor), size)};
}

// The memory that pass number `pass` of the operation reads. A block takes one pass for each slice
// of the IFM's channels.
std::vector<Footprint> inputs_of_pass(const BlockOperation& operation, int64_t pass) {
  const Extent& input = operation.ifm.extent;
  Interval slice;
  if (operation.sums_channels())
    slice = take_part(pass, input.depth, operation.input_block_depth());
  if (pass >= block_count(operation)) return {};
  const Box block = output_block(operation, pass);
  const int factor = operation.upscale_factor();
  std::vector footprints{operation.ifm.footprint(
      {input_interval(block.rows, operation.rows, factor, input.height),
       input_interval(block.columns, operation.columns, factor, input.width),
       operation.sums_channels() ? slice : block.channels})};
  if (const auto& second = operation.ifm2) {
    const auto unless_broadcast = [](Interval part, int size) {
      return size == 1 ? Interval{0, 1} : part;
    };
    footprints.push_back(
        second->footprint({unless_broadcast(block.rows, second->extent.height),
                           unless_broadcast(block.columns, second->extent.width),
                           unless_broadcast(block.channels, second->extent.depth)}));
  }
  return footprints;
}

}  // namespace

Status check_block_configuration(const BlockOperation& operation) {
  LINNET_TRY(check_shape(operation.block, operation.ofm.extent.depth));
  const ShramLayout& shram = operation.shram;
  const int64_t input = input_banks(operation);
  if (operation.ifm2) {
    LINNET_TRY(check_room("the IFM", input, kShramOutputBanks, shram.ifm2_start));
    LINNET_TRY(check_room("IFM2", input, shram.ifm2_start, shram.inputs_end));
  } else {
    LINNET_TRY(check_room("the IFM", input, kShramOutputBanks, shram.inputs_end));
  }
  LINNET_CHECK(shram.inputs_end <= shram.accumulators_start,
               "its inputs run into its accumulators in SHRAM");
  const bool accumulates = operation.opcode != Opcode::kElementwise;
  return check_room("the accumulators", accumulates ? accumulator_banks(operation) : 0,
                    shram.accumulators_start, kUsableBanks);
}

Status check_block_dependency(const BlockOperation& previous, const BlockOperation& operation) {
  const int64_t blocks = block_count(previous);
  const int allowed = operation.block_dependency;
  // With each pass that starts, one more of the previous blocks is known to be in memory.
  for (int from_end = 0; from_end < std::min<int64_t>(allowed, blocks); ++from_end) {
    const Footprint late = previous.ofm.footprint(output_block(previous, blocks - 1 - from_end));
    for (int pass = 0; pass + from_end < allowed; ++pass) {
      for (const Footprint& input : inputs_of_pass(operation, pass)) {
        LINNET_CHECK(!input.overlaps(late), "with BLOCKDEP ", allowed,
                     ", it may read what the operation before it has yet to write");
      }
    }
  }
  return {};
}

}  // namespace linnet::sim::u65
