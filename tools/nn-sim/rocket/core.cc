// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/rocket/core.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "tools/nn-sim/rocket/dpu.h"

namespace linnet::sim::rk3588 {
namespace {

// Weights are ordered in groups of this many kernels, and within those, of input channels.
constexpr int kWeightGroup = 32;
constexpr int kDepthwiseGroup = 64;

// The DRAM bandwidth that the cycle estimate assumes.
constexpr int kDramBytesPerCycle = 8;

// Completes a task's cost. Its commands are fetched first; then reading, computing and writing
// overlap.
Work with_commands(Work work, int64_t commands) {
  work.tasks = 1;
  work.cycles =
      commands + std::max(work.cycles, (work.dram_read + work.dram_written) / kDramBytesPerCycle);
  work.dram_read += commands * static_cast<int64_t>(sizeof(Command));
  return work;
}

struct Axis {
  int size;
  int taps;
  int stride;
  int dilation;
  int pad;
  int outputs;

  int source(int output, int tap) const { return output * stride + tap * dilation - pad; }
  bool contains(int position) const { return position >= 0 && position < size; }
};

Status check(const Axis& axis) {
  LINNET_CHECK(axis.size > 0 && axis.taps > 0 && axis.stride > 0, "a size or a stride is 0");
  LINNET_CHECK(axis.source(0, axis.taps - 1) >= 0 && axis.source(axis.outputs - 1, 0) < axis.size,
               "a window lies wholly in the padding");
  return {};
}

// Simulates the CNA and CORE for one task, and feeds the accumulators to the DPU.
class Convolution {
 public:
  explicit Convolution(TaskRegisters& task)
      : is_depthwise_(task.get(core::kDepthwise) != 0), dpu_(task, is_depthwise_ ? 4 : 2) {
    read_modes(task);
    read_geometry(task);
    read_input(task);
    read_weights(task);
  }

  Status check_geometry() const {
    LINNET_TRY(check(y_));
    LINNET_TRY(check(x_));
    LINNET_CHECK(channels_ > 0 && channels_ % kAtomBytes == 0, "the input's ", channels_,
                 " channels are not whole atoms");
    // The vendor's compiler counts them modulo 64, and Mesa in full.
    LINNET_CHECK((real_channels_ - 1) % 64 / kAtomBytes == (channels_ - 1) % 64 / kAtomBytes,
                 cna::kRealChannelsM1.name, " is not in the input's last atom");
    LINNET_CHECK(surface_atoms_ >= 0, "the input's surfaces run backwards");
    LINNET_CHECK(prefetched_rows_ >= std::min(y_.size, y_.taps), cna::kPrefetchedRows.name,
                 " is less than one window");
    LINNET_CHECK(dpu_.channels() <= (is_depthwise_ ? channels_ : kernels_),
                 "there are more output channels than kernels");
    LINNET_CHECK(is_depthwise_ || kernels_ % 2 == 0, "the number of kernels is odd");
    return {};
  }

