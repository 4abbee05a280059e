// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <span>

// Dynamic-range quantization: a float layer with integer weights quantizes its input on each run,
// accumulates in integers, and scales the sums back to float. The rounding is TFLite's.
// Convolutions quantize per image, and GEMMs per row. Like XNNPACK, both use a zero point even if
// the model asks for symmetric inputs, which have up to twice the error. The importer makes
// exceptions for a few int4 and int2 formats; see has_asymmetric_inputs. Recurrent cells follow the
// model's option.

namespace linnet {

// value = scale * (stored - zero_point)
struct DynamicEncoding {
  float scale = 1;
  int32_t zero_point = 0;
  float inverse_scale = 1;
  // The encoding covers only the finite values. A sum that includes an infinity or a NaN must be
  // NaN.
  bool has_non_finite = false;
};

// For finite values from `min` <= 0 to `max` >= 0.
DynamicEncoding encoding_for_range(float min, float max, bool asymmetric);

// Writes one int8_t for each value. Symmetric encodings have no zero point, and never store -128.
DynamicEncoding quantize_dynamically(std::span<const float> values, bool asymmetric,
                                     int8_t* stored);

}  // namespace linnet
