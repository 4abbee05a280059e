// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/program.h"

#include <numeric>
#include <utility>

#include "backends/npu/rocket/cost.h"
#include "backends/npu/rocket/fusion.h"
#include "backends/npu/rocket/lowering.h"
#include "backends/npu/rocket/tasks.h"
#include "backends/npu/rocket/weights.h"
#include "runtime/plan/arena.h"

namespace linnet::rocket {
namespace {

constexpr double kLongestJobNs = kLongestJobUs * 1e3;
constexpr int64_t kConstantAlignment = 64;
constexpr int32_t kMarkerInputs = 64;

// A constant's values in the shape that it is broadcast to.
std::vector<std::byte> broadcast(const Tensor& constant, const Shape& shape) {
  std::vector<std::byte> values(shape.elements());
  const int skipped = shape.rank() - constant.shape.rank();
  for (int64_t index = 0; index < shape.elements(); ++index) {
    int64_t source = 0;
    int64_t stride = 1;
    int64_t rest = index;
    for (int axis = shape.rank() - 1; axis >= skipped; rest /= shape[axis--]) {
      const int32_t size = constant.shape[axis - skipped];
      source += rest % shape[axis] % size * stride;
      stride *= size;
    }
    values[index] = constant.values<std::byte>()[source];
  }
  return values;
}

// Turns steps into a program: places the maps, tiles each step into tasks, and groups the tasks
// into jobs.
class Compiler {
 public:
  Compiler(const Dataflow& flow, const Target& target) : flow_(flow), target_(target) {}

  Result<Program> compile() {
    place_maps();
    for (const Step& step : flow_.steps) {
      LINNET_ASSIGN(const int cores, cores_for(step));
      if (cores > 1) LINNET_TRY(end_job());
      cores_ = cores;
      LINNET_TRY(std::visit([&](const auto& each) { return emit(each); }, step));
      if (cores > 1) LINNET_TRY(end_job());
      cores_ = 1;
    }
    LINNET_TRY(end_job());
    // Padding, since the NPU can read past the end of a table.
    add_constant(kConstantAlignment);
    bytes_of(kConstants) = program_.constants.size();
    for (const uint64_t bytes : program_.buffer_bytes) {
      if (bytes > INT32_MAX) return unsupported("it is too large for the NPU's address space");
    }
    return std::move(program_);
  }

 private:
  struct PendingTask {
    TaskRegisters registers;
    double ns;
  };

  uint64_t& bytes_of(OwnBuffer buffer) { return program_.buffer_bytes[program_.index_of(buffer)]; }
  Location start_of(OwnBuffer buffer) const {
    return {static_cast<uint32_t>(program_.index_of(buffer))};
  }
  Location place_of(MapId map) const {
    const Position root = flow_.root_of(map);
    return places_[root.map] + root.channel * flow_.cube_of(map).pixels;
  }

  // Appends zeroed bytes to the constants.
  Location add_constant(int64_t bytes) {
    const auto offset = std::ssize(program_.constants);
    program_.constants.resize(offset + round_up(bytes, kConstantAlignment));
    return start_of(kConstants) + offset;
  }
  std::byte* constant_at(Location location) { return &program_.constants[location.offset]; }

  void note(Feature feature) {
    if (std::ranges::count(program_.features, feature) == 0) program_.features.push_back(feature);
  }

  // Only maps that own their memory get a lifetime. Each size includes the whole groups of channels
  // that steps access.
  std::vector<Lifetime> find_lifetimes() const {
    std::vector<Lifetime> lifetimes(flow_.maps.size());
    for (size_t map = 0; map < lifetimes.size(); ++map) {
      lifetimes[map].bytes = flow_.maps[map].cube.bytes();
    }
    for (int index = 0; index < std::ssize(flow_.steps); ++index) {
      std::vector<Use> uses = inputs_of(flow_.steps[index]);
      uses.push_back(output_of(flow_.steps[index]));
      for (const Use& use : uses) {
        Lifetime& lifetime = lifetimes[flow_.root_of(use.map).map];
        lifetime.include(index);
        lifetime.bytes =
            std::max<size_t>(lifetime.bytes, flow_.end_of(use) * flow_.cube_of(use.map).pixels);
      }
    }
    return lifetimes;
  }

