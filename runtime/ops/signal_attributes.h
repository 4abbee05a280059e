// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <cstdint>

namespace linnet {

// Triangular filters, spaced evenly in mels.
struct MelBands {
  float lowest_hertz = 20;
  float highest_hertz = 4000;
  int32_t count = 40;
};

// The bins of a spectrum from 0 Hz to half the sample rate that fall into some band.
struct MelBins {
  MelBins(const MelBands& bands, int64_t bins, int64_t sample_rate)
      : hertz_per_bin(0.5 * static_cast<double>(sample_rate) / static_cast<double>(bins - 1)),
        is_too_narrow(bands.highest_hertz / hertz_per_bin >= static_cast<double>(bins)) {
    if (is_too_narrow) return;
    const auto lowest =
        static_cast<int32_t>(std::min<double>(1.5 + bands.lowest_hertz / hertz_per_bin, INT32_MAX));
    count = std::max(static_cast<int32_t>(bands.highest_hertz / hertz_per_bin) + 1 - lowest, 0);
    if (count > 0) first = lowest;
  }

  double hertz_per_bin;
  bool is_too_narrow;  // The bands reach beyond the spectrum, and then no bin counts.
  int32_t first = 0;
  int32_t count = 0;
};

struct BitGenerator {
  enum class Kind : int32_t { kPhilox, kThreefry };
  Kind kind = Kind::kPhilox;
};

// For NUMERIC_VERIFY: a larger difference fails the run.
struct Tolerance {
  float most = 0;
};

}  // namespace linnet
