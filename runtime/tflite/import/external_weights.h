// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <unordered_map>

#include "runtime/base/model_file.h"
#include "runtime/tflite/import/schema_generated.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// The constants that a model keeps in other files. Those must lie in its own folder or below it, so
// that a stranger's model cannot read whatever the process can.
class ExternalWeights {
 public:
  // `path` is the model's, or null if it did not come from a file.
  ExternalWeights(const fb::Model& model, const char* path);

  // Gives a tensor the data of the buffer that has this id.
  Status attach(uint32_t id, SourceTensor& tensor);

 private:
  Result<std::shared_ptr<ModelFile>> open(uint32_t index) const;

  const fb::Model& model_;
  const char* path_;
  std::unordered_map<uint32_t, const fb::ExternalBuffer*> buffers_;
  std::unordered_map<uint32_t, std::shared_ptr<ModelFile>> files_;
};

}  // namespace linnet::tflite
