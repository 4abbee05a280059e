// SPDX-License-Identifier: Apache-2.0

// Replaces a compilation-cache entry with the fuzzer's input, then compiles and runs the entry's
// model. Only NPUs save such entries, so run this fuzzer under nn-sim.
//
// An input is a byte that chooses a model, a byte of flags, and the entry. A damaged entry must
// change no result. A forged entry, whose checksum is recomputed, may change results, but must not
// crash the process or corrupt its memory.
#include <xxhash.h>

#include <filesystem>
#include <fstream>
#include <optional>

#include "fuzz/dice.h"
#include "fuzz/host.h"
#include "generated_tests/harness/client.h"
#include "runtime/plan/cache_generated.h"

namespace linnet::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace conformance;

constexpr size_t kHeaderBytes = 2;
constexpr uint8_t kForged = 1;
constexpr size_t kModelsPerOperation = 4;
constexpr size_t kLargestEntry = 6000;

void write_file(const fs::path& path, std::span<const uint8_t> bytes) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

// Generated models that the first device takes whole, each with the one entry that it stores.
class CachedModels {
 public:
  struct CachedModel {
    BuiltModel built;
    fs::path entry;
  };

  explicit CachedModels(const fs::path& seeds) {
    std::string folder = fs::temp_directory_path() / "linnet-fuzz-XXXXXX";
    require(mkdtemp(folder.data()) != nullptr, "a temporary folder can be made");
    cache_.directory = folder;
    for (const Spec& spec : specs_) {
      const size_t enough = all_.size() + kModelsPerOperation;
      // Every seventh model, since consecutive variations differ little.
      for (size_t i = 0; i < spec.models.size() && all_.size() < enough; i += 7) {
        consider(spec.models[i], seeds);
      }
    }
    require(!all_.empty(), "some model is cached");
  }
  ~CachedModels() { fs::remove_all(cache_.directory); }

  const CacheEntry& cache() const { return cache_; }
  const CachedModel& operator[](size_t choice) const { return all_[choice % all_.size()]; }

 private:
  void consider(const Model& model, const fs::path& seeds) {
    if (model.outcome != Outcome::Success || model.fed || all_.size() > UINT8_MAX) return;
    BuiltModel built(nn_, device_, model);
    if (!built.is_supported()) return;
    built.compile(&cache_);
    const std::vector<fs::path> entries(fs::directory_iterator(cache_.directory), {});
    if (entries.size() == 1 && fs::file_size(entries[0]) <= kLargestEntry) {
      std::ifstream file(entries[0], std::ios::binary);
      Bytes seed = {static_cast<uint8_t>(all_.size()), kForged};
      seed.insert(seed.end(), std::istreambuf_iterator<char>(file), {});
      if (!seeds.empty()) write_file(seeds / (device_.name + std::to_string(all_.size())), seed);
      all_.push_back({std::move(built), entries[0]});
    }
    for (const fs::path& entry : entries) fs::remove(entry);
  }

  const Library nn_{"libneuralnetworks.so"};
  const Device device_ = nn_.devices().front();
  const std::vector<Spec> specs_ = load_specs(LINNET_CONFORMANCE_MODELS);
  CacheEntry cache_;
  std::vector<CachedModel> all_;
};

std::optional<CachedModels> cached_models;

// Recomputes the entry's checksum. False if the file is too damaged to have one.
bool forge(Bytes& file) {
  flatbuffers::Verifier verifier(file.data(), file.size());
  if (!cache_format::VerifyEntryBuffer(verifier)) return false;
  const cache_format::Entry& entry = *cache_format::GetEntry(file.data());
  const XXH128_hash_t hash = XXH3_128bits(entry.saved()->data(), entry.saved()->size());
  const cache_format::Digest checksum(hash.low64, hash.high64);
  std::memcpy(&file[reinterpret_cast<const uint8_t*>(entry.checksum()) - file.data()], &checksum,
              sizeof checksum);
  return true;
}

void run(const BuiltModel& built, bool checks_results) {
  Execution execution(built.nn, built.model.main(), built.compile(&cached_models->cache()));
  built.nn.Execution_compute(execution.bind_buffers().get());
  if (checks_results) execution.check_buffers();
}

}  // namespace

// libFuzzer leaves alone the flags that start with two dashes.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  constexpr std::string_view kSeedsFlag = "--write-seeds=";
  fs::path seeds;
  for (const std::string_view word : std::span(*argv, *argc)) {
    if (word.starts_with(kSeedsFlag)) seeds = word.substr(kSeedsFlag.size());
  }
  setenv("LINNET_LOG", "off", 0);
  cached_models.emplace(seeds);
  return 0;
}

// Most mutations keep the entry's length, since the others seldom pass the FlatBuffers verifier.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Dice dice(seed);
  if (size <= kHeaderBytes || dice.one_in(4)) return LLVMFuzzerMutate(data, size, max_size);
  const std::span entry(data + kHeaderBytes, size - kHeaderBytes);
  if (dice.one_in(8)) data[1] ^= kForged;
  if (dice.one_in(2))
    dice.pick(entry) ^= 1 << dice.below(8);
  else
    dice.poke(entry);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < kHeaderBytes) return 0;
  const auto& [built, path] = (*cached_models)[data[0]];
  Bytes file(data + kHeaderBytes, data + size);
  const bool is_forged = (data[1] & kForged) != 0 && forge(file);
  require_few_descriptors();
  write_file(path, file);
  try {
    run(built, !is_forged);
  } catch (const Failure& failure) {
    require(is_forged, failure.what());
  }
  return 0;
}

}  // namespace linnet::fuzz
