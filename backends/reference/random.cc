// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/random.h"

#include <array>
#include <cmath>
#include <numbers>
#include <random>

#include "runtime/arithmetic/random_bits.h"
#include "runtime/ops/recurrent_attributes.h"

namespace linnet::reference {
namespace {

// A stream of random words, four for each counter position. The first seed is the key, and the
// second the upper half of the counter.
class Philox {
 public:
  static constexpr int kBlockWords = 4;

  Philox(Seeds seeds, uint64_t position)
      : key_(seeds.first), stream_(seeds.second), position_(position) {
    if (key_ == 0 && stream_ == 0) {
      std::random_device entropy;
      key_ = uint64_t{entropy()} << 32 | entropy();
    }
  }

  // In [0, 1), from the low bits of one word or of two.
  float next_float() { return static_cast<float>(next_word() & 0x7fffff) * 0x1p-23F; }
  double next_double() {
    const uint64_t high = next_word() & 0xfffff;
    return static_cast<double>(high << 32 | next_word()) * 0x1p-52;
  }

 private:
  uint32_t next_word() {
    if (used_ == kBlockWords) next_block();
    return block_[used_++];
  }

  void next_block() {
    block_ = philox(key_, position_++, stream_);
    used_ = 0;
  }

  uint64_t key_;
  uint64_t stream_;
  uint64_t position_;
  std::array<uint32_t, kBlockWords> block_{};
  int used_ = kBlockWords;
};

// Starts at the position that an input gives, and tells the next run to start `blocks` further on.
Philox reserve_stream(const Call& call, Seeds seeds, size_t position_input, uint64_t blocks) {
  const uint64_t position =
      call.has_input(position_input) ? call.input(position_input).integer(0) : 0;
  if (call.output_count() > 1) {
    call.output(1).set_integer(0, static_cast<int64_t>(position + blocks));
  }
  return {seeds, position};
}

Philox word_for_each_output(const Call& call) {
  return reserve_stream(call, call.get<Seeds>(), 1,
                        divide_up(call.output().size(), Philox::kBlockWords));
}

// The running sums of exp(logit). A logit that is not finite has probability 0.
void accumulate_odds(std::span<const float> logits, std::span<double> sums) {
  double largest = -INFINITY;
  for (const float logit : logits) {
    if (std::isfinite(logit)) largest = std::max<double>(largest, logit);
  }
  double total = 0;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (std::isfinite(logits[i])) total += std::exp(logits[i] - largest);
    sums[i] = total;
  }
}

}  // namespace

Status random_multinomial(Call& call) {
  constexpr uint64_t kBlocksReservedPerSample = 512;
  const std::span<const float> logits = call.reals(call.input(0));
  const int64_t classes = call.input(0).shape()[1];
  const View y = call.output();
  const int64_t batches = y.shape()[0];
  const int64_t samples = y.shape()[1];
  Philox generator =
      reserve_stream(call, {call.input(1).integer(0), call.input(1).integer(1)}, 2,
                     batches * round_up(samples, Philox::kBlockWords) * kBlocksReservedPerSample);
  const std::span<double> sums = call.scratch<double>(classes);
  for (int64_t batch = 0; batch < batches; ++batch) {
    accumulate_odds(logits.subspan(batch * classes, classes), sums);
    LINNET_CHECK(sums.back() > 0, "row ", batch, " has no finite logit");
    for (int64_t sample = 0; sample < samples; ++sample) {
      const double target = generator.next_double() * sums.back();
      y.set_integer(batch * samples + sample,
                    std::upper_bound(sums.begin(), sums.end() - 1, target) - sums.begin());
    }
  }
  return {};
}

// The Box-Muller transform.
Status random_normal(Call& call) {
  Philox generator = word_for_each_output(call);
  const View y = call.output();
  const int64_t size = y.size();
  for (int64_t i = 0; i < size; i += 2) {
    const float radius = std::sqrt(-2 * std::log(std::max(generator.next_float(), 1e-7F)));
    const auto angle = static_cast<float>(2 * std::numbers::pi * generator.next_float());
    const float sine = std::sin(angle);
    const float cosine = std::cos(angle);
    y.set_real(i, radius * sine);
    if (i + 1 < size) y.set_real(i + 1, radius * cosine);
  }
  return {};
}

Status random_uniform(Call& call) {
  Philox generator = word_for_each_output(call);
  const View y = call.output();
  for (int64_t i = 0, size = y.size(); i < size; ++i) y.set_real(i, generator.next_float());
  return {};
}

}  // namespace linnet::reference
