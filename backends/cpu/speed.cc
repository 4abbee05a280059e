// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/speed.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "backends/cpu/target.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

// The inner loops' peak MACs per cycle.
struct Peak {
  std::string_view isa;
  bool is_in_order;
  MacRates floats;
  MacRates eight_bit;
};

// Arm's rows follow the table of inner loops in docs/arm.md, with one FMLA a cycle if in order.
// x86's GEMM figures are those of two vector units; its depthwise figures are round guesses.
constexpr Peak kPeaks[] = {
    {"generic", false, {4, 2}, {4, 2}},        {"generic", true, {2, 1}, {2, 1}},
    {"neon", false, {8, 8}, {4, 4}},           {"neon", true, {4, 2.4}, {3.4, 2}},
    {"neondot", false, {8, 8}, {30, 4.7}},     {"neondot", true, {4, 2.4}, {11.4, 1.4}},
    {"neondotwide", false, {8, 8}, {30, 4.7}}, {"neondotwide", true, {4, 2.4}, {10, 1.4}},
    {"neoni8mm", false, {8, 8}, {55, 5}},      {"neoni8mm", true, {4, 2.4}, {20, 1.5}},
    {"avx2", false, {16, 8}, {26, 8}},         {"avxvnni", false, {16, 8}, {64, 12}},
    {"avx512", false, {32, 16}, {52, 16}},     {"avx512vnni", false, {32, 16}, {128, 24}},
};

// The rest of a layer's time goes to edges, epilogues and cache misses.
constexpr double kFractionOfPeak = 0.6;

}  // namespace

double Speed::nanoseconds_for(const Graph& graph, const Node& node) const {
  constexpr double kCallNs = 20;
  constexpr double kLeastNsPerThread = 4000;
  constexpr double kGainPerFurtherThread = 0.8;
  double serial_ns = static_cast<double>(count_bytes(graph, node)) / bytes;
  if (const int64_t macs = count_macs(graph, node); macs > 0) {
    // The weights' type selects the rate: dynamic-range layers multiply in 8 bits too.
    const Tensor& weights = graph.input_of(node, node.has_input(1) ? 1 : 0);
    const MacRates& rates = element_size(weights.type) == 1 ? eight_bit : floats;
    serial_ns += static_cast<double>(macs) /
                 (node.op == Op::kDepthwiseConv2d ? rates.depthwise : rates.gemm);
  }
  const double busy_threads = std::clamp<double>(serial_ns / kLeastNsPerThread, 1, threads);
  return kCallNs + serial_ns / (1 + (busy_threads - 1) * kGainPerFurtherThread);
}

Speed speed_of(std::string_view isa, const CoreKind& core, int threads) {
  const Peak* peak = std::ranges::find_if(kPeaks, [&](const Peak& row) {
    return row.isa == isa && row.is_in_order == core.is_in_order;
  });
  if (peak == std::end(kPeaks)) peak = kPeaks;
  const double usual_gigahertz = core.is_in_order ? 1.7 : 2.5;
  const double gigahertz = core.gigahertz > 0 ? core.gigahertz : usual_gigahertz;
  const auto per_ns = [&](MacRates rates) {
    return MacRates{rates.gemm * kFractionOfPeak * gigahertz,
                    rates.depthwise * kFractionOfPeak * gigahertz};
  };
  const double bytes_per_cycle = core.is_in_order ? 2 : 4;
  return {per_ns(peak->floats), per_ns(peak->eight_bit), bytes_per_cycle * gigahertz,
          std::max(threads, 1)};
}

Result<std::optional<Speed>> stated_speed() {
  const char* variable = std::getenv("LINNET_CPU_GMACS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return std::optional<Speed>();
  double rate = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), rate);
  LINNET_CHECK(problem == std::errc() && end == text.end() && rate >= 1e-3 && std::isfinite(rate),
               "LINNET_CPU_GMACS: '", text, "' is not a number from 0.001 up");
  constexpr double kBytesPerMac = 0.4;
  return std::optional(Speed{{rate, rate}, {rate, rate}, rate * kBytesPerMac, 1});
}

Result<Speed> expected_speed(std::string_view isa_limit, int threads) {
  LINNET_ASSIGN(const std::optional<Speed> stated, stated_speed());
  if (stated) return *stated;
  LINNET_ASSIGN(const Target target, select_target(isa_limit));
  const Cores& cores = Cores::of_this_machine();
  return speed_of(target.isa, cores.slowest_for(threads), threads);
}

}  // namespace linnet::cpu
