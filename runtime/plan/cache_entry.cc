// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/cache_entry.h"

#include <fcntl.h>
#include <link.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
// Packed weights come from main memory, for which xxHash's default prefetch distance is too short.
#define XXH_PREFETCH_DIST 4096
#include <xxhash.h>

#include <cinttypes>
#include <cstdio>
#include <system_error>

#include "runtime/base/log.h"
#include "runtime/base/quiet_writes.h"
#include "runtime/base/unique_fd.h"
#include "runtime/plan/cache_directory.h"
#include "runtime/plan/cache_generated.h"

// The linker's name for the ELF header of the library or program that holds this code.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[];

namespace linnet {
namespace {

using Bytes = CacheEntry::Bytes;

// Leaves room for the rest of an entry.
constexpr size_t kMaxSavedBytes = FLATBUFFERS_MAX_BUFFER_SIZE - 1024;
constexpr size_t kMappedOffset = 4096;

Digest digest_of(const cache_format::Digest& stored) { return {stored.low(), stored.high()}; }

Digest checksum_of(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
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

struct OpenEntry {
  UniqueFd file;
  size_t size;

  // Updates the mtime, by which entries are evicted.
  void mark_used() const { futimens(file.get(), nullptr); }
};

Result<OpenEntry> open_entry(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat facts;
  if (!file.valid() || fstat(file.get(), &facts) != 0) return system_failure();
  LINNET_CHECK(S_ISREG(facts.st_mode), "it is no entry");
  return OpenEntry{std::move(file), static_cast<size_t>(facts.st_size)};
}

Result<const cache_format::Entry*> parse(Bytes bytes, const Digest& key) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  LINNET_CHECK(cache_format::VerifyEntryBuffer(verifier), "it is cut short, or no entry");
  const cache_format::Entry* entry = cache_format::GetEntry(bytes.data());
  LINNET_CHECK(digest_of(*entry->key()) == key, "it is another partition's");
  return entry;
}

Status check_sum(const cache_format::Entry& entry, Bytes bytes) {
  LINNET_CHECK(digest_of(*entry.checksum()) == checksum_of(bytes), "its checksum is wrong");
  return {};
}

// One of `saved` and `mapped` is empty.
flatbuffers::DetachedBuffer serialize(const Digest& key, Bytes saved, Bytes mapped) {
  flatbuffers::FlatBufferBuilder builder;
  const Digest checksum = checksum_of(saved.empty() ? mapped : saved);
  const cache_format::Digest stored[] = {{key.low, key.high}, {checksum.low, checksum.high}};
  const auto bytes =
      builder.CreateVector(reinterpret_cast<const uint8_t*>(saved.data()), saved.size());
  FinishEntryBuffer(builder, CreateEntry(builder, &stored[0], &stored[1], bytes, mapped.size()));
  return builder.Release();
}

Bytes bytes_of(const flatbuffers::DetachedBuffer& buffer) {
  return std::as_bytes(std::span(buffer.data(), buffer.size()));
}

}  // namespace

CacheEntry::CacheEntry(const std::string& directory, const Digest& key)
    : directory_(directory), key_(key) {
  char name[48];
  std::snprintf(name, sizeof name, "/%016" PRIx64 "%016" PRIx64, key.high, key.low);
  path_ = directory + name + kCacheEntrySuffix;
}

Result<Bytes> CacheEntry::load() {
  LINNET_ASSIGN(const OpenEntry opened, open_entry(path_));
  LINNET_CHECK(opened.size < FLATBUFFERS_MAX_BUFFER_SIZE, "it is no entry");
  contents_ = Buffer(opened.size);
  LINNET_TRY(transfer_all(read, opened.file, contents_.data(), opened.size));
  LINNET_ASSIGN(const cache_format::Entry* entry, parse({contents_.data(), opened.size}, key_));
  const Bytes saved = std::as_bytes(std::span(entry->saved()->data(), entry->saved()->size()));
  LINNET_TRY(check_sum(*entry, saved));
  opened.mark_used();
  return saved;
}

Result<std::shared_ptr<const void>> CacheEntry::map(size_t size) const {
  LINNET_ASSIGN(const OpenEntry opened, open_entry(path_));
  const size_t length = kMappedOffset + size;
  LINNET_CHECK(opened.size == length, "it is cut short, or no entry");
  void* address = mmap(nullptr, length, PROT_READ, MAP_SHARED | MAP_POPULATE, opened.file.get(), 0);
  if (address == MAP_FAILED) return system_failure();
  const std::shared_ptr<void> mapping(address, [length](void* start) { munmap(start, length); });
  const Bytes contents(static_cast<const std::byte*>(address), length);
  LINNET_ASSIGN(const cache_format::Entry* entry, parse(contents.first(kMappedOffset), key_));
  LINNET_CHECK(entry->mapped_bytes() == size, "it has another size");
  LINNET_TRY(check_sum(*entry, contents.last(size)));
  opened.mark_used();
  return std::shared_ptr<const void>(mapping, &contents[kMappedOffset]);
}

Status CacheEntry::store(Bytes saved) const {
  if (saved.empty()) return {};
  LINNET_CHECK(saved.size() <= kMaxSavedBytes, saved.size(), " bytes are too many for an entry");
  return replace(bytes_of(serialize(key_, saved, {})), {});
}

Status CacheEntry::store_for_mapping(Bytes bytes) const {
  std::array<std::byte, kMappedOffset> head{};
  std::ranges::copy(bytes_of(serialize(key_, {}, bytes)), head.begin());
  return replace(head, bytes);
}

// Writes a draft file and renames it over the entry. The draft has a fixed name and a lock, so the
// next writer reuses what a killed one has left. There is no fsync: the checksum catches damage
// from a power cut.
Status CacheEntry::replace(Bytes head, Bytes tail) const {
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

  Status status = without_exceptions([&] {
    const QuietWrites quiet;
    if (ftruncate(file.get(), 0) != 0) return system_failure();
    LINNET_TRY(transfer_all(write, file, head.data(), head.size()));
    LINNET_TRY(transfer_all(write, file, tail.data(), tail.size()));
    return rename(draft.c_str(), path_.c_str()) == 0 ? Status() : system_failure();
  });
  if (status.ok()) {
    trim_cache_directory(directory_);
  } else {
    unlink(draft.c_str());
  }
  return status;
}

void CacheEntry::log_lookup(const Status& outcome) const {
  log(LogLevel::kDebug,
      cat("cache entry '", path_, "': ", outcome.ok() ? "used" : outcome.message()));
}

void CacheEntry::log_store(const Status& outcome) const {
  if (outcome.ok()) return;
  log(LogLevel::kWarning, cat("cannot write the cache entry '", path_, "': ", outcome.message()));
}

// Hashes the ELF notes, which include the linker's build ID.
Digest build_identity() {
  const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(__ehdr_start + header.e_phoff),
                           header.e_phnum);
  const uintptr_t start = std::ranges::find(segments, PT_LOAD, &ElfW(Phdr)::p_type)->p_vaddr;
  Fingerprint fingerprint;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    fingerprint.add_lists(std::span(__ehdr_start + (segment.p_vaddr - start), segment.p_filesz));
  }
  return fingerprint.digest();
}

}  // namespace linnet