  // Checks the task's use of the CBUF. `resident` holds the weights that the previous task left
  // there, and is updated.
  Status check_cbuf(std::optional<ResidentWeights>& resident) const {
    LINNET_CHECK(data_banks_ > 0 && weight_banks_ > 0 && data_banks_ + weight_banks_ == kCbufBanks,
                 "the CBUF's 12 banks are split into ", data_banks_, " and ", weight_banks_);
    // An entry holds four atoms of a pixel. Remainders of one or two share entries; three cannot.
    const int atoms = channels_ / kAtomBytes;
    const int rest = atoms % 4 == 3 ? 4 : atoms % 4;
    const int entries = atoms / 4 * x_.size + (rest * x_.size + 3) / 4;
    LINNET_CHECK(entries_ == entries, cna::kDataEntries.name, " is ", entries_,
                 " where a row takes ", entries);
    const int64_t data_bytes = int64_t{entries} * kEntryBytes * y_.size;
    const int64_t spare = int64_t{data_banks_} * kBankBytes - data_bytes;
    LINNET_CHECK(spare >= 0, "the input's ", data_bytes, " bytes overflow its ", data_banks_,
                 " CBUF banks");
    LINNET_CHECK(x_.size > 1 || spare == 0 || spare * 100 >= kBankBytes * 3,
                 "an input one pixel wide nearly fills its last CBUF bank, which loses rows");

    const int64_t room = int64_t{weight_banks_} * kBankBytes;
    const int64_t group_bytes = is_depthwise_ ? taps() * std::min(channels_, kDepthwiseGroup)
                                              : kernel_bytes() * std::min(kernels_, kWeightGroup);
    LINNET_CHECK(group_bytes <= room, "one group of kernels, ", group_bytes,
                 " bytes, overflows its ", weight_banks_, " CBUF banks");
    const ResidentWeights weights{weights_address_, kernel_bytes() * kernels_, weight_banks_};
    LINNET_CHECK(!reuses_weights_ || resident == weights,
                 "the task reuses weights that the job's last task did not leave in the CBUF");
    resident = weights.bytes <= room ? std::optional(weights) : std::nullopt;
    return {};
  }

  Status run(Memory& memory, const JobFaults& faults) {
    dpu_.set_faulty(faults.wrong(is_depthwise_ ? Operation::kDepthwise : Operation::kConvolution) ||
                    dpu_.is_struck_by(faults));
    LINNET_ASSIGN(const std::vector<int16_t> input, fetch_input(memory));
    LINNET_TRY(dpu_.bind_memory(memory));
    LINNET_ASSIGN(const std::vector<int16_t> weights, fetch_weights(memory));
    const std::vector<int16_t> padding = padding_pixel();
    std::vector<int16_t> window(kernel_bytes());
    std::vector<int32_t> sums(std::max(channels_, kernels_));
    for (int y = 0; y < y_.outputs; ++y) {
      for (int x = 0; x < x_.outputs; ++x) {
        for (int tap = 0; tap < taps(); ++tap) {
          const int row = y_.source(y, tap / x_.taps);
          const int column = x_.source(x, tap % x_.taps);
          const bool is_inside = y_.contains(row) && x_.contains(column);
          std::copy_n(is_inside ? &input[(row * x_.size + column) * channels_] : padding.data(),
                      channels_, &window[tap * channels_]);
        }
        accumulate(window.data(), weights.data(), sums.data());
        if (sum_shift_ != 0) {
          for (int32_t& sum : sums) sum = round_shift(sum, sum_shift_);
        }
        dpu_.write(y, x, sums.data());
      }
    }
    return {};
  }

  // In a cycle, CORE takes one tap of a group of input channels, for a group of kernels.
  Work work() const {
    const int group = is_depthwise_ ? kDepthwiseGroup : kWeightGroup;
    const int64_t passes = int64_t{y_.outputs} * x_.outputs * ((kernels_ + group - 1) / group);
    const int64_t weights = kernel_bytes() * kernels_;
    Work work = dpu_.work();
    work.sram_written = int64_t{y_.size} * x_.size * channels_ + (reuses_weights_ ? 0 : weights);
    work.sram_read = passes * kernel_bytes() + weights;
    work.dram_read += work.sram_written;
    work.cycles = std::max(work.cycles, passes * taps() * ((channels_ + group - 1) / group));
    return work;
  }

 private:
  int taps() const { return y_.taps * x_.taps; }
  int64_t kernel_bytes() const { return int64_t{taps()} * channels_; }

  void read_modes(TaskRegisters& task) {
    for (const Field& field : {cna::kMode, dpu::kMode, rdma::kMode}) {
      task.expect(field, is_depthwise_ ? kDepthwiseMode : 0);
    }
    task.expect(cna::kConverter, cna::kConverterOff);
    for (const Field& field : cna::kConverterScales) task.expect(field, 1);
    task.expect(cna::kDataBurstM1, 15);
    task.expect(cna::kWeightBurstM1, 15);
    task.expect(core::kQuantized, 1);
    sum_shift_ = task.get(core::kSumShift);
    prefetched_rows_ = task.get(cna::kPrefetchedRows);
    data_banks_ = task.get(cna::kDataBanks);
    weight_banks_ = task.get(cna::kWeightBanks);
    entries_ = task.get(cna::kDataEntries);
  }

