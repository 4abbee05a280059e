// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/results.h"

#include <cmath>
#include <numeric>

namespace linnet::bench {

Distribution::Distribution(std::vector<double> times) : sorted_(std::move(times)) {
  std::sort(sorted_.begin(), sorted_.end());
}

double Distribution::percentile(double percent) const {
  const double position = percent / 100 * static_cast<double>(sorted_.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted_[below], sorted_[std::min(below + 1, sorted_.size() - 1)],
                   position - std::floor(position));
}

double Distribution::mean() const {
  return std::accumulate(sorted_.begin(), sorted_.end(), 0.0) / static_cast<double>(sorted_.size());
}

double Distribution::deviation() const {
  const double centre = mean();
  double sum = 0;
  for (const double time : sorted_) sum += (time - centre) * (time - centre);
  return std::sqrt(sum / static_cast<double>(sorted_.size()));
}

double Trial::layer_time() const {
  double sum = 0;
  for (const LayerProfile& layer : layers) sum += layer.time;
  return sum;
}

std::vector<const LayerProfile*> Trial::slowest_first() const {
  std::vector<const LayerProfile*> sorted;
  for (const LayerProfile& layer : layers) sorted.push_back(&layer);
  std::ranges::stable_sort(sorted, std::greater(), &LayerProfile::time);
  return sorted;
}

}  // namespace linnet::bench
