// SPDX-License-Identifier: Apache-2.0

#include <android/asset_manager.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <new>
#include <string_view>

#include "runtime/base/unique_fd.h"

using linnet::UniqueFd;

struct AAssetManager {
  UniqueFd folder;
};

struct AAsset {
  UniqueFd file;
  int64_t length;
  int64_t position = 0;
  // A copy, since a mapping would raise SIGBUS if the file were truncated.
  std::unique_ptr<char[]> contents = nullptr;
};

namespace {

bool stays_in_folder(std::string_view name) {
  return !name.starts_with('/') && !name.starts_with("../") && name.find("/../") == name.npos;
}

}  // namespace

AAssetManager* AAssetManager_fromFolder(const char* path) {
  if (path == nullptr) return nullptr;
  UniqueFd folder(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
  return folder.valid() ? new (std::nothrow) AAssetManager{std::move(folder)} : nullptr;
}

void AAssetManager_free(AAssetManager* mgr) { delete mgr; }

AAsset* AAssetManager_open(AAssetManager* mgr, const char* filename, int /*mode*/) {
  if (mgr == nullptr || filename == nullptr || !stays_in_folder(filename)) return nullptr;
  // Opening a named pipe would otherwise wait for its writer.
  UniqueFd file(openat(mgr->folder.get(), filename, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status;
  if (!file.valid() || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  return new (std::nothrow) AAsset{std::move(file), status.st_size};
}

void AAsset_close(AAsset* asset) { delete asset; }

int AAsset_read(AAsset* asset, void* buf, size_t count) {
  const size_t most = std::min<int64_t>(AAsset_getRemainingLength64(asset), INT_MAX);
  const ssize_t got = pread(asset->file.get(), buf, std::min(count, most), asset->position);
  if (got > 0) asset->position += got;
  return static_cast<int>(got);
}

int64_t AAsset_seek64(AAsset* asset, int64_t offset, int whence) {
  if (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END) return -1;
  int64_t origin = 0;
  if (whence != SEEK_SET) origin = whence == SEEK_CUR ? asset->position : asset->length;
  if (offset < -origin || offset > asset->length - origin) return -1;
  return asset->position = origin + offset;
}

int64_t AAsset_getLength64(AAsset* asset) { return asset->length; }

int64_t AAsset_getRemainingLength64(AAsset* asset) { return asset->length - asset->position; }

const void* AAsset_getBuffer(AAsset* asset) {
  if (asset->contents != nullptr) return asset->contents.get();
  std::unique_ptr<char[]> contents(new (std::nothrow) char[asset->length]);
  if (contents == nullptr) return nullptr;
  for (int64_t done = 0; done < asset->length;) {
    const ssize_t got = pread(asset->file.get(), &contents[done], asset->length - done, done);
    if (got <= 0) return nullptr;
    done += got;
  }
  asset->contents = std::move(contents);
  return asset->contents.get();
}

int AAsset_isAllocated(AAsset* asset) { return asset->contents != nullptr ? 1 : 0; }

int AAsset_openFileDescriptor64(AAsset* asset, int64_t* outStart, int64_t* outLength) {
  *outStart = 0;
  *outLength = asset->length;
  const int fd = fcntl(asset->file.get(), F_DUPFD_CLOEXEC, 0);
  // Duplicates share one file offset. Rewinding it is safe, since the asset reads with pread.
  if (fd >= 0) lseek(fd, 0, SEEK_SET);
  return fd;
}

// off_t has 64 bits on every machine that Linnet supports.
off_t AAsset_seek(AAsset* asset, off_t offset, int whence) {
  return AAsset_seek64(asset, offset, whence);
}

off_t AAsset_getLength(AAsset* asset) { return AAsset_getLength64(asset); }

off_t AAsset_getRemainingLength(AAsset* asset) { return AAsset_getRemainingLength64(asset); }

int AAsset_openFileDescriptor(AAsset* asset, off_t* outStart, off_t* outLength) {
  return AAsset_openFileDescriptor64(asset, outStart, outLength);
}
