#pragma once

#include <cstdint>
#include <span>

// "Dynamic range" arithmetic: a float layer with 8-bit weights quantizes its activations as they
// come, sums in integers, and scales the sums back. The rounding is TFLite's. Convolutions give
// each image an asymmetric encoding, and matrix products each row, whatever the model asks for: a
// symmetric one has up to twice the error, and XNNPACK does the same. Recurrent cells obey the
// model.

namespace linnet {

// value = scale * (stored - zero_point)
struct DynamicEncoding {
  float scale = 1;
  int32_t zero_point = 0;
  float inverse_scale = 1;
  // The encoding covers only the finite values. A sum that takes in one of the others is NaN.
  bool has_non_finite = false;
};

// For finite values from `min` <= 0 to `max` >= 0.
DynamicEncoding encoding_for_range(float min, float max, bool asymmetric);

// Writes one int8_t for each value. Symmetric encodings have no zero point, and never store -128.
DynamicEncoding quantize_dynamically(std::span<const float> values, bool asymmetric,
                                     int8_t* stored);

}  // namespace linnet
