#include "backends/npu/rocket/program.h"

#include <set>

#include "backends/npu/rocket/strands.h"
#include "backends/npu/rocket/tasks.h"
#include "backends/npu/rocket/uapi.h"
#include "runtime/plan/arena.h"

namespace linnet::rocket {
namespace {

// A fifth of the driver's limit, since the estimates are rough.
constexpr double kLongestJobNs = kJobTimeoutMs * 1e6 / 5;
constexpr size_t kMostTasks = 8192;  // For one step. Each is a kilobyte of commands.
constexpr int64_t kConstantAlignment = 64;
constexpr int32_t kReceiptInputs = 64;

std::vector<Channels> slices_of(const ConvolutionStep& step, const Tiling& tiling) {
  std::vector<Channels> slices;
  for (int32_t first = 0; first < step.output_channels; first += tiling.slice_channels) {
    slices.push_back({first, std::min(tiling.slice_channels, step.output_channels - first)});
  }
  return slices;
}

Result<double> estimate_step(const ConvolutionStep& step) {
  LINNET_ASSIGN(const Tiling tiling, tile(step));
  LINNET_TRY(scale(step, {0, step.output_channels}, 1).status());
  if (step.divides_by_coverage) LINNET_TRY(scale(step, {0, 1}, step.taps()).status());
  const std::vector<Channels> slices = slices_of(step, tiling);
  const size_t tasks = slices.size() * tiling.rows.size() * tiling.columns.size() * step.images;
  if (tasks > kMostTasks)
    return unsupported("it needs ", tasks, " tasks; the limit is ", kMostTasks);
  double ns = 0;
  for (const Channels& channels : slices) {
    for (const Span& rows : tiling.rows) {
      for (const Span& columns : tiling.columns) {
        ns += estimate_task(step, channels.count, rows, columns);
      }
    }
  }
  return ns * step.images;
}

Result<double> estimate_step(const ElementwiseStep& step) {
  LINNET_TRY(scale(step).status());
  return estimate_elementwise_task(step.atoms);
}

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

class Compiler {
 public:
  explicit Compiler(const Graph& partition) : partition_(partition), lowering_(partition) {}

  Result<Program> compile(std::span<const npu::Layer> layers) {
    for (const TensorId id : partition_.inputs) ports_.push_back(lowering_.map_of(id));
    for (const npu::Layer& layer : layers) {
      LINNET_TRY(lowering_.add(layer));
      end_unit();
    }
    for (const TensorId id : partition_.outputs) add_output(lowering_.map_of(id));

    place_ports_and_constants();
    const std::vector<std::vector<size_t>> strands = form_strands_of_steps();
    for (const std::vector<size_t>& strand : strands) place_intermediates(strand);
    for (const std::vector<size_t>& strand : strands) LINNET_TRY(emit_strand(strand));
    // Fetches have been seen to run past the end of a table.
    add_constant(kConstantAlignment);
    program_.buffer_bytes[constants_] = program_.constants.size();
    for (const uint64_t bytes : program_.buffer_bytes) {
      if (bytes > INT32_MAX) return unsupported("it is too large for the NPU's address space");
    }
    return std::move(program_);
  }

 private:
  const std::vector<Step>& steps() const { return lowering_.steps(); }

  // A unit is the steps of one layer.
  void end_unit() {
    if (steps().size() > unit_starts_.back()) unit_starts_.push_back(steps().size());
  }

  // Each port has a buffer to itself, which a reshape may have left it without.
  void add_output(MapId map) {
    const bool is_taken = lowering_.maps()[map].constant != nullptr ||
                          std::find(ports_.begin(), ports_.end(), map) != ports_.end();
    ports_.push_back(is_taken ? lowering_.add_copy(map) : map);
    end_unit();
  }

  uint32_t add_buffer(uint64_t bytes) {
    program_.buffer_bytes.push_back(bytes);
    return static_cast<uint32_t>(program_.buffer_bytes.size() - 1);
  }

  // Zeroed.
  Location add_constant(int64_t bytes) {
    const size_t offset = program_.constants.size();
    program_.constants.resize(offset + round_up(bytes, kConstantAlignment));
    return {constants_, static_cast<uint32_t>(offset)};
  }
  std::byte* constant_at(Location location) { return &program_.constants[location.offset]; }

  void place_ports_and_constants() {
    const std::vector<FeatureMap>& maps = lowering_.maps();
    places_.resize(maps.size());
    for (const MapId map : ports_) places_[map] = Location{add_buffer(maps[map].bytes())};
    constants_ = add_buffer(0);
    for (size_t id = 0; id < maps.size(); ++id) {
      const FeatureMap& map = maps[id];
      if (map.constant == nullptr) continue;
      places_[id] = add_constant(map.bytes());
      pack_tensor({map.constant->type, map.shape}, broadcast(*map.constant, map.shape).data(),
                  constant_at(*places_[id]));
    }
  }

