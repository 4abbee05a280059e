#include "backends/npu/ethosu/compiler.h"

#include <bitset>
#include <numeric>

#include "backends/npu/ethosu/commands.h"
#include "backends/npu/ethosu/constants.h"
#include "backends/npu/ethosu/lowering.h"
#include "runtime/base/buffer.h"
#include "runtime/plan/arena.h"

namespace linnet::ethosu {
namespace {

constexpr int64_t kAlignment = 16;
// The NPU takes streams of up to 16 MiB, and an operation is well under 1 KiB.
constexpr size_t kMaxOperationsPerJob = 16384;

struct Step {
  Operation operation;
  Blocking blocking;
  int job = 0;
};

// The NPU reads an operation's weights once for each block of pixels.
bool rereads_weights(const Step& step) {
  const Extent& size = step.operation.ofm.size;
  return step.operation.weights &&
         (size[kY] > step.blocking.block[kY] || size[kX] > step.blocking.block[kX]);
}

// SRAM starts with two slots for weights: one is filled while the other is read. Feature maps get
// the rest. Other processes' jobs use it too, so nothing stays in it from one job to the next.
class Compiler {
 public:
  Compiler(Lowered lowered, size_t port_count, const Target& target)
      : storages_(std::move(lowered.storages)),
        port_count_(port_count),
        target_(target),
        slot_bytes_(target.sram_bytes / 6 / kAlignment * kAlignment),
        stamp_{kConstantRegion,
               constants_.add(std::span(reinterpret_cast<const uint8_t*>(kStamp), sizeof kStamp)),
               sizeof kStamp} {
    for (const Operation& operation : lowered.operations) add_steps(operation);
  }

  Result<npu::Binary> compile() {
    const int job_count = divide_into_jobs();
    const uint64_t scratch_bytes = plan_memory(job_count);
    std::vector<uint32_t> words;
    std::vector<JobRecord> jobs;
    for (auto first = steps_.begin(); first != steps_.end();) {
      const auto last = std::find_if(first, steps_.end(),
                                     [&](const Step& step) { return step.job != first->job; });
      const CommandWriter writer = write_job({first, last});
      const bool uses_sram = (writer.regions() >> kSramRegion & 1) != 0;
      jobs.push_back({static_cast<uint32_t>(words.size()),
                      static_cast<uint32_t>(writer.words().size()), writer.regions(),
                      uses_sram ? target_.sram_bytes : 0});
      words.insert(words.end(), writer.words().begin(), writer.words().end());
      first = last;
    }
    if (std::max<uint64_t>(scratch_bytes, constants_.bytes().size()) > INT32_MAX) {
      return error(Code::kOutOfMemory, "the partition needs a buffer of more than 2 GiB");
    }
    std::vector<PortRecord> ports;
    for (const Storage& port : std::span(storages_).first(port_count_)) {
      ports.push_back({static_cast<uint32_t>(port.region), static_cast<uint32_t>(port.address),
                       static_cast<uint32_t>(port.bytes)});
    }
    npu::Binary binary;
    binary.append(constants_.bytes());
    binary.append(words);
    binary.append(jobs);
    binary.append(ports);
    binary.append(std::vector{scratch_bytes});
    return binary;
  }

 private:
  // Cuts an operation by output channels, if that lets each part's weights fit a slot.
  void add_steps(const Operation& operation) {
    const Step whole{operation, choose_blocking(operation)};
    const int32_t depth = operation.ofm.size[kC];
    const int64_t channel_bytes = operation.taps() * operation.inputs() + kScaleRecordBytes;
    const int32_t block_depth = round_up(whole.blocking.block[kC], kBrickChannels);
    const auto channels = static_cast<int32_t>(slot_bytes_ / channel_bytes);
    const int32_t unit = channels >= block_depth ? block_depth : kBrickChannels;
    const int32_t share = channels / unit * unit;
    if (!rereads_weights(whole) || channels >= depth || share == 0) return steps_.push_back(whole);
    for (int32_t first = 0; first < depth; first += share) {
      const Operation part = operation.part(kC, first, std::min(share, depth - first));
      steps_.push_back({part, choose_blocking(part)});
    }
  }