  void place_maps() {
    std::vector<Lifetime> lifetimes = find_lifetimes();
    places_.resize(lifetimes.size());
    for (const MapId port : flow_.ports) {
      places_[port] = {static_cast<uint32_t>(program_.buffer_bytes.size())};
      program_.buffer_bytes.push_back(std::exchange(lifetimes[port], {}).bytes);
    }
    program_.buffer_bytes.resize(flow_.ports.size() + kOwnBuffers);
    for (size_t id = 0; id < lifetimes.size(); ++id) {
      const FeatureMap& map = flow_.maps[id];
      if (map.constant == nullptr || lifetimes[id].first < 0) continue;
      places_[id] = add_constant(std::exchange(lifetimes[id], {}).bytes);
      pack_tensor({map.constant->type, map.shape}, broadcast(*map.constant, map.shape).data(),
                  constant_at(places_[id]));
    }
    const ArenaLayout layout = plan_arena(lifetimes);
    for (size_t id = 0; id < lifetimes.size(); ++id) {
      if (lifetimes[id].first < 0) continue;
      places_[id] = start_of(kArena) + layout.offsets[id];
      bytes_of(kArena) = layout.size;
    }
  }

  Result<int> cores_for(const Step& step) const {
    LINNET_ASSIGN(const double ns, estimate_step(step));
    // A core's last input group would include channels that another core is writing.
    const Use input = inputs_of(step)[0];
    const bool reads_into_output =
        input.group > kAtomBytes &&
        flow_.root_of(input.map).map == flow_.root_of(output_of(step).map).map;
    const bool shares = ns >= kShortestSharedStepNs && !reads_into_output;
    return shares && target_.allows(Feature::kMultiCore) ? kCores : 1;
  }

  Location add_channel_table(const ConvolutionStep& step, const ConvolutionScaling& scaling) {
    const std::vector<std::byte> table = channel_table(step, scaling);
    const Location location = add_constant(table.size());
    std::copy(table.begin(), table.end(), constant_at(location));
    return location;
  }

  Status emit(const ConvolutionStep& step) {
    LINNET_ASSIGN(const Tiling tiling, tile(step, cores_));
    if (step.table) note(Feature::kFusedTables);
    if (step.operand && step.operand->ratio) note(Feature::kFusedSums);
    for (const Channels& channels : slices_of(step, tiling)) {
      LINNET_TRY(emit_slice(step, tiling, channels));
    }
    return {};
  }

  Status emit_slice(const ConvolutionStep& step, const Tiling& tiling, Channels channels) {
    // An average's divisor changes only the output gain, since such a step has no per-channel
    // factors.
    LINNET_ASSIGN(ConvolutionScaling scaling, scale(step, channels, 1));
    ConvolutionPiece piece{.channels = channels,
                           .data_banks = tiling.data_banks,
                           .input = place_of(step.input),
                           .output = place_of(step.output),
                           .weights = add_constant(weight_bytes(step, channels.count)),
                           .channel_table = add_channel_table(step, scaling)};
    if (step.operand) piece.operand = place_of(step.operand->map);
    pack_weights(step, channels, constant_at(piece.weights));
    for (piece.image = 0; piece.image < step.images; ++piece.image) {
      for (const Span& rows : tiling.rows) {
        for (const Span& columns : tiling.columns) {
          piece.rows = rows;
          piece.columns = columns;
          if (step.divides_by_coverage) {
            const int32_t coverage =
                step.y.coverage(rows.first_output) * step.x.coverage(columns.first_output);
            LINNET_ASSIGN(const ConvolutionScaling divided, scale(step, {0, 1}, coverage));
            scaling.output = divided.output;
          }
          LINNET_TRY(add_task(convolution_task(step, scaling, piece),
                              estimate_task(step, channels.count, rows, columns)));
        }
      }
    }
    return {};
  }

  Status emit(const ElementwiseStep& step) {
    LINNET_ASSIGN(const ElementwiseScaling scaling, scale(step));
    for (const Block& block : blocks_of(step, cores_)) {
      LINNET_TRY(add_task(elementwise_task(step, scaling, block, place_of(step.first.map),
                                           place_of(step.second.map), place_of(step.output)),
                          estimate_task(block, 3)));
    }
    return {};
  }

  Status emit(const TableStep& step) {
    for (const Block& block : blocks_of(step, cores_)) {
      LINNET_TRY(add_task(table_task(step, block, place_of(step.input), place_of(step.output)),
                          estimate_task(block, 2)));
    }
    return {};
  }

  Status add_task(TaskRegisters task, double ns) {
    if (job_ns_ + ns > kLongestJobNs) LINNET_TRY(end_job());
    job_.push_back({std::move(task), ns});
    job_ns_ += ns;
    return {};
  }

  // The task that writes a completion marker: a convolution of zeros, whose outputs all equal their
  // zero point of 1.
  Result<TaskRegisters> marker_task(Location marker) {
    const ConvolutionStep step{
        .input_channels = kMarkerInputs, .output_channels = kMarkerBytes, .range = {.zero = 1}};
    const Channels channels{0, kMarkerBytes};
    if (!zeros_) zeros_ = add_constant(weight_bytes(step, channels.count));
    LINNET_ASSIGN(const ConvolutionScaling scaling, scale(step, channels, 1));
    const Span pixel{.outputs = 1, .inputs = 1};
    return convolution_task(step, scaling,
                            {channels, 0, pixel, pixel, 1, *zeros_, marker, *zeros_, *zeros_});
  }

