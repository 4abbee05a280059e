#include "runtime/plan/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <cinttypes>
#include <cstdio>
#include <system_error>

#include "runtime/base/buffer.h"
#include "runtime/base/log.h"
#include "runtime/base/quiet_writes.h"
#include "runtime/base/unique_fd.h"
#include "runtime/graph/constants.h"
#include "runtime/plan/cache_directory.h"
#include "runtime/plan/cache_generated.h"

namespace linnet {
namespace {

using cache_format::Digest;
using Bytes = std::span<const std::byte>;

// Leaves room for the rest of an entry.
constexpr size_t kMaxSavedBytes = FLATBUFFERS_MAX_BUFFER_SIZE - 1024;

Digest digest_of(XXH128_hash_t hash) { return {hash.low64, hash.high64}; }
Digest checksum_of(Bytes bytes) { return digest_of(XXH3_128bits(bytes.data(), bytes.size())); }
bool same(const Digest& a, const Digest& b) { return a.low() == b.low() && a.high() == b.high(); }

void add_graph(Fingerprint& fingerprint, const Graph& graph) {
  fingerprint.add(graph.tensors.size(), graph.nodes.size()).add_lists(graph.inputs, graph.outputs);
  for (const Tensor& tensor : graph.tensors) {
    add_form(fingerprint, tensor);
    if (tensor.is_constant())
      fingerprint.add_lists(std::span(tensor.values<std::byte>(), tensor.bytes()));
  }
  for (const Node& node : graph.nodes) {
    fingerprint.add(node.op, node.origin, !node.attributes.is_set());
    fingerprint.add_lists(node.inputs, node.outputs, node.attributes.bytes());
  }
}

// The token alone cannot be trusted: programs reuse one for another model.
Digest key_of(const Device& device, const Graph& partition, const CompileOptions& options,
              bool relaxed) {
  Fingerprint fingerprint;
  fingerprint.add_lists(std::string_view(LINNET_VERSION), std::string_view(device.info().name),
                        std::string_view(device.info().version), options.settings.isa,
                        options.cache_token);
  fingerprint.add(options.settings.threads, relaxed);
  add_graph(fingerprint, partition);
  const linnet::Digest digest = fingerprint.digest();
  return {digest.low, digest.high};
}

Status system_failure() { return error(Code::kFailed, std::generic_category().message(errno)); }

// Repeats `transfer`, which is read or write, until all the bytes have passed.
template <typename Transfer, typename Byte>
Status transfer_all(Transfer transfer, const UniqueFd& file, Byte* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(file.get(), bytes + done, size - done);
    LINNET_CHECK(count != 0, "the file ends early");
    if (count < 0 && errno != EINTR) return system_failure();
    done += std::max<ssize_t>(count, 0);
  }
  return {};
}

class EntryFile {
 public:
  EntryFile(const std::string& directory, const Digest& key) : directory_(directory), key_(key) {
    char name[48];
    std::snprintf(name, sizeof name, "/%016" PRIx64 "%016" PRIx64, key.high(), key.low());
    path_ = directory + name + kCacheEntrySuffix;
  }

  const std::string& path() const { return path_; }

  // Reads rather than maps, since another process may cut the file at any time.
  Result<Bytes> load() {
    const UniqueFd file(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat facts;
    if (!file.valid() || fstat(file.get(), &facts) != 0) return system_failure();
    const auto size = static_cast<size_t>(facts.st_size);
    LINNET_CHECK(S_ISREG(facts.st_mode) && size < FLATBUFFERS_MAX_BUFFER_SIZE, "it is no entry");
    contents_ = Buffer(size);
    LINNET_TRY(transfer_all(read, file, contents_.data(), size));
    flatbuffers::Verifier verifier(contents_.as<uint8_t>(), size);
    LINNET_CHECK(cache_format::VerifyEntryBuffer(verifier), "it is cut short, or no entry");
    const cache_format::Entry& entry = *cache_format::GetEntry(contents_.data());
    LINNET_CHECK(same(*entry.key(), key_), "it is another partition's");
    const Bytes saved = std::as_bytes(std::span(entry.saved()->data(), entry.saved()->size()));
    LINNET_CHECK(same(*entry.checksum(), checksum_of(saved)), "its checksum is wrong");
    futimens(file.get(), nullptr);  // Eviction goes by this time.
    return saved;
  }

  Status store(Bytes saved) const {
    if (saved.empty()) return {};
    LINNET_CHECK(saved.size() <= kMaxSavedBytes, saved.size(), " bytes are too many for an entry");
    flatbuffers::FlatBufferBuilder builder;
    const Digest checksum = checksum_of(saved);
    const auto bytes =
        builder.CreateVector(reinterpret_cast<const uint8_t*>(saved.data()), saved.size());
    FinishEntryBuffer(builder, CreateEntry(builder, &key_, &checksum, bytes));
    LINNET_TRY(replace({builder.GetBufferPointer(), builder.GetSize()}));
    trim_cache_directory(directory_);
    return {};
  }

 private:
  // The draft has a fixed name and a lock, so that what a killed writer leaves is used by the next.
  // Nothing is flushed to the disk: the checksum catches what a power cut does.
  Status replace(std::span<const uint8_t> contents) const {
    if (mkdir(directory_.c_str(), 0777) != 0 && errno != EEXIST) return system_failure();
    const std::string draft = path_ + kCacheDraftSuffix;
    const UniqueFd file(
        open(draft.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666));
    if (!file.valid()) return system_failure();
    // Another writer that holds the draft, or has just renamed it, is storing the same entry.
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      return errno == EWOULDBLOCK ? Status() : system_failure();
    }
    struct stat opened;
    struct stat named;
    if (fstat(file.get(), &opened) != 0) return system_failure();
    if (stat(draft.c_str(), &named) != 0 || named.st_ino != opened.st_ino) return {};

    const Status status = without_exceptions([&] {
      const QuietWrites quiet;
      if (ftruncate(file.get(), 0) != 0) return system_failure();
      LINNET_TRY(transfer_all(write, file, contents.data(), contents.size()));
      return rename(draft.c_str(), path_.c_str()) == 0 ? Status() : system_failure();
    });
    if (!status.ok()) unlink(draft.c_str());
    return status;
  }

  const std::string& directory_;
  Digest key_;
  std::string path_;
  Buffer contents_;
};

}  // namespace

Result<std::unique_ptr<Executable>> compile_cached(const Device& device, Graph partition,
                                                   const CompileOptions& options,
                                                   CompileContext context) {
  const Settings& settings = options.settings;
  // A key covers every weight, which would defeat leaving them in their file.
  if (settings.cache_dir.empty() || device.info().reads_files) {
    return device.compile(std::move(partition), context);
  }

  EntryFile entry(settings.cache_dir, key_of(device, partition, options, context.relaxed));
  auto cached = without_exceptions([&]() -> Result<std::unique_ptr<Executable>> {
    LINNET_ASSIGN(context.saved, entry.load());
    return device.compile(partition, context);
  });
  log(LogLevel::kDebug,
      cat("cache entry '", entry.path(), "': ", cached.ok() ? "used" : cached.status().message()));
  if (cached.ok()) return cached;

  context.saved = {};
  LINNET_ASSIGN(auto executable, device.compile(std::move(partition), context));
  const Status stored = without_exceptions([&] { return entry.store(executable->save()); });
  if (!stored.ok()) {
    log(LogLevel::kWarning,
        cat("cannot write the cache entry '", entry.path(), "': ", stored.message()));
  }
  return executable;
}

}  // namespace linnet
