// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/external_weights.h"

#include <filesystem>

#include "runtime/graph/constants.h"

namespace linnet::tflite {

namespace fs = std::filesystem;

ExternalWeights::ExternalWeights(const fb::Model& model, const char* path)
    : model_(model), path_(path) {
  if (model.external_buffers() == nullptr) return;
  for (const fb::ExternalBuffer* buffer : *model.external_buffers()) {
    buffers_.emplace(buffer->id(), buffer);
  }
}

Result<std::shared_ptr<ModelFile>> ExternalWeights::open(uint32_t index) const {
  LINNET_CHECK(path_ != nullptr, "its data is in a separate file, so load the model by its path");
  const auto* files = model_.external_files();
  LINNET_CHECK(files != nullptr && index < files->size() && files->Get(index)->path() != nullptr,
               "external file ", index, " has no name");
  const char* name = files->Get(index)->path()->c_str();
  const fs::path folder = fs::absolute(path_).parent_path();
  const fs::path inside =
      (folder / name).lexically_normal().lexically_relative(folder.lexically_normal());
  LINNET_CHECK(!inside.empty() && *inside.begin() != "..", "its data is in '", printable(name),
               "', which is outside the model's folder");
  Result<std::shared_ptr<ModelFile>> file = ModelFile::open((folder / inside).c_str());
  return file.ok() ? file : file.status().within(cat("its data in '", printable(name), "'"));
}

Status ExternalWeights::attach(uint32_t id, SourceTensor& tensor) {
  const auto found = buffers_.find(id);
  LINNET_CHECK(found != buffers_.end(), "external buffer ", id, " does not exist");
  const fb::ExternalBuffer& buffer = *found->second;
  std::shared_ptr<ModelFile>& file = files_[buffer.file()];
  if (file == nullptr) {
    LINNET_ASSIGN(file, open(buffer.file()));
  }
  const uint64_t offset = buffer.offset();
  const uint64_t size = buffer.size();
  LINNET_CHECK(file->size() > 0 && offset <= file->size() && size <= file->size() - offset,
               "its data ends after its separate file, which is cut short or another model's");
  if (file->is_small() || size <= kLargestEagerConstantBytes) {
    if (!file->is_small()) {
      LINNET_TRY(file->metadata().load(offset, size));
      LINNET_TRY(file->check_unchanged());
    }
    tensor.data = file->metadata().bytes().subspan(offset, size);
  } else {
    tensor.data = {file->mapping() + offset, size};
  }
  tensor.external_file = {file.get(), ModelFile::Owner{nullptr, file}};
  return {};
}

}  // namespace linnet::tflite
