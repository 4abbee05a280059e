// SPDX-License-Identifier: Apache-2.0

#include <farmhash.h>

#include "backends/reference/kernel.h"
#include "runtime/ops/block_scales.h"
#include "runtime/ops/recurrent_attributes.h"

namespace linnet::reference {
namespace {

int64_t row_size(const View& view) { return view.shape().product(1, view.shape().rank()); }

void copy_row(const View& table, int64_t row, const View& y, int64_t place) {
  const int64_t size = row_size(table);
  if (table.type() == y.type()) {
    std::copy(table.address_of(row * size), table.address_of((row + 1) * size),
              y.address_of(place * size));
    return;
  }
  for (int64_t i = 0; i < size; ++i) y.set_real(place * size + i, table.real(row * size + i));
}

Status embedding_lookup(Call& call) {
  const View ids = call.input(0);
  const View table = call.input(1);
  for (int64_t i = 0; i < ids.size(); ++i) {
    const int64_t id = ids.integer(i);
    LINNET_CHECK(id >= 0 && id < table.shape()[0], "id ", id, " is outside a table of ",
                 table.shape()[0], " rows");
    if (!call.has_input(2)) {
      copy_row(table, id, call.output(), i);
      continue;
    }
    const View scales = call.input(2);
    for (int64_t column = 0, size = row_size(table); column < size; ++column) {
      call.output().set_real(
          i * size + column,
          table.real(id * size + column) *
              scales.real(block_index(table.shape(), scales.shape(), id, column)));
    }
  }
  return {};
}

// The place of a key among ascending keys, or -1.
int64_t find_key(const View& keys, int64_t key) {
  int64_t first = 0;
  int64_t last = keys.size();
  while (first < last) {
    const int64_t middle = (first + last) / 2;
    if (keys.integer(middle) == key) return middle;
    if (keys.integer(middle) < key) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return -1;
}

Status hashtable_lookup(Call& call) {
  const View lookups = call.input(0);
  const View y = call.output(0);
  std::fill(y.address_of(0), y.address_of(y.size()), std::byte{0});
  for (int64_t i = 0; i < lookups.size(); ++i) {
    const int64_t row = find_key(call.input(1), lookups.integer(i));
    if (row >= 0) copy_row(call.input(2), row, y, i);
    call.output(1).set_integer(i, row >= 0 ? 1 : 0);
  }
  return {};
}

// Whether the weighted fingerprints of the input's rows, each hashed with the seed as a prefix, sum
// to more than zero.
bool lsh_bit(const Call& call, float seed, std::span<char> key) {
  const View x = call.input(1);
  const bool is_weighted = call.has_input(2) && call.input(2).size() > 0;
  const auto row_bytes = static_cast<int64_t>(key.size() - sizeof seed);
  std::memcpy(key.data(), &seed, sizeof seed);
  double score = 0;
  for (int64_t row = 0; row < x.shape()[0]; ++row) {
    std::copy_n(x.as<char>() + row * row_bytes, row_bytes, key.data() + sizeof seed);
    const auto fingerprint = static_cast<int64_t>(util::Fingerprint64(key.data(), key.size()));
    score += (is_weighted ? call.input(2).real(row) : 1) * static_cast<double>(fingerprint);
  }
  return score > 0;
}

Status lsh_projection(Call& call) {
  using Kind = LshProjection::Kind;
  const Kind kind = call.get<LshProjection>().kind;
  const View seeds = call.input(0);
  const View x = call.input(1);
  const View y = call.output();
  const int bits = seeds.shape()[1];
  const std::span<char> key =
      call.scratch<char>(sizeof(float) + row_size(x) * element_size(x.type()));
  for (int64_t hash = 0; hash < seeds.shape()[0]; ++hash) {
    // The hash's number goes above its bits, so that no two hashes share a value.
    int64_t signature = kind == Kind::kSparse ? hash : 0;
    for (int64_t at = hash * bits; at < (hash + 1) * bits; ++at) {
      const int bit = lsh_bit(call, static_cast<float>(seeds.real(at)), key) ? 1 : 0;
      signature = signature * 2 + bit;
      if (kind == Kind::kDense) y.set_integer(at, bit);
    }
    if (kind != Kind::kDense) y.set_integer(hash, signature);
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kEmbeddingLookup, embedding_lookup},
    {Op::kHashtableLookup, hashtable_lookup},
    {Op::kLshProjection, lsh_projection},
};

}  // namespace

std::span<const Kernel> lookup_kernels() { return kKernels; }

}  // namespace linnet::reference
