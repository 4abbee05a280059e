// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/table_check.h"

#include <numeric>

#include "backends/npu/rocket/jobs.h"

namespace linnet::rocket {
namespace {

// One surface holds all the inputs. Each table's outputs get a convolution's group of surfaces.
constexpr int32_t kPixels = 256 / kAtomBytes;

Dataflow steps_for(std::span<const Lookup> lookups) {
  Dataflow flow;
  const MapId input = flow.add_map({kPixels, kAtomBytes});
  const MapId outputs =
      flow.add_map({kPixels, static_cast<int32_t>(lookups.size()) * kConvolutionGroup});
  flow.ports = {input, outputs};
  std::vector<int32_t> channels(kAtomBytes);
  std::iota(channels.begin(), channels.end(), 0);
  int32_t first = 0;
  for (const Lookup& lookup : lookups) {
    const MapId output = flow.add_view({outputs, first}, kAtomBytes);
    first += kConvolutionGroup;
    if (lookup.is_fused == 0) {
      flow.push(TableStep{input, output, kPixels, lookup.table});
      continue;
    }
    flow.push(ConvolutionStep{.input = input,
                              .output = output,
                              .x = {kPixels, kPixels},
                              .chosen_channels = channels,
                              .input_zero = lookup.middle,
                              .range = {.zero = lookup.middle},
                              .table = lookup.table});
  }
  return flow;
}

}  // namespace

Status check_lookups(const Driver& driver, std::span<const Lookup> lookups, bool chains) {
  if (lookups.empty()) return {};
  const Target target{driver.traits().hides_failures, [](Feature) { return false; }};
  LINNET_ASSIGN(Program program, compile_steps(steps_for(lookups), target));
  LINNET_ASSIGN(const auto loaded, load_program(driver, std::move(program), 1, {0, 0}, chains));
  LINNET_ASSIGN(const auto jobs, loaded->make_jobs());
  drm::Buffer* const ports[] = {jobs->place_of(0).buffer, jobs->place_of(1).buffer};
  const Table inputs = Table::identity();
  LINNET_TRY(driver.with_cpu_access(
      *ports[0], [&] { std::memcpy(ports[0]->data(), &inputs, sizeof inputs); }));
  const Status queued = jobs->submit(ports, nullptr);
  const Status finished = jobs->finish();
  LINNET_TRY(queued);
  LINNET_TRY(finished);
  LINNET_TRY(driver.sync_for_cpu(*ports[1]));
  const auto* outputs = reinterpret_cast<const int8_t*>(ports[1]->data());
  for (const Lookup& lookup : lookups) {
    const auto [expected, actual] =
        std::ranges::mismatch(lookup.table.outputs, std::span(outputs, 256));
    if (expected != lookup.table.outputs.end()) {
      return error(Code::kFailed, "this NPU computes a table wrongly: its known-answer job gives ",
                   int{*actual}, ", not ", int{*expected});
    }
    outputs += kPixels * kConvolutionGroup;
  }
  return {};
}

}  // namespace linnet::rocket
