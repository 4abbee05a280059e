// SPDX-License-Identifier: Apache-2.0

// The NPU's weight compression. A stream is a series of slices, packed from each byte's lowest bit.
// A slice maps every weight to an index, through a palette of the commonest weights, and writes the
// indices in a Rice code: quotients in unary, remainders in binary. It may leave out zeros, and
// write their run lengths in a second Rice code. This encoder chooses the cheapest palette and
// codes for each slice.
#include "backends/npu/ethosu/weight_coder.h"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

constexpr size_t kSliceWeights = 4096;
constexpr int kSymbols = 512;
constexpr int kMaxPalette = 32;
constexpr int kMaxQuotient = 31;
// Special values of a slice's first field, which otherwise holds the remainder bits of zero runs.
constexpr int kNoZeroRuns = 6;
constexpr int kEndOfStream = 7;
// A special value of the field for the indices' remainder bits.
constexpr int kPlainIndices = 7;

class BitWriter {
 public:
  explicit BitWriter(std::vector<uint8_t>& bytes) : bytes_(bytes) {}

  // Takes the low bits of the value, at most 16.
  void put(uint32_t value, int count) {
    pending_ |= (value & ((1U << count) - 1)) << count_;
    for (count_ += count; count_ >= 8; count_ -= 8, pending_ >>= 8) bytes_.push_back(pending_);
  }
  void pad_with_ones() {
    put(0xff, -count_ & 7);
    bytes_.resize(round_up(bytes_.size(), 16), 0xff);
  }

 private:
  std::vector<uint8_t>& bytes_;
  uint32_t pending_ = 0;
  int count_ = 0;
};

// Sign and magnitude, with the sign in the lowest bit.
uint16_t symbol_of(int weight) { return std::abs(weight) * 2 + (weight < 0 ? 1 : 0); }

struct Frequency {
  uint16_t symbol;
  int count;
};

// How a slice writes its symbols.
struct IndexCode {
  std::vector<uint16_t> palette;
  // Any other symbol's index is the palette's size plus its distance from this one.
  int first_direct = 0;
  int symbol_bits = 2;
  int remainder_bits = 0;
  bool is_truncated = false;  // No quotient is above 2, which then needs no end mark.
  bool is_plain = false;      // All quotients are 0, and left out.
  int bits = INT32_MAX;

  int direct_index(int symbol) const { return symbol - first_direct + std::ssize(palette); }
};

// Keeps in `best` the cheapest code for that palette, if it beats what is there.
void try_palette(std::span<const Frequency> commonest_first, int palette_size, IndexCode& best) {
  IndexCode code{.first_direct = 31};
  int largest_symbol = 0;
  for (int rank = 0; rank < std::ssize(commonest_first); ++rank) {
    const int symbol = commonest_first[rank].symbol;
    code.first_direct = std::min(code.first_direct, symbol);
    if (rank < palette_size) code.palette.push_back(symbol);
    if (rank < palette_size || palette_size == 0) largest_symbol = std::max(largest_symbol, symbol);
  }
  code.symbol_bits = std::max<int>(std::bit_width<unsigned>(largest_symbol), 2);
  const auto index_at = [&](int rank) {
    return rank < palette_size ? rank : code.direct_index(commonest_first[rank].symbol);
  };
  int largest = 0;
  int total = 0;
  for (int rank = 0; rank < std::ssize(commonest_first); ++rank) {
    largest = std::max(largest, index_at(rank));
    total += commonest_first[rank].count;
  }
  if (largest >= kSymbols) return;
  const auto offer = [&](int remainder_bits, bool is_truncated, bool is_plain, int quotient_bits) {
    const int bits = palette_size * code.symbol_bits + total * remainder_bits + quotient_bits;
    if (bits >= best.bits) return;
    best = code;
    best.remainder_bits = remainder_bits;
    best.is_truncated = is_truncated;
    best.is_plain = is_plain;
    best.bits = bits;
  };
  if (palette_size == 0) offer(code.symbol_bits, false, true, 0);
  if (palette_size == std::ssize(commonest_first)) {
    offer(std::bit_width<unsigned>(palette_size - 1), false, true, 0);
  }
  for (int shift = 0; shift <= 5; ++shift) {
    if (largest >> shift > kMaxQuotient) continue;
    const bool is_truncated = largest >> shift <= 2;
    int bits = total;
    for (int rank = 0; rank < std::ssize(commonest_first); ++rank) {
      const int quotient = index_at(rank) >> shift;
      bits += commonest_first[rank].count * (is_truncated ? std::min(quotient, 1) : quotient);
    }
    offer(shift, is_truncated, false, bits);
  }
}

