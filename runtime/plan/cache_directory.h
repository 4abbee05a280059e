// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace linnet {

// An entry's name is 32 hexadecimal digits and the first suffix. The temporary file in which it is
// written, its draft, has the second suffix too.
constexpr char kCacheEntrySuffix[] = ".linnet";
constexpr char kCacheDraftSuffix[] = ".draft";

struct CacheLimits {
  size_t files = 1024;
  int64_t bytes = int64_t{512} << 20;
  // The byte limit is at least this multiple of the largest entry, so that one large model does not
  // evict its own partitions.
  int64_t times_largest = 4;
};

// Deletes the entries and drafts that were used longest ago, until the rest are within the limits
// or one is left. Files that Linnet did not write are neither counted nor touched.
void trim_cache_directory(const std::string& directory, CacheLimits limits = {});

}  // namespace linnet
