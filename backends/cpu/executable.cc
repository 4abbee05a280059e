// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/executable.h"

#include "backends/cpu/device.h"
#include "runtime/base/thread_pool.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

// A tensor that lies in one of the caller's buffers.
struct ExternalTensor {
  TensorId id;
  // Among the inputs and then the outputs.
  uint32_t port;
  size_t offset;
};

// A tensor that is the Shape of one of the outputs.
struct ExternalShape {
  TensorId id;
  uint32_t output;
};

// A tensor that lies in the workspace, or is a constant.
struct InternalTensor {
  TensorId id;
  bool is_constant;
  uintptr_t offset_or_address;
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(Network network, std::vector<Pipeline> scheduled, std::vector<StateLayout> layouts,
                size_t own_constant_bytes)
      : pipelines(std::move(scheduled)),
        lazily_read_files(std::move(network.lazily_read_files)),
        tensor_count(network.storage.size()),
        input_count(network.graph.inputs.size()),
        layers_(std::move(network.layers)),
        layouts_(std::move(layouts)),
        own_constant_bytes_(own_constant_bytes) {
    for (const Pipeline& pipeline : pipelines) {
      threads = std::max(threads, pipeline.shares);
      scratch_bytes = std::max(scratch_bytes, pipeline.scratch_bytes);
    }
    place_tensors(network, plan_memory(network));
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }
  Result<std::unique_ptr<Instance>> instantiate() const override;
  std::optional<size_t> footprint() const override {
    constexpr size_t kBytesPerLayer = 640;
    return sizeof *this + layers_.size() * kBytesPerLayer + own_constant_bytes_;
  }
  StateLayout state_layout(size_t update) const override { return layouts_[update]; }

  std::vector<Pipeline> pipelines;
  std::vector<ExternalTensor> externals;
  std::vector<ExternalShape> shapes;
  std::vector<InternalTensor> internals;
  std::vector<const ModelFile*> lazily_read_files;
  size_t tensor_count;
  size_t input_count;
  // Each thread keeps one scratch throughout, so that it stays in that core's cache.
  size_t scratch_offset = 0;
  size_t scratch_bytes = 0;
  int threads = 1;

 private:
  // Lays out the workspace: the tensors by their lifetimes, and last the scratch of all threads.
  ArenaLayout plan_memory(const Network& network) const {
    const Graph& graph = network.graph;
    std::vector<Lifetime> lifetimes(graph.tensors.size() + 1);
    for (int step = 0; step < std::ssize(pipelines); ++step) {
      const Pipeline& pipeline = pipelines[step];
      for (const TensorId id : pipeline.last().outputs)
        lifetimes[network.storage[id].root].include(step);
      for (const Pipeline::Member& member : pipeline.members) {
        for (const TensorId id : member.layer->inputs)
          lifetimes[network.storage[id].root].last = step;
      }
    }
    for (size_t id = 0; id < graph.tensors.size(); ++id) {
      if (lifetimes[id].first >= 0) lifetimes[id].bytes = graph.tensors[id].bytes();
    }
    for (const auto* side : {&graph.inputs, &graph.outputs}) {
      for (const TensorId id : *side) lifetimes[id] = {};
    }
    lifetimes.back() = {threads * scratch_bytes, 0, static_cast<int>(pipelines.size())};
    return plan_arena(lifetimes);
  }

  // Records where each tensor that a layer uses lies: in a caller's buffer, a constant or the
  // workspace.
  void place_tensors(Network& network, const ArenaLayout& arena) {
    constexpr uint32_t kNoPort = UINT32_MAX;
    Graph& graph = network.graph;
    workspace_bytes_ = arena.size;
    scratch_offset = arena.offsets.back();
    std::vector<uint32_t> ports(tensor_count, kNoPort);
    uint32_t next_port = 0;
    for (const auto* side : {&graph.inputs, &graph.outputs}) {
      for (const TensorId id : *side) ports[id] = next_port++;
    }
    std::vector<bool> is_placed(tensor_count);
    const auto shape_ids = std::span(graph.outputs).last(network.shaped_outputs.size());
    for (size_t i = 0; i < shape_ids.size(); ++i) {
      shapes.push_back({shape_ids[i], network.shaped_outputs[i]});
      is_placed[shape_ids[i]] = true;
    }
    internals.reserve(tensor_count);
    const auto place = [&](TensorId id) {
      if (is_placed[id]) return;
      is_placed[id] = true;
      const auto [root, offset] = network.storage[id];
      if (ports[root] != kNoPort) {
        externals.push_back({id, ports[root], offset});
      } else if (const std::shared_ptr<const void>& data = graph.tensors[root].data) {
        internals.push_back({id, true, reinterpret_cast<uintptr_t>(data.get()) + offset});
      } else if (arena.offsets[root] != ArenaLayout::kElsewhere) {
        internals.push_back({id, false, arena.offsets[root] + offset});
      }
    };
    for (const auto& layer : layers_) {
      std::for_each(layer->inputs.begin(), layer->inputs.end(), place);
      std::for_each(layer->outputs.begin(), layer->outputs.end(), place);
    }
    for (Tensor& tensor : graph.tensors) {
      if (tensor.is_constant()) constants_.push_back(std::move(tensor.data));
    }
  }

  std::vector<std::unique_ptr<Layer>> layers_;
  std::vector<std::shared_ptr<const void>> constants_;
  std::vector<StateLayout> layouts_;
  size_t own_constant_bytes_;
  size_t workspace_bytes_ = 0;
};