IndexCode choose_index_code(std::span<const Frequency> commonest_first) {
  IndexCode best;
  try_palette(commonest_first, 0, best);
  for (const int limit : {2, 8, kMaxPalette}) {
    const int size = std::min<int>(limit, commonest_first.size());
    if (size >= 2) try_palette(commonest_first, size, best);
  }
  return best;
}

// Rice-codes one of a slice's two sequences: indices or zero runs. Quotients are written in chunks
// with a fixed number of slots, and one may continue into the next chunk. A chunk's remainders
// follow the next chunk.
class RiceSequence {
 public:
  RiceSequence(std::span<const uint16_t> numbers, int remainder_bits)
      : numbers_(numbers), remainder_bits_(remainder_bits) {}

  int position() const { return static_cast<int>(position_); }
  bool has_more() const { return position_ < numbers_.size(); }
  bool has_remainders() const { return written_ < position_; }

  // How much of the current quotient the next slot holds, up to `capacity`. A slot that is not full
  // ends the number, as does any slot with `always_ends`.
  int fill_slot(int capacity, bool always_ends) {
    if (!has_more()) return 0;
    const int amount = std::min((numbers_[position_] >> remainder_bits_) - sent_, capacity);
    sent_ += amount;
    if (amount < capacity || always_ends) {
      ++position_;
      sent_ = 0;
    }
    return amount;
  }

  void write_remainders(int end, BitWriter& writer) {
    for (; static_cast<int>(written_) < end; ++written_) {
      writer.put(numbers_[written_], remainder_bits_);
    }
  }

 private:
  std::span<const uint16_t> numbers_;
  int remainder_bits_;
  size_t position_ = 0;
  size_t written_ = 0;
  int sent_ = 0;
};

// Interleaves the two sequences in the order in which the NPU's decoder reads them.
void write_chunks(RiceSequence indices, RiceSequence runs, const IndexCode& code, int run_bits,
                  BitWriter& writer) {
  const bool has_runs = runs.has_more();
  const int index_slots = code.is_plain && code.remainder_bits > 5 ? 8 : 12;
  const int run_slots = run_bits < 3 ? 12 : 8;
  while (indices.has_more() || runs.has_more() || indices.has_remainders() ||
         runs.has_remainders()) {
    const int indices_before = indices.position();
    const int runs_before = runs.position();
    // The decoder pauses whichever sequence is ahead.
    const int lead = has_runs ? indices_before - runs_before : 0;
    uint32_t seconds = 0;
    int second_count = 0;
    if (indices.has_more() && lead < 8) {
      // A slot is 0, 1 or 2: a first bit, and if that is set a second one, which comes later.
      uint32_t firsts = 0;
      for (int slot = 0; slot < index_slots; ++slot) {
        const int amount = indices.fill_slot(2, code.is_truncated);
        if (amount == 0) continue;
        firsts |= 1U << slot;
        seconds |= (amount - 1) << second_count++;
      }
      if (!code.is_plain) writer.put(firsts, index_slots);
    }
    if (runs.has_more() && lead >= 0) {
      uint32_t slots = 0;
      for (int slot = 0; slot < run_slots; ++slot) slots |= runs.fill_slot(1, false) << slot;
      writer.put(slots, run_slots);
    }
    writer.put(seconds, second_count);
    indices.write_remainders(indices_before, writer);
    runs.write_remainders(runs_before, writer);
  }
}

