// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <string>

#include "runtime/base/buffer.h"
#include "runtime/base/fingerprint.h"
#include "runtime/base/status.h"

namespace linnet {

// One file of the cache directory (see cache.fbs). It is replaced atomically, and checked whole
// before it is used. Storing one trims the directory.
class CacheEntry {
 public:
  using Bytes = std::span<const std::byte>;

  CacheEntry(const std::string& directory, const Digest& key);

  // Bytes that are read into memory, where they last as long as this object.
  Result<Bytes> load();
  Status store(Bytes saved) const;

  // Bytes that are mapped, so that processes share their pages.
  Result<std::shared_ptr<const void>> map(size_t size) const;
  Status store_for_mapping(Bytes bytes) const;

  // A lookup is logged at debug level, and a failed store as a warning.
  void log_lookup(const Status& outcome) const;
  void log_store(const Status& outcome) const;

 private:
  Status replace(Bytes head, Bytes tail) const;

  std::string directory_;
  Digest key_;
  std::string path_;
  Buffer contents_;
};

// Identifies this exact build of the library, for entries whose layout has no version number.
Digest build_identity();

}  // namespace linnet