  int divide_into_jobs() {
    int job = 0;
    double ns = 0;
    size_t count = 0;
    for (Step& step : steps_) {
      const double step_ns = estimate_ns(step.operation);
      if (count > 0 && (ns + step_ns > target_.job_ns || count == kMaxOperationsPerJob)) {
        ++job;
        ns = 0;
        count = 0;
      }
      step.job = job;
      ns += step_ns;
      ++count;
    }
    return job + 1;
  }

  std::vector<Lifetime> lifetimes() const {
    std::vector<Lifetime> lifetimes(storages_.size());
    for (int index = 0; index < std::ssize(steps_); ++index) {
      const Operation& operation = steps_[index].operation;
      lifetimes[operation.ifm.storage].include(index);
      if (operation.reads_ifm2()) lifetimes[operation.ifm2.storage].include(index);
      lifetimes[operation.ofm.storage].include(index);
    }
    for (size_t id = 0; id < storages_.size(); ++id) lifetimes[id].bytes = storages_[id].bytes;
    return lifetimes;
  }

  // There are regions for only a few. The largest gain most from not being copied.
  void give_ports_regions() {
    std::vector<size_t> ports(port_count_);
    std::iota(ports.begin(), ports.end(), 0);
    std::stable_sort(ports.begin(), ports.end(),
                     [&](size_t a, size_t b) { return storages_[a].bytes > storages_[b].bytes; });
    for (size_t rank = 0; rank < ports.size() && kSramRegion + 1 + rank < kRegionCount; ++rank) {
      storages_[ports[rank]].region = static_cast<int>(kSramRegion + 1 + rank);
    }
  }

  // In the order of their making, each at the lowest address that is free for as long as it lives.
  void fill_sram(std::span<const Lifetime> lifetimes) {
    std::vector<size_t> candidates;
    for (size_t id = 0; id < storages_.size(); ++id) {
      const Lifetime& life = lifetimes[id];
      if (storages_[id].kind == Storage::Kind::kIntermediate && life.first >= 0 &&
          steps_[life.first].job == steps_[life.last].job) {
        candidates.push_back(id);
      }
    }
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](size_t a, size_t b) { return lifetimes[a].first < lifetimes[b].first; });
    std::map<int64_t, size_t> residents;
    for (const size_t id : candidates) {
      std::erase_if(residents, [&](const auto& resident) {
        return lifetimes[resident.second].last < lifetimes[id].first;
      });
      Storage& storage = storages_[id];
      int64_t address = 2 * slot_bytes_;
      for (const auto& [start, resident] : residents) {
        if (address + storage.bytes <= start) break;
        address = round_up(start + storages_[resident].bytes, kAlignment);
      }
      if (address + storage.bytes > target_.sram_bytes) continue;
      storage.region = kSramRegion;
      storage.address = address;
      residents[address] = id;
    }
  }

  // Returns the size of the scratch region, which starts with the stamps.
  uint64_t plan_memory(int job_count) {
    std::vector<Lifetime> in_scratch = lifetimes();
    give_ports_regions();
    fill_sram(in_scratch);
    for (size_t id = 0; id < storages_.size(); ++id) {
      Storage& storage = storages_[id];
      if (storage.kind == Storage::Kind::kConstant && in_scratch[id].first >= 0) {
        storage.region = kConstantRegion;
        storage.address = constants_.add(storage);
      }
      if (storage.region >= 0) {
        in_scratch[id] = {};
      } else if (storage.kind == Storage::Kind::kPort) {
        in_scratch[id].include(0);
        in_scratch[id].include(static_cast<int>(steps_.size()));
      }
    }
    const ArenaLayout layout = plan_arena(in_scratch);
    const size_t start = round_up(job_count * sizeof kStamp, kBufferAlignment);
    for (size_t id = 0; id < storages_.size(); ++id) {
      if (in_scratch[id].first < 0) continue;
      storages_[id].region = kScratchRegion;
      storages_[id].address = static_cast<int64_t>(start + layout.offsets[id]);
    }
    return start + layout.size;
  }

  // Fixed places that take turns to hold constants.
  class Slots {
   public:
    explicit Slots(size_t count) : contents_(count, -1) {}

