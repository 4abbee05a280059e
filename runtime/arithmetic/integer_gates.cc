#include "runtime/arithmetic/integer_gates.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <iterator>

namespace linnet {
namespace {

template <int kIntegerBits>
int16_t tanh_with(int16_t x) {
  return gemmlowp::tanh(gemmlowp::FixedPoint<int16_t, kIntegerBits>::FromRaw(x)).raw();
}

}  // namespace

int16_t fixed_sigmoid(int16_t x) {
  return gemmlowp::logistic(gemmlowp::FixedPoint<int16_t, kGateIntegerBits>::FromRaw(x)).raw();
}

int16_t fixed_tanh(int16_t x, int integer_bits) {
  constexpr int16_t (*kByIntegerBits[])(int16_t) = {tanh_with<0>, tanh_with<1>, tanh_with<2>,
                                                    tanh_with<3>, tanh_with<4>, tanh_with<5>,
                                                    tanh_with<6>};
  // Beyond six integer bits tanh is flat, so saturating loses nothing.
  const int bits = std::min<int>(integer_bits, std::ssize(kByIntegerBits) - 1);
  return kByIntegerBits[bits](saturate_to_int16(x * (int64_t{1} << (integer_bits - bits))));
}

}  // namespace linnet
