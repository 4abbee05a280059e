// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/fingerprint.h"

#include <xxhash.h>

#include <utility>

namespace linnet {

struct Fingerprint::Stream {
  XXH3_state_t state{};
};

void Fingerprint::DeleteStream::operator()(Stream* stream) const { delete stream; }

void Fingerprint::flush_with(const void* bytes, size_t count) {
  if (stream_ == nullptr) {
    stream_.reset(new Stream);
    XXH3_128bits_reset(&stream_->state);
  }
  XXH3_128bits_update(&stream_->state, pending_, std::exchange(used_, 0));
  XXH3_128bits_update(&stream_->state, bytes, count);
}

Digest Fingerprint::digest() {
  if (stream_ != nullptr) flush_with(pending_, 0);
  const XXH128_hash_t hash =
      stream_ != nullptr ? XXH3_128bits_digest(&stream_->state) : XXH3_128bits(pending_, used_);
  return {hash.low64, hash.high64};
}

}  // namespace linnet