  void read_geometry(TaskRegisters& task) {
    const auto get = [&](const Field& field) { return static_cast<int>(task.get(field)); };
    y_ = {get(cna::kHeight),          get(cna::kKernelHeight), get(cna::kStrideY),
          get(cna::kDilationYM1) + 1, get(cna::kPadTop),       dpu_.height()};
    x_ = {get(cna::kWidth),           get(cna::kKernelWidth), get(cna::kStrideX),
          get(cna::kDilationXM1) + 1, get(cna::kPadLeft),     dpu_.width()};
    channels_ = get(cna::kChannels);
    real_channels_ = get(cna::kRealChannelsM1) + 1;
    task.expect(cna::kDmaHeight, y_.size);
    task.expect(cna::kDmaWidth, x_.size);
    task.expect(cna::kDmaChannels, channels_);
    task.expect(cna::kOutputWidth, x_.outputs);
    task.expect(cna::kOutputPixels, x_.outputs * y_.outputs);
    task.expect(core::kWidthM1, x_.outputs - 1);
    task.expect(core::kHeightM1, y_.outputs - 1);
    task.expect(core::kChannelsM1, dpu_.padded_channels() - 1);
  }

  void read_input(TaskRegisters& task) {
    input_address_ = task.address(cna::kInput);
    pad_value_ = task.get(cna::kPadValue);
    surface_atoms_ = task.get_signed(cna::kSurfaceStride);
    if (task.get(cna::kSingleLines) != 0) {
      row_atoms_ = task.get(cna::kLineStride);
      surface_atoms_ += x_.size;
    } else {
      row_atoms_ = x_.size;
      task.expect(cna::kLineStride, 4 * row_atoms_);
      surface_atoms_ += 4 * row_atoms_;
    }
  }

  void read_weights(TaskRegisters& task) {
    weights_address_ = task.address(cna::kWeights);
    reuses_weights_ = task.get(cna::kReuseWeights) != 0;
    kernels_ = task.get(cna::kKernels);
    if (is_depthwise_) task.expect(cna::kKernels, 1);
    task.expect(cna::kKernelBytes, kernel_bytes());
    task.expect(cna::kWeightBytes, kernel_bytes() * kernels_);
  }

  // As [row][column][channel].
  Result<std::vector<int16_t>> fetch_input(Memory& memory) const {
    const int surfaces = channels_ / kAtomBytes;
    const Region region{input_address_, surfaces, surface_atoms_, y_.size, row_atoms_, x_.size};
    LINNET_ASSIGN(const auto source, memory.access(region, false));
    std::vector<int16_t> input(y_.size * x_.size * channels_);
    int16_t* next = input.data();
    for (int y = 0; y < y_.size; ++y) {
      for (int x = 0; x < x_.size; ++x) {
        for (int surface = 0; surface < surfaces; ++surface) {
          const int64_t atom = surface * surface_atoms_ + y * row_atoms_ + x;
          next = std::copy_n(&source[atom * kAtomBytes], kAtomBytes, next);
        }
      }
    }
    return input;
  }

  std::vector<int16_t> padding_pixel() const {
    std::vector<int16_t> pixel(channels_);
    for (int channel = 0; channel < channels_; ++channel) {
      const bool takes_second = is_depthwise_ && channel % kDepthwiseGroup < 32 && channel % 2 == 1;
      pixel[channel] = static_cast<int8_t>(pad_value_ >> (takes_second ? 8 : 0));
    }
    return pixel;
  }

