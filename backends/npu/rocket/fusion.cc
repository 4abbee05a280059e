// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/fusion.h"

#include "backends/npu/rocket/tiling.h"

namespace linnet::rocket {
namespace {

// Mesa never sets a smaller surface stride for a second operand.
constexpr int64_t kFewestSumPixels = 12;

void drop_dead_steps(Dataflow& flow) {
  std::vector<bool> is_needed(flow.maps.size());
  for (const MapId port : flow.ports) is_needed[port] = true;
  std::vector<Step> live;
  for (auto step = flow.steps.rbegin(); step != flow.steps.rend(); ++step) {
    if (!is_needed[flow.root_of(output_of(*step).map).map]) continue;
    for (const Use& input : inputs_of(*step)) is_needed[flow.root_of(input.map).map] = true;
    live.push_back(std::move(*step));
  }
  flow.steps.assign(std::make_move_iterator(live.rbegin()), std::make_move_iterator(live.rend()));
}

class Fuser {
 public:
  Fuser(Dataflow& flow, const FeatureTest& allows)
      : flow_(flow), allows_(allows), uses_(flow.maps.size()), writers_(flow.maps.size()) {
    for (const MapId port : flow.ports) uses_[port] += kUsesOfPrivateMap;
    for (const Step& step : flow.steps) {
      for (const Use& input : inputs_of(step)) ++uses_[flow.root_of(input.map).map];
      ++uses_[flow.root_of(output_of(step).map).map];
    }
  }

  // A fused step takes the place of the second, and leaves the first dead.
  void run() {
    for (Step& step : flow_.steps) {
      std::optional<Step> fused;
      if (const auto* table = std::get_if<TableStep>(&step)) fused = fuse(*table);
      if (const auto* sum = std::get_if<ElementwiseStep>(&step)) fused = fuse(*sum);
      if (fused) step = std::move(*fused);
      writers_[output_of(step).map] = &step;
    }
  }

 private:
  // A private map is written by one step and read by one.
  static constexpr int kUsesOfPrivateMap = 2;

  template <typename Kind>
  const Kind* private_writer_of(MapId map) const {
    return uses_[map] == kUsesOfPrivateMap ? std::get_if<Kind>(writers_[map]) : nullptr;
  }

  // A copy of the convolution that writes `input`, changed to write `output`. Nothing if its last
  // group of channels would overwrite a neighbour of `output`.
  std::optional<ConvolutionStep> redirect(MapId input, MapId output) const {
    const auto* writer = private_writer_of<ConvolutionStep>(input);
    if (writer == nullptr || writer->operand || writer->output_part ||
        writer->divides_by_coverage) {
      return std::nullopt;
    }
    const int64_t end = flow_.end_of({output});
    const bool is_last = end >= flow_.cube_of(flow_.root_of(output).map).channels;
    if (!is_last && flow_.end_of({output, writer->group()}) != end) return std::nullopt;
    ConvolutionStep step = *writer;
    step.output = output;
    return step;
  }

  static bool can_scale(const ConvolutionStep& step) {
    return scale(step, {0, step.output_channels}, 1).ok();
  }

  std::optional<Step> fuse(const TableStep& next) const {
    if (const auto* first = private_writer_of<TableStep>(next.input)) {
      return TableStep{first->input, next.output, next.atoms, first->table.then(next.table)};
    }
    std::optional<ConvolutionStep> step = redirect(next.input, next.output);
    if (!step) return std::nullopt;
    const Table clamp = Table::of([&](int32_t value) {
      return std::clamp(value, step->range.lowest(), step->range.highest);
    });
    step->table = step->table.value_or(clamp).then(next.table);
    if (!can_scale(*step) || !allows_(Feature::kFusedTables)) return std::nullopt;
    return step;
  }

  std::optional<Step> fuse(const ElementwiseStep& sum) const {
    if (sum.takes_maximum) return std::nullopt;
    struct Term {
      MapId map;
      int32_t zero;
      double weight;
    };
    const Term terms[] = {{sum.first.map, sum.first_zero, 1.0 * sum.sign},
                          {sum.second.map, sum.second_zero, sum.ratio}};
    for (const int index : {0, 1}) {
      const Term& own = terms[index];
      const Term& other = terms[1 - index];
      std::optional<ConvolutionStep> step = redirect(own.map, sum.output);
      if (!step || !takes_operand(*step) || own.weight < 0 || own.zero != step->range.zero)
        continue;
      step->operand = {.map = other.map,
                       .zero = other.zero,
                       .ratio = other.weight / own.weight,
                       .multiplier = sum.multiplier * own.weight,
                       .range = sum.range};
      if (can_scale(*step) && allows_(Feature::kFusedSums)) return step;
    }
    return std::nullopt;
  }

  // Other projects have shown a second operand only with non-depthwise convolutions on whole rows.
  static bool takes_operand(const ConvolutionStep& step) {
    const Result<Tiling> tiling = tile(step);
    return !step.is_depthwise && !step.table && step.output_pixels >= kFewestSumPixels &&
           tiling.ok() && tiling->columns.size() == 1;
  }

  Dataflow& flow_;
  const FeatureTest& allows_;
  // Per map. The uses of a view count for the map that owns its memory.
  std::vector<int> uses_;
  std::vector<const Step*> writers_;
};

}  // namespace

void fuse_steps(Dataflow& flow, const FeatureTest& allows) {
  drop_dead_steps(flow);
  Fuser(flow, allows).run();
  drop_dead_steps(flow);
}

}  // namespace linnet::rocket
