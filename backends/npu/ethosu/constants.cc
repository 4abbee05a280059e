// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/constants.h"

#include "backends/npu/ethosu/weight_coder.h"
#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

constexpr int kNoTap = -1;

// The taps of each subkernel, row by row, with its padding.
std::vector<std::vector<int>> subkernels_of(const Operation& operation) {
  const KernelAxis& rows = operation.kernel[kY];
  const KernelAxis& columns = operation.kernel[kX];
  const int height = kMaxSubkernel / rows.dilation;
  const int width = kMaxSubkernel / columns.dilation;
  std::vector<std::vector<int>> subkernels;
  for (int top = 0; top < rows.taps; top += height) {
    for (int left = 0; left < columns.taps; left += width) {
      std::vector<int>& taps = subkernels.emplace_back();
      for (int y = top; y < std::min(top + height, rows.taps); ++y) {
        for (int x = left; x < std::min(left + width, columns.taps); ++x) {
          taps.push_back(y * columns.taps + x);
        }
      }
      taps.resize(round_up(taps.size(), operation.tap_group()), kNoTap);
    }
  }
  return subkernels;
}

// Lists an operation's weights in the order in which the NPU consumes them, with channels and taps
// padded with zeros to the NPU's fixed group sizes.
class WeightOrder {
 public:
  explicit WeightOrder(const Operation& operation)
      : operation_(operation),
        is_depthwise_(operation.opcode == Opcode::kDepthwise),
        is_kernel_first_(operation.goes_kernel_first()),
        inputs_(operation.inputs()),
        subkernels_(subkernels_of(operation)) {}

  std::vector<int16_t> list(int32_t block_depth) {
    const int32_t outputs = operation_.ofm.size[kC];
    for (int32_t first = 0; first < outputs; first += block_depth) {
      read_block(first, std::min(block_depth, outputs - first));
      list_block();
    }
    return std::move(order_);
  }

 private:
  int64_t per_output() const { return operation_.taps() * inputs_; }

  void read_block(int32_t first, int32_t count) {
    depth_ = round_up(count, kMicroblockDepth);
    block_.assign(depth_ * per_output(), 0);
    for (int32_t output = 0; output < count; ++output) {
      operation_.weights->read(operation_.first_channel + first + output,
                               &block_[output * per_output()]);
    }
  }

  void list_block() {
    const int32_t input_block = is_kernel_first_ ? 16 : operation_.inputs_at_once();
    const int32_t inputs_per_tap = is_depthwise_      ? 1
                                   : is_kernel_first_ ? kMicroblockDepth
                                                      : input_block;
    for (int32_t start = 0; start < inputs_; start += input_block) {
      const int32_t end = std::min(start + input_block, inputs_);
      for (const std::vector<int>& taps : subkernels_) {
        for (int32_t input = start; input < end; input += inputs_per_tap) {
          for (int32_t output = 0; output < depth_; output += kMicroblockDepth) {
            for (const int tap : taps) list_tap(output, tap, input, inputs_per_tap);
          }
        }
      }
    }
  }

  // For 8 outputs, 8 inputs at a time.
  void list_tap(int32_t first_output, int tap, int32_t first_input, int32_t input_count) {
    const int32_t step = std::min(input_count, kMicroblockDepth);
    size_t place = order_.size();
    order_.resize(place + size_t{kMicroblockDepth} * input_count);
    if (tap == kNoTap) return;
    const int32_t end = std::min(first_input + input_count, inputs_);
    for (int32_t input = first_input; input < end; input += step) {
      for (int32_t output = first_output; output < first_output + kMicroblockDepth; ++output) {
        std::copy_n(&block_[output * per_output() + int64_t{tap} * inputs_ + input],
                    std::min(step, end - input), &order_[place]);
        place += step;
      }
    }
  }

  const Operation& operation_;
  const bool is_depthwise_;
  const bool is_kernel_first_;
  const int32_t inputs_;
  const std::vector<std::vector<int>> subkernels_;
  // The current block's weights as [output][tap][input].
  int32_t depth_ = 0;
  std::vector<int16_t> block_;
  std::vector<int16_t> order_;
};

std::vector<uint8_t> scale_records(const Operation& operation) {
  std::vector<uint8_t> records;
  const auto put = [&](int64_t value, int bytes) {
    for (int byte = 0; byte < bytes; ++byte) records.push_back(value >> (8 * byte));
  };
  for (int32_t index = 0; index < operation.ofm.size[kC]; ++index) {
    const int32_t output = operation.first_channel + index;
    const Scale scale = operation.weights->scale(output);
    put(operation.weights->bias(output), 5);
    put(scale.multiplier, 4);
    put(scale.shift, 1);
  }
  return records;
}

}  // namespace

int64_t Constants::add(std::span<const uint8_t> bytes) {
  const int64_t address = std::ssize(bytes_);
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  bytes_.resize(round_up(bytes_.size(), kAlignment));
  return address;
}

int64_t Constants::add(const Storage& constant) {
  if (constant.data != nullptr) {
    return add(std::span(static_cast<const uint8_t*>(constant.data), constant.bytes));
  }
  const int64_t address = std::ssize(bytes_);
  while (std::ssize(bytes_) < address + round_up(constant.bytes, kAlignment)) {
    bytes_.push_back(constant.filler >> (bytes_.size() % 2 * 8));
  }
  return address;
}

int64_t Constants::add(const Table& table) {
  const auto [entry, is_new] = tables_.try_emplace(table);
  if (is_new) entry->second = add(std::span(table));
  return entry->second;
}

EncodedWeights Constants::add_weights(const Operation& operation, int32_t block_depth) {
  const auto [entry, is_new] = weights_.try_emplace(
      {operation.weights.get(), operation.first_channel, operation.ofm.size[kC], block_depth});
  EncodedWeights& encoded = entry->second;
  if (!is_new) return encoded;
  encoded.address = add(scale_records(operation));
  encoded.scale_bytes = std::ssize(bytes_) - encoded.address;
  compress_weights(WeightOrder(operation).list(block_depth), bytes_);
  encoded.weight_bytes = std::ssize(bytes_) - encoded.address - encoded.scale_bytes;
  return encoded;
}

double estimate_channel_bytes(const Operation& operation) {
  const int32_t depth = operation.ofm.size[kC];
  // With few weights per channel, sample more channels, so that the stream's header does not
  // dominate.
  const int32_t count = std::min(depth, operation.inputs() == 1 ? 128 : kBrickChannels);
  Operation sample = operation.part(kC, 0, count);
  sample.first_channel = 0;
  sample.weights = std::make_shared<Weights>(Weights{[&](int32_t output, int16_t* weights) {
    operation.weights->read(operation.first_channel + output * depth / count, weights);
  }});
  std::vector<uint8_t> stream;
  compress_weights(WeightOrder(sample).list(count), stream);
  return static_cast<double>(stream.size()) / count + kScaleRecordBytes;
}

int64_t room_for_weights(double estimate) {
  return round_up(static_cast<int64_t>(estimate * 1.04) + kAlignment, kAlignment);
}

}  // namespace linnet::ethosu
