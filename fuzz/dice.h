// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <vector>

// libFuzzer's own mutations, of plain bytes.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace linnet::fuzz {

// A mutator's random choices. Integers are small or huge, since sizes in between would only make
// slow models.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <typename List>
  auto& pick(List&& list) {
    return list[below(std::size(list))];
  }

  int32_t integer() {
    static constexpr int32_t kEdges[] = {INT32_MIN, -(1 << 30), -(1 << 16), 1 << 16,
                                         46341,     1 << 29,    1 << 30,    INT32_MAX};
    static constexpr int32_t kPowersOfTwo[] = {-128, 16, 32, 64, 128, 256};
    if (!one_in(3)) return static_cast<int32_t>(below(12)) - 2;
    const auto nudge = static_cast<uint32_t>(below(3)) - 1;
    return static_cast<int32_t>((one_in(2) ? pick(kEdges) : pick(kPowersOfTwo)) + nudge);
  }

  float real() {
    static constexpr float kEdges[] = {0, 1, 1e-45F, 1e-38F, 3.4e38F, INFINITY, NAN};
    const float size =
        one_in(2) ? pick(kEdges) : std::ldexp(1.3F, static_cast<int>(below(80)) - 40);
    return one_in(4) ? -size : size;
  }

  int32_t word() { return one_in(4) ? std::bit_cast<int32_t>(real()) : integer(); }

  // Overwrites one aligned word, if there is one.
  void poke(std::span<uint8_t> bytes) {
    const int32_t value = word();
    if (bytes.size() < sizeof value) return;
    std::memcpy(&bytes[below(bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
  }

  template <typename T>
  void insert_into(std::vector<T>& list, T item) {
    list.insert(list.begin() + below(list.size() + 1), std::move(item));
  }
  template <typename T>
  void erase_from(std::vector<T>& list) {
    if (!list.empty()) list.erase(list.begin() + below(list.size()));
  }

 private:
  std::minstd_rand random_;
};

}  // namespace linnet::fuzz