  std::vector<std::vector<size_t>> form_strands_of_steps() {
    std::vector<int> writer_of(places_.size(), -1);
    std::vector<std::vector<int>> producers(unit_starts_.size() - 1);
    readers_.resize(places_.size());
    for (int unit = 0; unit < std::ssize(producers); ++unit) {
      for (size_t step = unit_starts_[unit]; step < unit_starts_[unit + 1]; ++step) {
        for (const MapId input : inputs_of(steps()[step])) {
          ++readers_[input];
          const int writer = writer_of[input];
          if (writer >= 0 && writer != unit) producers[unit].push_back(writer);
        }
        writer_of[output_of(steps()[step])] = unit;
      }
    }
    std::vector<std::vector<size_t>> strands;
    for (const std::vector<int>& units : form_strands(producers)) {
      std::vector<size_t>& strand = strands.emplace_back();
      for (const int unit : units) {
        for (size_t step = unit_starts_[unit]; step < unit_starts_[unit + 1]; ++step) {
          strand.push_back(step);
        }
      }
    }
    return strands;
  }

  // The driver orders jobs by the buffers that they write, so each strand writes its own. It does
  // not make a writer wait for readers, so what other strands read is never overwritten.
  void place_intermediates(const std::vector<size_t>& strand) {
    std::vector<Lifetime> lifetimes(places_.size());
    std::vector<int> unread = readers_;
    const auto end = static_cast<int>(strand.size());
    for (int position = 0; position < end; ++position) {
      const Step& step = steps()[strand[position]];
      for (const MapId input : inputs_of(step)) {
        if (lifetimes[input].first >= 0 && --unread[input] == 0) lifetimes[input].last = position;
      }
      const MapId output = output_of(step);
      if (places_[output]) continue;
      lifetimes[output] = {static_cast<size_t>(lowering_.maps()[output].bytes()), position, end};
    }
    const ArenaLayout layout = plan_arena(lifetimes);
    if (std::all_of(lifetimes.begin(), lifetimes.end(), [](auto each) { return each.first < 0; })) {
      return;
    }
    const Location start{add_buffer(layout.size)};
    for (size_t map = 0; map < places_.size(); ++map) {
      if (lifetimes[map].first >= 0) places_[map] = start + layout.offsets[map];
    }
  }

  Status emit_strand(const std::vector<size_t>& strand) {
    receipts_ = add_buffer(0);
    for (const size_t index : strand) {
      LINNET_TRY(std::visit([&](const auto& step) { return emit(step); }, steps()[index]));
    }
    return end_job();
  }

  Location add_table(const ConvolutionStep& step, const ConvolutionScaling& scaling) {
    const std::vector<std::byte> table = channel_table(step, scaling);
    const Location location = add_constant(table.size());
    std::copy(table.begin(), table.end(), constant_at(location));
    return location;
  }

  Status emit(const ConvolutionStep& step) {
    LINNET_ASSIGN(const Tiling tiling, tile(step));
    for (const Channels& channels : slices_of(step, tiling)) {
      LINNET_TRY(emit_slice(step, tiling, channels));
    }
    return {};
  }

  Status emit_slice(const ConvolutionStep& step, const Tiling& tiling, Channels channels) {
    // The coverage changes the gain alone, since a step that divides by it has no factors.
    LINNET_ASSIGN(ConvolutionScaling scaling, scale(step, channels, 1));
    ConvolutionPiece piece{.channels = channels,
                           .data_banks = tiling.data_banks,
                           .input = *places_[step.input],
                           .output = *places_[step.output],
                           .weights = add_constant(weight_bytes(step, channels.count)),
                           .table = add_table(step, scaling)};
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
    for (int64_t first = 0; first < step.atoms; first += kMostElementwiseAtoms) {
      const int64_t offset = first * kAtomBytes;
      const ElementwisePiece piece{std::min(kMostElementwiseAtoms, step.atoms - first),
                                   *places_[step.first] + offset, *places_[step.second] + offset,
                                   *places_[step.output] + offset};
      LINNET_TRY(
          add_task(elementwise_task(step, scaling, piece), estimate_elementwise_task(piece.atoms)));
    }
    return {};
  }

  Status add_task(TaskRegisters task, double ns) {
    if (!job_.empty() && job_ns_ + ns > kLongestJobNs) LINNET_TRY(end_job());
    if (!job_.empty() && job_.back().keeps_weights_for(task)) task.set(cna::kReuseWeights, 1);
    job_.push_back(std::move(task));
    job_ns_ += ns;
    return {};
  }

