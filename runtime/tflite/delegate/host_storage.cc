// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/host_storage.h"

#include <algorithm>
#include <list>

#include "runtime/base/immortal.h"
#include "runtime/graph/constants.h"
#include "runtime/tflite/delegate/mappings.h"
#include "runtime/tflite/import/reader.h"

namespace linnet::tflite {
namespace {

// A constant's `allocation` is a tflite::Allocation, an abstract C++ class that programs may derive
// from. Its virtual table starts like this in every version.
struct AllocationMethods {
  const void* destructors[2];
  const void* (*base)(const void* self);
  size_t (*bytes)(const void* self);
};

std::span<const std::byte> bytes_of(const void* allocation) {
  const AllocationMethods& methods = **static_cast<const AllocationMethods* const*>(allocation);
  return {static_cast<const std::byte*>(methods.base(allocation)), methods.bytes(allocation)};
}

// Pointers from a subgraph's tensors that lead to the model's bytes.
struct ModelHint {
  const void* allocation = nullptr;  // Only constants have it, and not in TFLite 2.9's C API.
  const void* address = nullptr;     // Likely in the model.
};

ModelHint find_model_hint(const TfLiteContext& context) {
  ModelHint hint;
  for (const TfLiteTensor& tensor : std::span(context.tensors, context.tensors_size)) {
    if (tensor.allocation_type != kTfLiteMmapRo) {
      if (hint.address == nullptr) hint.address = tensor.name;
    } else if (tensor.allocation != nullptr) {
      return {tensor.allocation, bytes_of(tensor.allocation).data()};
    } else if (tensor.bytes != 0) {
      hint.address = tensor.data.data;
    }
  }
  return hint;
}

// The mapped file, or null unless this is a shared mapping of all of it. A private mapping may have
// been written to.
std::shared_ptr<ModelFile> file_behind(const Mapping& mapping) {
  if (!mapping.is_shared || mapping.offset != 0) return nullptr;
  const Result<std::shared_ptr<ModelFile>> file = ModelFile::open(mapping.path.c_str());
  // st_dev is not compared: on overlayfs and btrfs, stat and /proc/self/maps disagree about it.
  const bool is_same = file.ok() && (*file)->facts().st_ino == mapping.inode &&
                       (*file)->size() <= mapping.end - mapping.begin;
  return is_same ? *file : nullptr;
}

size_t offset_in(std::span<const std::byte> bytes, const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(bytes.data());
}

bool is_same(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.data() == b.data() && a.size() == b.size();
}

}  // namespace

struct HostStorage::Registry {
  template <typename Predicate>
  std::shared_ptr<HostStorage> find(const Predicate& is_wanted) {
    const std::lock_guard lock(mutex);
    for (const auto& [storage, owner] : entries) {
      if (is_wanted(*storage)) return owner.lock();
    }
    return nullptr;
  }

  Mutex mutex;
  std::list<std::pair<const HostStorage*, std::weak_ptr<HostStorage>>> entries;
};

HostStorage::Registry& HostStorage::registry() {
  static const Immortal<Registry> instance;
  return instance.get();
}

std::shared_ptr<HostStorage> HostStorage::of(const TfLiteContext& context) {
  auto storage = std::make_shared<HostStorage>();
  const ModelHint hint = find_model_hint(context);
  storage->allocation_ = hint.allocation;
  if (hint.allocation != nullptr) storage->bytes_ = bytes_of(hint.allocation);
  const auto is_same_model = [&](const HostStorage& other) {
    if (hint.allocation == nullptr) {
      return other.file_ != nullptr && offset_in(other.bytes_, hint.address) < other.bytes_.size();
    }
    return other.allocation_ == hint.allocation && is_same(other.bytes_, storage->bytes_);
  };
  if (std::shared_ptr<HostStorage> known = registry().find(is_same_model)) return known;
  storage->identify(static_cast<const std::byte*>(hint.address));
  const std::lock_guard lock(registry().mutex);
  registry().entries.emplace_front(storage.get(), storage);
  return storage;
}

// Finds the file or buffer that holds the model, and shares that one's weight store. The host's
// model object is no key for it, since LiteRT's Python makes one for each interpreter.
void HostStorage::identify(const std::byte* address) {
  const std::optional<Mapping> mapping = mapping_at(address);
  if (!mapping) return;
  if (std::shared_ptr<ModelFile> file = file_behind(*mapping)) {
    const std::span whole(address - (reinterpret_cast<uintptr_t>(address) - mapping->begin),
                          file->size());
    if (allocation_ != nullptr && !is_same(bytes_, whole)) return;
    bytes_ = whole;
    weights_ = file->weights();
    file_ = std::move(file);
  }
  if (mapping->inode != 0 || bytes_.empty()) return;
  // The program may have loaded another model into the same buffer.
  digest_ = Fingerprint().add(bytes_.data()).add_lists(bytes_).digest();
  const auto is_twin = [&](const HostStorage& other) { return other.digest_ == digest_; };
  if (const auto twin = registry().find(is_twin)) weights_ = twin->weights_;
}

HostStorage::~HostStorage() {
  if (registry().mutex.is_abandoned()) return;
  const std::lock_guard lock(registry().mutex);
  registry().entries.remove_if([&](const auto& entry) { return entry.first == this; });
}

Result<std::span<const std::byte>> HostStorage::locate(std::span<const std::byte> constant) const {
  const size_t offset = offset_in(bytes_, constant.data());
  const size_t size = constant.size();
  if (file_ == nullptr || offset >= bytes_.size() || size > bytes_.size() - offset) return constant;
  if (file_->is_small()) return file_->metadata().bytes().subspan(offset, size);
  const void* address = file_->mapping() + offset;
  if (size <= kLargestEagerConstantBytes) {
    LINNET_ASSIGN(address, file_->keep(address, size));
  }
  return std::span(static_cast<const std::byte*>(address), size);
}

Result<const SourceModel*> HostStorage::source() {
  if (bytes_.empty()) return unsupported("the host does not show its model");
  const std::lock_guard lock(mutex_);
  if (!source_) source_.emplace(file_ != nullptr ? read_model(file_) : read_model(bytes_));
  LINNET_TRY(source_->status());
  return (*source_)->get();
}

void HostStorage::lend_to(SourceModel& excerpt) {
  const std::lock_guard lock(mutex_);
  excerpt.weights = weights_;
  if (source_ && source_->ok()) excerpt.owner = **source_;
  if (file_ != nullptr) excerpt.owner = {file_.get(), ModelFile::Owner{excerpt.owner, file_}};
}

}  // namespace linnet::tflite
