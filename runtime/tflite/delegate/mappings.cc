// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/mappings.h"

#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>

namespace linnet::tflite {

std::optional<Mapping> mapping_at(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  char line[2 * PATH_MAX];
  while (maps != nullptr && std::fgets(line, sizeof line, maps.get()) != nullptr) {
    Mapping mapping;
    char sharing = 0;
    int path = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers.
    const int fields =
        std::sscanf(line, "%" SCNxPTR "-%" SCNxPTR " %*3c%c %" SCNx64 " %*s %" SCNu64 " %n",
                    &mapping.begin, &mapping.end, &sharing, &mapping.offset, &mapping.inode, &path);
    if (fields != 5 || wanted < mapping.begin || wanted >= mapping.end) continue;
    mapping.is_shared = sharing == 's';
    mapping.path.assign(line + path, std::strcspn(line + path, "\n"));
    return mapping;
  }
  return std::nullopt;
}

}  // namespace linnet::tflite
