#pragma once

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
        first(static_cast<int64_t>(1.5 + bands.lowest_hertz / hertz_per_bin)),
        end(static_cast<int64_t>(bands.highest_hertz / hertz_per_bin) + 1) {}

  double hertz_per_bin;
  int64_t first;
  int64_t end;
};

struct BitGenerator {
  enum class Kind : int32_t { kPhilox, kThreefry };
  Kind kind = Kind::kPhilox;
};

// A larger difference fails the run.
struct Tolerance {
  float most = 0;
};

}  // namespace linnet
