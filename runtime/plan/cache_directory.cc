// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/cache_directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "runtime/base/unique_fd.h"
#include "runtime/plan/cache_generated.h"

namespace linnet {
namespace {

struct File {
  std::pair<time_t, long> last_use;
  int64_t bytes;
  std::string name;
};

bool has_our_name(std::string_view name) {
  constexpr size_t kDigits = 32;
  if (name.find_first_not_of("0123456789abcdef") != kDigits) return false;
  name.remove_prefix(kDigits);
  if (name.ends_with(kCacheDraftSuffix)) name.remove_suffix(sizeof kCacheDraftSuffix - 1);
  return name == kCacheEntrySuffix;
}

bool has_our_contents(int directory, const File& file) {
  if (file.bytes == 0) return file.name.ends_with(kCacheDraftSuffix);
  const UniqueFd opened(
      openat(directory, file.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  char start[8];
  return opened.valid() && read(opened.get(), start, sizeof start) == sizeof start &&
         cache_format::EntryBufferHasIdentifier(start);
}

bool is_within(const std::vector<File>& files, CacheLimits limits) {
  for (const File& file : files) limits.bytes -= file.bytes;
  return files.size() <= limits.files && limits.bytes >= 0;
}

}  // namespace

void trim_cache_directory(const std::string& directory, CacheLimits limits) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(directory.c_str()), closedir);
  if (folder == nullptr) return;
  const int descriptor = dirfd(folder.get());
  std::vector<File> files;
  while (const dirent* entry = readdir(folder.get())) {
    struct stat facts;
    if (has_our_name(entry->d_name) &&
        fstatat(descriptor, entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(facts.st_mode)) {
      files.push_back(
          {{facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec}, facts.st_size, entry->d_name});
    }
  }
  if (is_within(files, limits)) return;
  std::erase_if(files, [&](const File& file) { return !has_our_contents(descriptor, file); });
  for (const File& file : files) {
    limits.bytes = std::max(limits.bytes, limits.times_largest * file.bytes);
  }
  std::ranges::sort(files, std::greater(), &File::last_use);
  int64_t bytes = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    bytes += files[i].bytes;
    if (i > 0 && (i >= limits.files || bytes > limits.bytes)) {
      unlinkat(descriptor, files[i].name.c_str(), 0);
    }
  }
}

}  // namespace linnet
