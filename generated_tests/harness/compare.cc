// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/compare.h"

#include <android/NeuralNetworks.h>

#include <cmath>
#include <cstring>
#include <sstream>

namespace linnet::conformance {
namespace {

template <typename... Parts>
[[noreturn]] void fail(size_t output, const Parts&... parts) {
  std::ostringstream text;
  text.precision(9);
  ((text << "output " << output) << ... << parts);
  throw Failure(text.str());
}

std::string to_text(const Indices& indices) {
  std::string text;
  for (uint32_t index : indices) text += (text.empty() ? "" : ", ") + std::to_string(index);
  return "[" + text + "]";
}

Indices coordinates(size_t element, Indices dimensions) {
  for (auto size = dimensions.rbegin(); size != dimensions.rend(); ++size) {
    const size_t outer = element / *size;
    *size = element % *size;
    element = outer;
  }
  return dimensions;
}

template <typename T>
std::vector<double> widen(std::span<const uint8_t> bytes) {
  std::vector<double> values(bytes.size() / sizeof(T));
  for (size_t i = 0; i < values.size(); ++i) {
    T value;
    std::memcpy(&value, &bytes[i * sizeof(T)], sizeof(T));
    values[i] = value;
  }
  return values;
}

// The harness has its own float16 conversion, since the runtime's is under test.
double from_half(int bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(exponent ? 1024 + fraction : 2 * fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
  return bits >> 15 ? -magnitude : magnitude;
}

// Quantized elements are not dequantized, so their tolerance is in LSBs.
std::vector<double> elements(int32_t type, std::span<const uint8_t> bytes) {
  switch (type) {
    case ANEURALNETWORKS_TENSOR_FLOAT32:
      return widen<float>(bytes);
    case ANEURALNETWORKS_TENSOR_FLOAT16: {
      std::vector<double> values = widen<uint16_t>(bytes);
      for (double& value : values) value = from_half(static_cast<int>(value));
      return values;
    }
    case ANEURALNETWORKS_INT32:
    case ANEURALNETWORKS_TENSOR_INT32:
      return widen<int32_t>(bytes);
    case ANEURALNETWORKS_TENSOR_QUANT16_ASYMM:
      return widen<uint16_t>(bytes);
    case ANEURALNETWORKS_TENSOR_QUANT16_SYMM:
      return widen<int16_t>(bytes);
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED:
    case ANEURALNETWORKS_TENSOR_QUANT8_SYMM:
      return widen<int8_t>(bytes);
    default:
      return widen<uint8_t>(bytes);
  }
}

void compare_elements(size_t output, const Operand& operand, const std::vector<double>& actual) {
  const std::vector<double> expected = elements(operand.type, *operand.data);
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double allowed = operand.atol + operand.rtol * std::abs(expected[i]);
    if (std::abs(actual[i] - expected[i]) <= allowed) continue;
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return;
  fail(output, ", element ", to_text(coordinates(first, operand.dimensions)), ": expected ",
       expected[first], ", actual ", actual[first], " (", wrong, " of ", expected.size(),
       " are wrong)");
}

void compare_frequencies(size_t output, const Operand& operand, const std::vector<double>& drawn) {
  const size_t draws = operand.dimensions[1];
  const size_t classes = operand.probabilities.size() / operand.dimensions[0];
  std::vector<double> frequencies(operand.probabilities.size());
  for (size_t i = 0; i < drawn.size(); ++i) {
    if (drawn[i] < 0 || drawn[i] >= static_cast<double>(classes)) {
      fail(output, ", element ", to_text(coordinates(i, operand.dimensions)),
           ": expected a class below ", classes, ", actual ", drawn[i]);
    }
    frequencies[i / draws * classes + static_cast<size_t>(drawn[i])] += 1.0 / draws;
  }
  for (size_t i = 0; i < frequencies.size(); ++i) {
    if (std::abs(frequencies[i] - operand.probabilities[i]) <= operand.atol) continue;
    fail(output, ", row ", i / classes, ", frequency of class ", i % classes, ": expected ",
         operand.probabilities[i], ", actual ", frequencies[i]);
  }
}

}  // namespace

void compare_shape(size_t output, const Operand& expected, const Indices& actual) {
  if (actual == expected.dimensions) return;
  fail(output, ", shape: expected ", to_text(expected.dimensions), ", actual ", to_text(actual));
}

void compare_values(size_t output, const Operand& expected, std::span<const uint8_t> actual) {
  const std::vector<double> values = elements(expected.type, actual.first(expected.data->size()));
  if (expected.check == Check::Elements) compare_elements(output, expected, values);
  if (expected.check == Check::Frequencies) compare_frequencies(output, expected, values);
}

}  // namespace linnet::conformance