    // Calls load(slot) unless a slot holds the constant at that address already.
    template <typename Load>
    int find_or_load(int64_t address, Load&& load) {
      const auto found = std::find(contents_.begin(), contents_.end(), address);
      if (found != contents_.end()) return static_cast<int>(found - contents_.begin());
      const auto slot = static_cast<int>(loads_++ % contents_.size());
      contents_[slot] = address;
      load(slot);
      return slot;
    }

   private:
    std::vector<int64_t> contents_;
    size_t loads_ = 0;
  };

  Operands stage_weights(const Step& step, Slots& slots, CommandWriter& writer) {
    const EncodedWeights encoded = constants_.add_weights(step.operation, step.blocking.block[kC]);
    Range home{kConstantRegion, encoded.address, encoded.bytes()};
    if (rereads_weights(step) && encoded.bytes() <= slot_bytes_) {
      const int slot = slots.find_or_load(encoded.address, [&](int free) {
        writer.transfer(home, kSramRegion, free * slot_bytes_);
      });
      home = {kSramRegion, slot * slot_bytes_};
    }
    return {{home.region, home.address, encoded.scale_bytes},
            {home.region, home.address + encoded.scale_bytes, encoded.weight_bytes}};
  }

  CommandWriter write_job(std::span<const Step> steps) {
    CommandWriter writer(storages_);
    Slots weight_slots(2);
    Slots table_slots(kTableCount);
    for (const Step& step : steps) {
      const Operation& operation = step.operation;
      Operands operands =
          operation.weights ? stage_weights(step, weight_slots, writer) : Operands{stamp_};
      if (operation.table) {
        const int64_t address = constants_.add(*operation.table);
        operands.table_slot = table_slots.find_or_load(address, [&](int free) {
          writer.transfer({kConstantRegion, address, kTableBytes}, kShram, table_address(free));
        });
      }
      writer.run(operation, step.blocking, operands);
    }
    writer.finish(stamp_, kScratchRegion, steps.front().job * stamp_.bytes);
    return writer;
  }

  std::vector<Storage> storages_;
  const size_t port_count_;
  const Target& target_;
  const int64_t slot_bytes_;
  Constants constants_;
  const Range stamp_;
  std::vector<Step> steps_;
};

}  // namespace

Result<double> estimate(const npu::Layer& layer, const Target& target) {
  LINNET_ASSIGN(const std::vector<Operation> operations, lower_alone(layer, target.job_ns));
  // Between other layers, a reshape is no work.
  if (layer.kind == npu::LayerKind::kReshape) return 0.0;
  double ns = 0;
  for (const Operation& operation : operations) ns += estimate_ns(operation);
  return ns;
}

Result<npu::Binary> compile(const Graph& partition, std::span<const npu::Layer> layers,
                            const Target& target) {
  LINNET_ASSIGN(Lowered lowered, lower(partition, layers, target.job_ns));
  return Compiler(std::move(lowered), partition.inputs.size() + partition.outputs.size(), target)
      .compile();
}

bool is_sound(const npu::Binary& binary, const Graph& partition) {
  if (binary.sections.size() != kSectionCount || binary.section<uint64_t>(kScratchBytes).empty()) {
    return false;
  }
  const uint64_t scratch_bytes = binary.section<uint64_t>(kScratchBytes)[0];
  const std::span jobs = binary.section<JobRecord>(kJobs);
  const auto has_commands = [&](const JobRecord& job) {
    return uint64_t{job.first_word} + job.words <= binary.section<uint32_t>(kCommands).size();
  };
  std::bitset<kRegionCount> taken;
  const auto has_place = [&](const PortRecord& port, const Tensor& form) {
    if (port.bytes != form.bytes()) return false;
    if (port.region == kScratchRegion) return uint64_t{port.address} + port.bytes <= scratch_bytes;
    return port.region > kSramRegion && port.region < kRegionCount && port.address == 0 &&
           taken.flip(port.region)[port.region];
  };
  return !jobs.empty() && jobs.size() * sizeof kStamp <= scratch_bytes &&
         std::ranges::all_of(jobs, has_commands) &&
         std::ranges::equal(binary.section<PortRecord>(kPorts), npu::ports_of(partition),
                            has_place);
}

}  // namespace linnet::ethosu