// The lengths of the zero runs before, between and after the other weights. A slice needs one
// index, so if all weights are zero, the first is coded as a weight.
std::vector<uint16_t> zero_runs_of(std::span<const int16_t> weights) {
  std::vector<uint16_t> runs{0};
  for (const int16_t weight : weights) {
    if (weight == 0) {
      ++runs.back();
    } else {
      runs.push_back(0);
    }
  }
  if (runs.size() == 1) runs = {0, static_cast<uint16_t>(runs[0] - 1)};
  return runs;
}

struct SliceCode {
  IndexCode indices;
  std::vector<uint16_t> runs = {};
  int run_bits = kNoZeroRuns;
};

SliceCode choose_slice_code(std::span<const int16_t> weights) {
  std::array<int, kSymbols> counts{};
  for (const int16_t weight : weights) ++counts[symbol_of(weight)];
  std::vector<Frequency> frequencies;
  for (uint16_t symbol = 0; symbol < kSymbols; ++symbol) {
    if (counts[symbol] != 0) frequencies.push_back({symbol, counts[symbol]});
  }
  std::stable_sort(frequencies.begin(), frequencies.end(),
                   [](const Frequency& a, const Frequency& b) { return a.count > b.count; });
  SliceCode best{choose_index_code(frequencies)};
  // Run lengths cost at least a bit per nonzero weight, so they never pay with few zeros.
  if (counts[0] < std::ssize(weights) / 8) return best;

  std::erase_if(frequencies, [](const Frequency& each) { return each.symbol == 0; });
  if (frequencies.empty()) frequencies.push_back({0, 1});
  const SliceCode sparse{choose_index_code(frequencies), zero_runs_of(weights)};
  int least = best.indices.bits;
  for (int shift = 0; shift <= 3; ++shift) {
    int bits = sparse.indices.bits;
    for (const uint16_t run : sparse.runs) bits += (run >> shift) + 1 + shift;
    if (bits >= least) continue;
    least = bits;
    best = sparse;
    best.run_bits = shift;
  }
  return best;
}

void write_slice(std::span<const int16_t> weights, BitWriter& writer) {
  const SliceCode slice = choose_slice_code(weights);
  const IndexCode& code = slice.indices;
  std::array<uint16_t, kSymbols> index_of;
  for (int symbol = 0; symbol < kSymbols; ++symbol) index_of[symbol] = code.direct_index(symbol);
  for (size_t rank = 0; rank < code.palette.size(); ++rank) index_of[code.palette[rank]] = rank;
  std::vector<uint16_t> indices;
  indices.reserve(weights.size());
  for (const int16_t weight : weights) {
    if (weight != 0 || slice.runs.empty()) indices.push_back(index_of[symbol_of(weight)]);
  }
  if (indices.empty()) indices.push_back(index_of[0]);

  writer.put(slice.run_bits, 3);
  writer.put(indices.size() - 1, 15);
  writer.put(code.is_plain ? kPlainIndices : code.remainder_bits, 3);
  writer.put(code.is_truncated ? 1 : 0, 1);
  writer.put(1, 1);  // A new palette follows.
  writer.put(code.first_direct, 5);
  writer.put(code.palette.empty() ? 0 : code.palette.size() - 1, 5);
  writer.put(code.symbol_bits - 2, 3);
  for (const uint16_t symbol : code.palette) writer.put(symbol, code.symbol_bits);
  write_chunks({indices, code.remainder_bits}, {slice.runs, slice.run_bits}, code, slice.run_bits,
               writer);
}

}  // namespace

void compress_weights(std::span<const int16_t> weights, std::vector<uint8_t>& stream) {
  BitWriter writer(stream);
  for (size_t first = 0; first < weights.size(); first += kSliceWeights) {
    write_slice(weights.subspan(first, std::min(kSliceWeights, weights.size() - first)), writer);
  }
  writer.put(kEndOfStream, 3);
  writer.pad_with_ones();
}

}  // namespace linnet::ethosu
