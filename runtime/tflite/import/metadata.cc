// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/metadata.h"

#include <algorithm>

#include "runtime/graph/constants.h"
#include "runtime/tflite/import/schema_generated.h"

namespace linnet::tflite {
namespace {

struct Extent {
  uint64_t offset;
  uint64_t size;
};

// Follows FlatBuffers offsets through a file that is not in memory, and so cannot be verified yet.
// What lies outside the file reads as 0, which FlatBuffers uses for "absent".
class Walker {
 public:
  explicit Walker(ModelFile::SparseCopy& copy) : copy_(copy), bytes_(copy.bytes()) {}

  const Status& status() const { return status_; }

  template <typename T>
  T value_at(uint64_t position) {
    T value{};
    if (!status_.ok() || position > bytes_.size() - sizeof value) return value;
    status_ = copy_.load(position, sizeof value);
    if (status_.ok()) std::memcpy(&value, &bytes_[position], sizeof value);
    return value;
  }
  uint64_t follow(uint64_t position) {
    return position + value_at<flatbuffers::uoffset_t>(position);
  }
  // The position of a table's field, or 0.
  uint64_t field(uint64_t table, flatbuffers::voffset_t slot) {
    const uint64_t vtable = table - value_at<flatbuffers::soffset_t>(table);
    if (slot >= value_at<flatbuffers::voffset_t>(vtable)) return 0;
    const auto offset = value_at<flatbuffers::voffset_t>(vtable + slot);
    return offset != 0 ? table + offset : 0;
  }

 private:
  ModelFile::SparseCopy& copy_;
  std::span<const std::byte> bytes_;
  Status status_;
};

Extent data_of_buffer(Walker& walker, uint64_t buffer) {
  if (const uint64_t data = walker.field(buffer, fb::Buffer::VT_DATA)) {
    const uint64_t vector = walker.follow(data);
    const auto size = walker.value_at<flatbuffers::uoffset_t>(vector);
    if (size != 0) return {vector + sizeof size, size};
  }
  const uint64_t offset = walker.field(buffer, fb::Buffer::VT_OFFSET);
  const uint64_t size = walker.field(buffer, fb::Buffer::VT_SIZE);
  if (offset == 0 || size == 0) return {};
  return {walker.value_at<uint64_t>(offset), walker.value_at<uint64_t>(size)};
}

Result<std::vector<Extent>> find_large_buffers(ModelFile& file) {
  Walker walker(file.metadata());
  std::vector<Extent> extents;
  if (const uint64_t field = walker.field(walker.follow(0), fb::Model::VT_BUFFERS)) {
    constexpr uint64_t kStep = sizeof(flatbuffers::uoffset_t);
    const uint64_t list = walker.follow(field);
    const uint64_t count =
        std::min<uint64_t>(walker.value_at<flatbuffers::uoffset_t>(list), file.size() / kStep);
    for (uint64_t i = 1; i <= count; ++i) {
      const Extent data = data_of_buffer(walker, walker.follow(list + i * kStep));
      if (data.size > kLargestEagerConstantBytes && data.offset > 1 && data.offset <= file.size()) {
        extents.push_back({data.offset, std::min<uint64_t>(data.size, file.size() - data.offset)});
      }
    }
  }
  LINNET_TRY(walker.status());
  return extents;
}

}  // namespace

Status load_metadata(ModelFile& file) {
  ModelFile::SparseCopy& copy = file.metadata();
  // The start of another kind of file is enough to say what it is.
  constexpr size_t kHeadBytes = 4096;
  LINNET_TRY(copy.load(0, kHeadBytes));
  if (!fb::ModelBufferHasIdentifier(copy.bytes().data())) return {};

  LINNET_ASSIGN(std::vector<Extent> skipped, find_large_buffers(file));
  std::sort(skipped.begin(), skipped.end(),
            [](const Extent& a, const Extent& b) { return a.offset < b.offset; });
  skipped.push_back({file.size(), 0});
  uint64_t next = 0;
  for (const Extent& extent : skipped) {
    if (extent.offset > next) LINNET_TRY(copy.load(next, extent.offset - next));
    next = std::max(next, extent.offset + extent.size);
  }
  return file.check_unchanged();
}

}  // namespace linnet::tflite