class CpuInstance final : public Instance {
 public:
  explicit CpuInstance(const CpuExecutable& executable)
      : executable_(executable),
        addresses_(executable.threads * executable.tensor_count),
        queue_(executable.threads) {}

  Status make_steps() {
    steps_.reserve(executable_.pipelines.size());
    for (const Pipeline& pipeline : executable_.pipelines) {
      const Layer& last = pipeline.last();
      const bool is_serial = pipeline.shares == 1 && pipeline.members.size() == 1;
      Step& step =
          steps_.emplace_back(Step{pipeline, last, is_serial ? last.rows : 0, last.checks_data});
      if (last.checks_data) {
        LINNET_ASSIGN(step.runner, last.make_runner());
      }
    }
    return {};
  }

  [[gnu::hot]] Status run(const RunContext& context) override {
    bind(context);
    const uint32_t earlier_failures = count_file_failures();
    ThreadTeam team(executable_.threads);
    for (const Step& step : steps_) {
      LINNET_TRY(context.profile == nullptr ? run_step(step, team)
                                            : time_step(step, team, *context.profile));
      if (interruption_ != nullptr) LINNET_TRY(interruption_->check());
    }
    return count_file_failures() == earlier_failures ? Status() : ModelFile::changed_error();
  }

 private:
  // A pipeline, with copies of the fields that every run reads. Chasing pointers to those would
  // slow tiny models.
  struct Step {
    const Pipeline& pipeline;
    const Layer& last;
    // If not 0, the pipeline is one layer with so many rows, on one thread.
    int64_t serial_rows;
    bool checks_data;
    std::unique_ptr<Layer::Runner> runner = {};
  };

  uint32_t count_file_failures() const {
    uint32_t count = 0;
    for (const ModelFile* file : executable_.lazily_read_files) count += file->failures();
    return count;
  }

  // Fills each thread's table of addresses. Those in the workspace change only if it has moved.
  void bind(const RunContext& context) {
    interruption_ = context.interruption;
    const bool has_moved = scratch_ != context.workspace + executable_.scratch_offset;
    scratch_ = context.workspace + executable_.scratch_offset;
    for (size_t first = 0; first < addresses_.size(); first += executable_.tensor_count) {
      uintptr_t* addresses = &addresses_[first];
      for (const ExternalTensor& tensor : executable_.externals) {
        const Value* value = tensor.port < executable_.input_count
                                 ? context.inputs[tensor.port]
                                 : context.outputs[tensor.port - executable_.input_count];
        addresses[tensor.id] = reinterpret_cast<uintptr_t>(value->data) + tensor.offset;
      }
      for (const auto [id, output] : executable_.shapes) {
        addresses[id] = reinterpret_cast<uintptr_t>(&context.outputs[output]->shape);
      }
      if (!has_moved) continue;
      for (const InternalTensor& tensor : executable_.internals) {
        addresses[tensor.id] =
            tensor.offset_or_address +
            (tensor.is_constant ? 0 : reinterpret_cast<uintptr_t>(context.workspace));
      }
    }
  }

  [[gnu::always_inline]] Status run_step(const Step& step, ThreadTeam& team) {
    const Memory memory(addresses_.data(), scratch_);
    if (step.checks_data) {
      if (step.runner != nullptr) return step.runner->run(memory);
      LINNET_TRY(step.last.checked(memory));
    }
    if (step.serial_rows > 0) {
      step.last.run(memory, {0, step.serial_rows});
      return {};
    }
    if (step.pipeline.pieces > 1) queue_.reset(step.pipeline.shares);
    team.run(step.pipeline.shares, [this, &pipeline = step.pipeline](int share) {
      pipeline.run({share, &addresses_[share * executable_.tensor_count],
                    scratch_ + share * executable_.scratch_bytes, interruption_, queue_});
    });
    return {};
  }

  [[gnu::noinline]] Status time_step(const Step& step, ThreadTeam& team,
                                     std::vector<LayerTime>& profile) {
    const auto start = std::chrono::steady_clock::now();
    LINNET_TRY(run_step(step, team));
    LayerTime time{&device(), {}, {}, 0, start, std::chrono::steady_clock::now()};
    for (const Pipeline::Member& member : step.pipeline.members) {
      const Layer& layer = *member.layer;
      time.kernel += cat(time.kernel.empty() ? "" : " + ", layer.name);
      time.operations.insert(time.operations.end(), layer.operations.begin(),
                             layer.operations.end());
      time.macs += layer.macs;
    }
    profile.push_back(std::move(time));
    return {};
  }

  const CpuExecutable& executable_;
  std::byte* scratch_ = nullptr;
  const Interruption* interruption_ = nullptr;
  std::vector<uintptr_t> addresses_;  // Per thread and tensor.
  WorkQueue queue_;
  std::vector<Step> steps_;
};

Result<std::unique_ptr<Instance>> CpuExecutable::instantiate() const {
  auto instance = std::make_unique<CpuInstance>(*this);
  LINNET_TRY(instance->make_steps());
  return instance;
}

}  // namespace

std::unique_ptr<Executable> make_executable(Network network, std::vector<Pipeline> pipelines,
                                            std::vector<StateLayout> layouts,
                                            size_t own_constant_bytes) {
  return std::make_unique<CpuExecutable>(std::move(network), std::move(pipelines),
                                         std::move(layouts), own_constant_bytes);
}

}  // namespace linnet::cpu
