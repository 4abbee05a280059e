// SPDX-License-Identifier: Apache-2.0

#include <android/sharedmem.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "runtime/base/unique_fd.h"

namespace {

// F_SEAL_FUTURE_WRITE, which old headers lack. Unlike F_SEAL_WRITE it allows existing writable
// mappings.
constexpr int kSealFutureWrite = 0x10;

}  // namespace

int ASharedMemory_create(const char* name, size_t size) {
  if (size == 0) return -EINVAL;
  char label[250];  // The kernel refuses a longer one.
  std::snprintf(label, sizeof label, "%s", name != nullptr ? name : "none");
  linnet::UniqueFd fd(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool is_made = fd.valid() && ftruncate(fd.get(), static_cast<off_t>(size)) == 0 &&
                       fcntl(fd.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) == 0;
  return is_made ? fd.release() : -1;
}

size_t ASharedMemory_getSize(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  struct stat file;
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstat(fd, &file) == 0 ? file.st_size : 0;
}

int ASharedMemory_setProt(int fd, int prot) {
  if ((prot & PROT_WRITE) == 0) return fcntl(fd, F_ADD_SEALS, kSealFutureWrite);
  const int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0) return -1;
  if ((seals & kSealFutureWrite) == 0) return 0;
  errno = EINVAL;
  return -1;
}
