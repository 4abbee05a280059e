// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/blocks.h"

#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

constexpr int kUsableBanks = kShramBanks - kShramTableBanks;

// Each buffer is double-buffered, and banks are allocated in groups.
int banks_for(int bytes, int group) {
  return round_up(2 * divide_up(bytes, kShramBankBytes), group);
}

// The SHRAM layout for a block, unless its buffers do not fit.
std::optional<Blocking> fit(const Operation& operation, const Extent& block) {
  const Extent input = operation.input_block(block);
  const int input_banks =
      banks_for(input[kY] * input[kX] * input[kC] * operation.ifm.element_bytes, 8);
  const int input_end = kShramOutputBanks + input_banks;
  if (operation.opcode == Opcode::kElementwise) {
    if (input_end + (operation.reads_ifm2() ? input_banks : 0) > kUsableBanks) return std::nullopt;
    return Blocking{block, input_end, kUsableBanks, kUsableBanks};
  }
  const int sums = (operation.is_row() ? 1 : block[kY]) * block[kX] * block[kC];
  const int sum_bytes = operation.has_wide_sums() ? 5 : 4;
  const int accumulator_start = kUsableBanks - banks_for(sums * sum_bytes, 4 * sum_bytes);
  if (input_end > accumulator_start) return std::nullopt;
  return Blocking{block, input_end, input_end, accumulator_start};
}

// The shortest side that covers the size in as few blocks as `side` does.
int32_t balanced(int32_t size, int32_t side) {
  return round_up(divide_up(size, divide_up(size, side)), kMicroblockSide);
}

}  // namespace

int32_t block_depth(const Operation& operation, int bricks) {
  return std::min(bricks * kBrickChannels, round_up(operation.ofm.size[kC], kMicroblockDepth));
}

std::optional<Blocking> choose_blocking(const Operation& operation, const Timing& timing,
                                        int32_t depth) {
  // Blocks far narrower than the widest that fits only add overhead.
  constexpr int kWidthsTried = 3;
  const Extent& size = operation.ofm.size;
  const auto narrower = [&](int32_t width) {
    return width > kMicroblockSide ? balanced(size[kX], width - kMicroblockSide) : 0;
  };
  std::optional<Blocking> best;
  int32_t widest = balanced(size[kX], kMaxBlock[kX]);
  const int32_t tallest = balanced(size[kY], kMaxBlock[kY]);
  for (int32_t height = kMicroblockSide; height <= tallest; height += kMicroblockSide) {
    if (balanced(size[kY], height) != height) continue;
    while (widest > 0 && !fit(operation, {height, widest, depth})) widest = narrower(widest);
    for (int32_t width = widest, tried = 0; width > 0 && tried < kWidthsTried; ++tried) {
      const Extent block{height, width, depth};
      if (const Cost cost = timing.cost(block); !best || cost.score() < best->cost.score()) {
        best = fit(operation, block);
        if (best) best->cost = cost;
      }
      width = narrower(width);
    }
  }
  return best;
}

}  // namespace linnet::ethosu
