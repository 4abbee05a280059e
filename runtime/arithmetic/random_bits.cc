// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/random_bits.h"

#include <bit>

#include "runtime/arithmetic/portable_kernel.h"
#include "runtime/ops/signal_attributes.h"

namespace linnet {
namespace {

// Threefry 2x32-20, from the same paper as Philox.
std::array<uint32_t, 2> threefry(uint64_t key, uint64_t position) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto halves = std::bit_cast<std::array<uint32_t, 2>>(key);
  const uint32_t keys[] = {halves[0], halves[1], halves[0] ^ halves[1] ^ 0x1bd11bdaU};
  uint32_t a = static_cast<uint32_t>(position) + keys[0];
  uint32_t b = static_cast<uint32_t>(position >> 32) + keys[1];
#pragma GCC unroll 20
  for (uint32_t round = 1; round <= 20; ++round) {
    a += b;
    b = std::rotl(b, kRotations[(round - 1) % 8]) ^ a;
    if (round % 4 != 0) continue;
    a += keys[round / 4 % 3];
    b += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return {a, b};
}

// Returns how many blocks it has used.
template <typename Generate>
uint64_t fill_with_blocks(const PortableCall::Operand& y, const Generate& generate) {
  constexpr size_t kBlockBytes = sizeof generate(0);
  const size_t bytes = y.tensor->bytes();
  const size_t whole = bytes / kBlockBytes;
  auto* words = y.as<uint32_t>();
  for (size_t i = 0; i < whole; ++i) {
    for (const uint32_t word : generate(i)) *words++ = word;
  }
  if (bytes % kBlockBytes == 0) return whole;
  std::memcpy(words, generate(whole).data(), bytes % kBlockBytes);
  return whole + 1;
}

// The state is a key, a position, and perhaps Philox's stream, which is otherwise the key.
void random_bits(const PortableCall& call, int64_t /*first*/, int64_t /*last*/) {
  const std::span state(call.input(0).as<const uint64_t>(), call.input(0).shape()[0]);
  const uint64_t key = state[0];
  const uint64_t position = state[1];
  const uint64_t stream = state.size() > 2 ? state[2] : key;
  const uint64_t blocks =
      call.node.get<BitGenerator>().kind == BitGenerator::Kind::kThreefry
          ? fill_with_blocks(call.output(1),
                             [=](uint64_t i) { return threefry(key, position + i); })
          : fill_with_blocks(call.output(1),
                             [=](uint64_t i) { return philox(key, position + i, stream); });
  auto* next = call.output(0).as<uint64_t>();
  std::copy(state.begin(), state.end(), next);
  next[1] += blocks;
}

constexpr PortableKernel kKernels[] = {{Op::kRandomBits, random_bits}};

}  // namespace

std::span<const PortableKernel> random_bit_kernels() { return kKernels; }

}  // namespace linnet
