// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/stat.h>

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/base/buffer.h"
#include "runtime/base/status.h"
#include "runtime/base/unique_fd.h"
#include "runtime/base/weight_store.h"

namespace linnet {

// A model file as it was when it was opened. Anyone may overwrite or truncate it later, and reading
// its mapping would then give other bytes, or SIGBUS. So the mapping is never read: it only gives
// each large constant an address. The bytes come through `read` or a SparseCopy, which fail once
// the file has changed. Thread-safe.
class ModelFile {
  struct Unmap {
    size_t size;
    void operator()(std::byte* address) const;
  };
  using Mapping = std::unique_ptr<std::byte, Unmap>;

 public:
  // Opening the same unchanged file again gives the same object, and so the same WeightStore.
  static Result<std::shared_ptr<ModelFile>> open(const char* path);

  // The file in whose mapping a constant lies, or null. See `ModelFile::Owner`.
  static ModelFile* of_constant(const std::shared_ptr<const void>& constant);

  // The open file whose mapping contains this address, or null.
  static std::shared_ptr<ModelFile> containing(const void* address);

  // The deleter of a shared_ptr that owns constants, some of which may lie in a file's mapping.
  struct Owner {
    std::shared_ptr<const void> storage;
    std::shared_ptr<ModelFile> file;
    void operator()(const void* /*pointer*/) { *this = {}; }
  };

  // A copy of the file that takes memory only where it has been loaded. Elsewhere it reads as
  // zeros.
  class SparseCopy {
   public:
    SparseCopy(const ModelFile& file, bool checks_each_load)
        : file_(file), checks_each_load_(checks_each_load) {}

    std::span<const std::byte> bytes() const { return {first_, file_.size()}; }
    // Loads a range, which then stays loaded. Cheap if it is loaded already.
    Status load(size_t offset, size_t count);

   private:
    friend ModelFile;
    Status reserve();
    Status load_whole();
    Status load_missing(size_t offset, size_t count);
    bool is_loaded(size_t offset, size_t count) const;

    const ModelFile& file_;
    bool checks_each_load_;
    std::byte* first_ = nullptr;  // The start of `whole_` or of `pages_`.
    Buffer whole_;
    Mapping pages_;
    std::vector<std::atomic<bool>> is_page_loaded_;
    Mutex mutex_;
  };

  // Use `open`.
  ModelFile(UniqueFd file, const struct stat& facts) : file_(std::move(file)), facts_(facts) {}
  ~ModelFile();

  const struct stat& facts() const { return facts_; }
  size_t size() const { return static_cast<size_t>(facts_.st_size); }
  const std::shared_ptr<WeightStore>& weights() const { return weights_; }

  // A small file lies whole in `metadata().bytes()`, and has no mapping and nothing to load.
  bool is_small() const { return size() <= kLargestReadWhole; }
  // `metadata` holds everything but the large constants. They have a separate copy, so that loading
  // one later cannot overwrite verified metadata. Call `check_unchanged` after loading metadata.
  SparseCopy& metadata() { return metadata_; }
  SparseCopy& constants() { return constants_; }

  bool maps(const void* address) const {
    return mapping_ != nullptr && offset_of(address) < size();
  }
  const std::byte* mapping() const { return mapping_.get(); }
  size_t offset_of(const void* mapped) const {
    return reinterpret_cast<uintptr_t>(mapped) - reinterpret_cast<uintptr_t>(mapping_.get());
  }
  // The number of failed loads, for callers that cannot return an error at the point of loading.
  uint32_t failures() const { return failures_.load(std::memory_order_relaxed); }
  static Status changed_error();
  Status check_unchanged() const;
  // Loads a part of the mapping into `constants`, and returns its address there.
  Result<const void*> keep(const void* mapped, size_t count);
  // Reads bytes that are needed only once, without keeping a copy.
  Status read(size_t offset, size_t count, void* destination) const;
  // Hashes a range's identity in a way that holds across processes. Reads only samples of the
  // range.
  Status hash_constant(Fingerprint& fingerprint, const void* mapped, size_t count) const;

 private:
  // Files up to this size are read whole and closed, so that they use up none of the host's
  // descriptors.
  static constexpr size_t kLargestReadWhole = 256 << 10;

  Result<Mapping> map(int protection, int flags, int descriptor) const;
  Status prepare();
  Status read_unchecked(size_t offset, size_t count, std::byte* destination) const;
  Result<Digest> sample() const;

  UniqueFd file_;
  struct stat facts_;
  // For a large file: a hash of sampled bytes, and the latest ctime at which the samples still
  // matched.
  Digest samples_;
  mutable std::atomic<int64_t> harmless_change_ns_ = 0;
  Mapping mapping_;
  mutable std::atomic<uint32_t> failures_ = 0;
  SparseCopy metadata_{*this, false};
  SparseCopy constants_{*this, true};
  std::shared_ptr<WeightStore> weights_ = std::make_shared<WeightStore>();
};

}  // namespace linnet