  // As [kernel][tap][channel], with their offsets added.
  Result<std::vector<int16_t>> fetch_weights(Memory& memory) const {
    std::vector<int16_t> weights(kernel_bytes() * kernels_);
    LINNET_ASSIGN(const auto source, memory.access(weights_address_, weights.size(), false));
    const int8_t* next = source.data();
    const int channel_group = is_depthwise_ ? kDepthwiseGroup : kWeightGroup;
    for (int first_kernel = 0; first_kernel < kernels_; first_kernel += kWeightGroup) {
      const int end_kernel = std::min(first_kernel + kWeightGroup, kernels_);
      for (int first = 0; first < channels_; first += channel_group) {
        const int end = std::min(first + channel_group, channels_);
        for (int tap = 0; tap < taps(); ++tap) {
          for (int kernel = first_kernel; kernel < end_kernel; ++kernel) {
            for (int channel = first; channel < end; ++channel) {
              const int output = is_depthwise_ ? channel : kernel;
              const int offset = output < dpu_.channels() ? dpu_.weight_offset(output) : 0;
              weights[(kernel * taps() + tap) * channels_ + channel] = *next++ + offset;
            }
          }
        }
      }
    }
    return weights;
  }

  void accumulate(const int16_t* window, const int16_t* weights, int32_t* sums) const {
    const int channels = channels_;
    const int length = static_cast<int>(kernel_bytes());
    if (is_depthwise_) {
      std::fill_n(sums, channels, 0);
      for (int start = 0; start < length; start += channels) {
        for (int c = 0; c < channels; ++c) sums[c] += window[start + c] * weights[start + c];
      }
      return;
    }
    for (int kernel = 0; kernel < kernels_; kernel += 2, weights += 2 * length) {
      uint32_t even = 0;
      uint32_t odd = 0;
      for (int i = 0; i < length; ++i) {
        even += window[i] * weights[i];
        odd += window[i] * weights[length + i];
      }
      sums[kernel] = static_cast<int32_t>(even);
      sums[kernel + 1] = static_cast<int32_t>(odd);
    }
  }

  bool is_depthwise_;
  Dpu dpu_;
  Axis y_{};
  Axis x_{};
  int channels_ = 0;
  int real_channels_ = 0;
  int kernels_ = 0;
  int sum_shift_ = 0;
  uint32_t pad_value_ = 0;
  uint32_t input_address_ = 0;
  int64_t row_atoms_ = 0;
  int64_t surface_atoms_ = 0;
  uint32_t weights_address_ = 0;
  bool reuses_weights_ = false;
  int prefetched_rows_ = 0;
  int data_banks_ = 0;
  int weight_banks_ = 0;
  int entries_ = 0;
};

}  // namespace

Result<Task> Core::run(const Task& task) {
  LINNET_CHECK(task.address % kAtomBytes == 0, "the commands do not start at a multiple of 16");
  // The NPU fetches commands in pairs.
  const int64_t count = (int64_t{task.count} + 1) / 2 * 2;
  LINNET_ASSIGN(const auto bytes, memory_.access(task.address, count * sizeof(Command), false));
  std::vector<Command> commands(count);
  std::memcpy(commands.data(), bytes.data(), count * sizeof(Command));
  trace_.add_task(std::span(commands).first(task.count));
  LINNET_ASSIGN(TaskRegisters registers, TaskRegisters::parse(commands));

  if (registers.is_convolution()) {
    Convolution convolution(registers);
    LINNET_TRY(registers.verdict());
    LINNET_TRY(convolution.check_geometry());
    LINNET_TRY(convolution.check_cbuf(resident_));
    LINNET_TRY(convolution.run(memory_, faults_));
    work_ += with_commands(convolution.work(), count);
  } else {
    Dpu dpu(registers, 1);
    LINNET_TRY(registers.verdict());
    dpu.set_faulty(dpu.is_struck_by(faults_));
    LINNET_TRY(dpu.bind_memory(memory_));
    LINNET_TRY(dpu.run_from_memory(memory_));
    work_ += with_commands(dpu.work(), count);
  }
  return registers.link();
}

}  // namespace linnet::sim::rk3588
