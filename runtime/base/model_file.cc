// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/model_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <list>
#include <system_error>
#include <thread>

#include "runtime/base/immortal.h"

namespace linnet {
namespace {

constexpr size_t kPageBytes = 4096;

Status system_failure() { return invalid(std::generic_category().message(errno)); }

std::chrono::nanoseconds to_duration(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Compares only the fields that rename, unlink and chmod leave unchanged.
bool same_contents(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino && a.st_size == b.st_size &&
         to_duration(a.st_mtim) == to_duration(b.st_mtim);
}

// Time stamps move in the kernel's ticks, so a second write within the same tick would not show.
bool was_written_in_this_tick(const struct stat& facts) {
  constexpr std::chrono::milliseconds kLongestTick{10};
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const std::chrono::nanoseconds ahead = to_duration(facts.st_ctim) - to_duration(now);
  return ahead.count() >= 0 && ahead <= kLongestTick;
}

// The process's open model files, so that a second load of one shares the first.
class OpenFiles {
 public:
  static OpenFiles& get() {
    static const Immortal<OpenFiles> instance;
    return instance.get();
  }

  template <typename Predicate>
  std::shared_ptr<ModelFile> find(const Predicate& is_wanted) {
    const std::lock_guard lock(mutex_);
    for (const auto& [file, owner] : files_) {
      if (is_wanted(*file)) return owner.lock();
    }
    return nullptr;
  }

  void add(const std::shared_ptr<ModelFile>& file) {
    const std::lock_guard lock(mutex_);
    files_.emplace_front(file.get(), file);
  }

  void remove(const ModelFile* file) {
    if (mutex_.is_abandoned()) return;
    const std::lock_guard lock(mutex_);
    files_.remove_if([&](const auto& entry) { return entry.first == file; });
  }

 private:
  Mutex mutex_;
  // A list holds no memory while it is empty, so unloading the library leaks none.
  std::list<std::pair<const ModelFile*, std::weak_ptr<ModelFile>>> files_;
};

}  // namespace

Result<std::shared_ptr<ModelFile>> ModelFile::open(const char* path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  UniqueFd descriptor(::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts {};
  if (!descriptor.valid() || fstat(descriptor.get(), &facts) != 0) return system_failure();
  LINNET_CHECK(S_ISREG(facts.st_mode), "it is not a regular file");
  const auto is_same = [&](const ModelFile& other) {
    // After a fork that interrupted weight packing, the store is unusable, so the child opens the
    // file anew.
    if (other.weights_->mutex().is_abandoned()) return false;
    // "cp -p" can restore the mtime, but not the ctime.
    return same_contents(other.facts_, facts) &&
           to_duration(other.facts_.st_ctim) == to_duration(facts.st_ctim);
  };
  if (std::shared_ptr<ModelFile> known = OpenFiles::get().find(is_same)) return known;

  auto file = std::make_shared<ModelFile>(std::move(descriptor), facts);
  while (!file->is_small() && was_written_in_this_tick(facts)) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  const bool can_share = !was_written_in_this_tick(facts);
  LINNET_TRY(file->prepare());
  if (can_share) OpenFiles::get().add(file);
  return file;
}

ModelFile* ModelFile::of_constant(const std::shared_ptr<const void>& constant) {
  const Owner* owner = std::get_deleter<Owner>(constant);
  return owner != nullptr && owner->file->maps(constant.get()) ? owner->file.get() : nullptr;
}

std::shared_ptr<ModelFile> ModelFile::containing(const void* address) {
  return OpenFiles::get().find([&](const ModelFile& file) { return file.maps(address); });
}

Status ModelFile::changed_error() {
  return error(Code::kFailed, "the model's file has changed since it was loaded; load it again");
}

ModelFile::~ModelFile() { OpenFiles::get().remove(this); }

void ModelFile::Unmap::operator()(std::byte* address) const { munmap(address, size); }

Result<ModelFile::Mapping> ModelFile::map(int protection, int flags, int descriptor) const {
  void* address = mmap(nullptr, size(), protection, MAP_PRIVATE | flags, descriptor, 0);
  if (address == MAP_FAILED) return system_failure();
  return Mapping(static_cast<std::byte*>(address), {size()});
}

Status ModelFile::prepare() {
  if (size() == 0) return {};
  if (is_small()) {
    LINNET_TRY(metadata_.load_whole());
    file_ = {};
    return {};
  }
  LINNET_TRY(metadata_.reserve());
  LINNET_ASSIGN(mapping_, map(PROT_READ, 0, file_.get()));
  LINNET_ASSIGN(samples_, sample());
  harmless_change_ns_ = to_duration(facts_.st_ctim).count();
  return constants_.reserve();
}

Status ModelFile::read_unchecked(size_t offset, size_t count, std::byte* destination) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got =
        pread(file_.get(), destination + done, count - done, static_cast<off_t>(offset + done));
    if (got == 0) return changed_error();
    if (got < 0 && errno != EINTR) return system_failure().within("reading the model's file");
    done += std::max<ssize_t>(got, 0);
  }
  return {};
}

Result<Digest> ModelFile::sample() const {
  constexpr size_t kSamples = 16;
  std::array<std::byte, 256> bytes{};
  Fingerprint fingerprint;
  for (size_t i = 0; i < kSamples; ++i) {
    LINNET_TRY(read_unchecked(size() / kSamples * i, bytes.size(), bytes.data()));
    fingerprint.add(bytes);
  }
  return fingerprint.digest();
}

// Call this after reading: a write updates the mtime before it changes any byte.
Status ModelFile::check_unchanged() const {
  struct stat now {};
  if (fstat(file_.get(), &now) != 0 || !same_contents(facts_, now)) return changed_error();
  const int64_t change_ns = to_duration(now.st_ctim).count();
  if (is_small() || change_ns == harmless_change_ns_) return {};
  // The ctime has moved. Only the contents tell a harmless rename from "cp -p" of a retrained model
  // with the same size and mtime.
  LINNET_ASSIGN(const Digest samples, sample());
  if (samples != samples_) return changed_error();
  harmless_change_ns_ = change_ns;
  return {};
}

Result<const void*> ModelFile::keep(const void* mapped, size_t count) {
  LINNET_TRY(constants_.load(offset_of(mapped), count));
  return &constants_.bytes()[offset_of(mapped)];
}

Status ModelFile::read(size_t offset, size_t count, void* destination) const {
  if (constants_.is_loaded(offset, count)) {
    std::memcpy(destination, &constants_.bytes()[offset], count);
    return {};
  }
  LINNET_TRY(read_unchecked(offset, count, static_cast<std::byte*>(destination)));
  return check_unchanged();
}

Status ModelFile::hash_constant(Fingerprint& fingerprint, const void* mapped, size_t count) const {
  const size_t offset = offset_of(mapped);
  fingerprint.add(facts_.st_dev, facts_.st_ino, facts_.st_size, to_duration(facts_.st_mtim).count(),
                  to_duration(facts_.st_ctim).count(), offset, count);
  // In a read-only system image, a retrained model may have the same inode, size and times as the
  // old one.
  std::array<std::byte, 1024> buffer{};
  const std::span bytes(buffer.data(), std::min(count, buffer.size()));
  for (const size_t start : {size_t{0}, (count - bytes.size()) / 2, count - bytes.size()}) {
    LINNET_TRY(read_unchecked(offset + start, bytes.size(), bytes.data()));
    fingerprint.add_lists(bytes);
  }
  return check_unchanged();
}

Status ModelFile::SparseCopy::reserve() {
  is_page_loaded_ = std::vector<std::atomic<bool>>(divide_up(file_.size(), kPageBytes));
  LINNET_ASSIGN(pages_, file_.map(PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_NORESERVE, -1));
  first_ = pages_.get();
  // One row of an embedding must not cost a huge page.
  madvise(first_, file_.size(), MADV_NOHUGEPAGE);
  return {};
}

Status ModelFile::SparseCopy::load_whole() {
  whole_ = Buffer(file_.size());
  first_ = whole_.data();
  LINNET_TRY(file_.read_unchecked(0, file_.size(), first_));
  return file_.check_unchanged();
}

bool ModelFile::SparseCopy::is_loaded(size_t offset, size_t count) const {
  for (size_t page = offset / kPageBytes; page * kPageBytes < offset + count; ++page) {
    if (!is_page_loaded_[page].load(std::memory_order_acquire)) return false;
  }
  return true;
}

Status ModelFile::SparseCopy::load(size_t offset, size_t count) {
  if (is_loaded(offset, count)) return {};
  Status status = without_exceptions([&] { return load_missing(offset, count); });
  if (!status.ok()) ++file_.failures_;
  return status;
}

Status ModelFile::SparseCopy::load_missing(size_t offset, size_t count) {
  const std::lock_guard lock(mutex_);
  const auto pages = is_page_loaded_.begin();
  const auto first = pages + static_cast<ptrdiff_t>(offset / kPageBytes);
  const auto last = pages + static_cast<ptrdiff_t>(divide_up(offset + count, kPageBytes));
  for (auto run = first; (run = std::find(run, last, false)) != last;) {
    const size_t begin = (run - pages) * kPageBytes;
    run = std::find(run, last, true);
    const size_t end = std::min(file_.size(), (run - pages) * kPageBytes);
    if (end - begin > 2 * kPageBytes) populate(first_ + begin, first_ + end);
    LINNET_TRY(file_.read_unchecked(begin, end - begin, first_ + begin));
  }
  if (checks_each_load_) LINNET_TRY(file_.check_unchanged());
  for (auto page = first; page != last; ++page) page->store(true, std::memory_order_release);
  return {};
}

}  // namespace linnet
