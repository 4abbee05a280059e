#pragma once

#include <vector>

namespace linnet::rocket {

// The time grows with the square of this. More units than that are all one strand.
inline constexpr int kMostUnitsToCompare = 4096;

// Groups units of work into strands: chains that can run as one job without making anything wait
// longer. `producers` lists, for each unit, the earlier ones whose results it needs. Each strand
// comes after those that it depends on, and units that could run side by side never share one.
std::vector<std::vector<int>> form_strands(const std::vector<std::vector<int>>& producers);

}  // namespace linnet::rocket