  // A convolution of zeros, whose outputs are all their zero point.
  Result<TaskRegisters> receipt_task(Location receipt) {
    const ConvolutionStep step{
        .input_channels = kReceiptInputs, .output_channels = kReceiptBytes, .range = {.zero = 1}};
    const Channels channels{0, kReceiptBytes};
    if (!zeros_) zeros_ = add_constant(weight_bytes(step, channels.count));
    LINNET_ASSIGN(const ConvolutionScaling scaling, scale(step, channels, 1));
    const Span pixel{.outputs = 1, .inputs = 1};
    return convolution_task(step, scaling,
                            {channels, 0, pixel, pixel, 1, *zeros_, receipt, *zeros_, *zeros_});
  }

  Run list(const std::set<uint32_t>& buffers) {
    std::vector<uint32_t>& listed = program_.listed_buffers;
    const Run run{static_cast<uint32_t>(listed.size()), static_cast<uint32_t>(buffers.size())};
    listed.insert(listed.end(), buffers.begin(), buffers.end());
    return run;
  }

  Status end_job() {
    const Location receipt{receipts_, static_cast<uint32_t>(program_.buffer_bytes[receipts_])};
    program_.buffer_bytes[receipts_] += kConstantAlignment;
    LINNET_ASSIGN(TaskRegisters last, receipt_task(receipt));
    job_.push_back(std::move(last));
    const Run tasks{static_cast<uint32_t>(program_.tasks.size()),
                    static_cast<uint32_t>(job_.size())};
    std::set<uint32_t> read;
    std::set<uint32_t> written;
    for (const TaskRegisters& task : job_) {
      task.append_to(program_);
      for (const uint32_t buffer : task.buffers()) read.insert(buffer);
      written.insert(task.output().buffer);
    }
    for (const uint32_t buffer : written) read.erase(buffer);
    program_.jobs.push_back({tasks, list(read), list(written), receipt});
    job_.clear();
    job_ns_ = 0;
    return {};
  }

  const Graph& partition_;
  Lowering lowering_;
  std::vector<size_t> unit_starts_{0};
  std::vector<MapId> ports_;
  // Per map.
  std::vector<std::optional<Location>> places_;
  std::vector<int> readers_;

  Program program_;
  uint32_t constants_ = 0;
  uint32_t receipts_ = 0;
  std::optional<Location> zeros_;
  std::vector<TaskRegisters> job_;
  double job_ns_ = 0;
};

}  // namespace

Result<double> estimate_layer(const npu::Layer& layer) {
  Lowering lowering(*layer.graph);
  LINNET_TRY(lowering.add(layer));
  double total = 0;
  for (const Step& step : lowering.steps()) {
    LINNET_ASSIGN(const double ns,
                  std::visit([](const auto& each) { return estimate_step(each); }, step));
    total += ns;
  }
  return total;
}

Result<Program> compile_program(const Graph& partition, std::span<const npu::Layer> layers) {
  return Compiler(partition).compile(layers);
}

bool is_sound(const Program& program, const Graph& partition) {
  const std::vector<Tensor> ports = npu::ports_of(partition);
  const std::vector<uint64_t>& sizes = program.buffer_bytes;
  const auto is_in = [](const Run& run, const auto& list) {
    return uint64_t{run.first} + run.count <= list.size();
  };
  const auto is_buffer = [&](uint32_t buffer) { return buffer < sizes.size(); };
  const auto has_room = [](const Tensor& port, uint64_t bytes) {
    return bytes >= static_cast<uint64_t>(Cube::of(port.shape).bytes());
  };
  const auto is_command = [&](const Relocation& relocation) {
    return relocation.command < program.commands.size() && is_buffer(relocation.buffer);
  };
  const auto is_task = [&](const Run& task) { return is_in(task, program.commands); };
  const auto is_job = [&](const JobPlan& job) {
    return job.tasks.count > 0 && is_in(job.tasks, program.tasks) &&
           is_in(job.read, program.listed_buffers) && is_in(job.written, program.listed_buffers) &&
           job.receipt.buffer > ports.size() && is_buffer(job.receipt.buffer) &&
           uint64_t{job.receipt.offset} + kReceiptBytes <= sizes[job.receipt.buffer];
  };
  using std::ranges::all_of;
  return !program.jobs.empty() && all_of(program.jobs, is_job) && all_of(program.tasks, is_task) &&
         all_of(program.relocations, is_command) && all_of(program.listed_buffers, is_buffer) &&
         std::equal(ports.begin(), ports.end(), sizes.begin(), has_room);
}

}  // namespace linnet::rocket
