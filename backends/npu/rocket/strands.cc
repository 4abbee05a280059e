#include "backends/npu/rocket/strands.h"

#include <algorithm>
#include <numeric>

namespace linnet::rocket {

std::vector<std::vector<int>> form_strands(const std::vector<std::vector<int>>& producers) {
  const int count = static_cast<int>(producers.size());
  if (count > kMostUnitsToCompare) {
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    return {all};
  }
  // needs[a][b]: whether a is b or depends on it, however indirectly.
  std::vector<std::vector<bool>> needs(count, std::vector<bool>(count));
  std::vector<std::vector<int>> consumers(count);
  for (int unit = 0; unit < count; ++unit) {
    needs[unit][unit] = true;
    for (const int producer : producers[unit]) {
      consumers[producer].push_back(unit);
      for (int other = 0; other <= producer; ++other) {
        if (needs[producer][other]) needs[unit][other] = true;
      }
    }
  }

  std::vector<std::vector<int>> strands;
  std::vector<int> strand_of(count, -1);
  const auto can_follow = [&](int last, int unit) {
    const std::vector<int>& strand = strands[strand_of[last]];
    const auto is_ready = [&](int producer) { return needs[last][producer]; };
    const auto waits_anyway = [&](int consumer) {
      return strand_of[consumer] == strand_of[last] || needs[consumer][unit];
    };
    return strand.back() == last &&
           std::all_of(producers[unit].begin(), producers[unit].end(), is_ready) &&
           std::all_of(strand.begin(), strand.end(), [&](int member) {
             return std::all_of(consumers[member].begin(), consumers[member].end(), waits_anyway);
           });
  };
  for (int unit = 0; unit < count; ++unit) {
    const auto latest = std::max_element(producers[unit].begin(), producers[unit].end());
    if (latest != producers[unit].end() && can_follow(*latest, unit)) {
      strand_of[unit] = strand_of[*latest];
    } else {
      strand_of[unit] = static_cast<int>(strands.size());
      strands.emplace_back();
    }
    strands[strand_of[unit]].push_back(unit);
  }
  return strands;
}

}  // namespace linnet::rocket