  // Appends the pending tasks as one job, divided among `cores_` cores by estimated time.
  Status end_job() {
    if (job_.empty()) return {};
    if (target_.needs_markers) {
      LINNET_ASSIGN(TaskRegisters last, marker_task(start_of(kMarkers) + bytes_of(kMarkers)));
      job_.push_back({std::move(last), 0});
      bytes_of(kMarkers) += kMarkerPitch;
    }
    JobPlan job{{static_cast<uint32_t>(program_.tasks.size()), static_cast<uint32_t>(job_.size())},
                {},
                static_cast<uint32_t>(job_ns_ / 1e3)};
    int share = 0;
    double ns_before = 0;
    for (size_t i = 0; i < job_.size(); ++i) {
      auto& [task, ns] = job_[i];
      const bool is_share_full = ns_before + ns / 2 > job_ns_ * (share + 1) / cores_;
      if (is_share_full && job.shares[share] > 0 && share + 1 < cores_) ++share;
      if (job.shares[share]++ > 0 && job_[i - 1].registers.keeps_weights_for(task)) {
        task.set(cna::kReuseWeights, 1);
      }
      task.append_to(program_);
      ns_before += ns;
    }
    if (share > 0) note(Feature::kMultiCore);
    program_.jobs.push_back(job);
    job_.clear();
    job_ns_ = 0;
    return {};
  }

  const Dataflow& flow_;
  const Target& target_;
  // Per map that owns its memory.
  std::vector<Location> places_;
  Program program_;
  std::optional<Location> zeros_;
  // The tasks of the job that is being built.
  std::vector<PendingTask> job_;
  double job_ns_ = 0;
  int cores_ = 1;
};

}  // namespace

Result<Program> compile_program(const Graph& partition, std::span<const npu::NpuLayer> layers,
                                const Target& target) {
  Lowering lowering(partition);
  for (const TensorId id : partition.inputs) lowering.add_input(id);
  for (const npu::NpuLayer& layer : layers) LINNET_TRY(lowering.add(layer));
  for (const TensorId id : partition.outputs) lowering.add_output(id);
  fuse_steps(lowering.flow(), target.allows);
  return compile_steps(lowering.flow(), target);
}

Result<Program> compile_steps(const Dataflow& flow, const Target& target) {
  return Compiler(flow, target).compile();
}

bool is_valid(const Program& program, const Graph& partition) {
  const std::vector<Tensor> ports = npu::ports_of(partition);
  const std::vector<uint64_t>& sizes = program.buffer_bytes;
  if (sizes.size() != ports.size() + kOwnBuffers || program.jobs.empty()) return false;
  const auto is_in = [](const IndexRange& run, const auto& list) {
    return uint64_t{run.first} + run.count <= list.size();
  };
  const auto has_room = [](const Tensor& port, uint64_t bytes) {
    return bytes >= static_cast<uint64_t>(Cube::of(port.shape).bytes());
  };
  const auto is_command = [&](const Relocation& relocation) {
    return relocation.command < program.commands.size() && relocation.buffer < sizes.size();
  };
  const auto is_task = [&](const IndexRange& task) {
    return task.count > kTrailerCommands && is_in(task, program.commands);
  };
  uint64_t next_task = 0;
  const auto is_next_job = [&](const JobPlan& job) {
    return job.tasks.first == std::exchange(next_task, next_task + job.tasks.count) &&
           job.shares[0] > 0 && (job.shares[1] > 0 || job.shares[2] == 0) &&
           std::accumulate(job.shares.begin(), job.shares.end(), uint64_t{0}) == job.tasks.count;
  };
  const auto is_feature = [](Feature each) { return std::ranges::count(kFeatures, each) != 0; };
  const auto is_lookup = [](const Lookup& each) { return std::in_range<int8_t>(each.middle); };
  const uint64_t marker_bytes = sizes[program.index_of(kMarkers)];
  using std::ranges::all_of;
  return all_of(program.jobs, is_next_job) && next_task == program.tasks.size() &&
         all_of(program.tasks, is_task) && all_of(program.relocations, is_command) &&
         all_of(program.features, is_feature) && all_of(program.lookups, is_lookup) &&
         (marker_bytes == 0 || marker_bytes == program.jobs.size() * kMarkerPitch) &&
         std::equal(ports.begin(), ports.end(), sizes.begin(), has_room);
}

}  // namespace linnet::rocket
