// SPDX-License-Identifier: Apache-2.0

// Reads .tflite files. Nothing is read before it is verified, and no weight is copied.
#pragma once

#include "runtime/base/status.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// Maps the file. In the model, every index of a tensor and every signature's subgraph is in range.
Result<std::shared_ptr<const SourceModel>> read_model_file(const char* path);
// Weights in other files are found only if there is a `path`.
Result<std::shared_ptr<const SourceModel>> read_model(const std::shared_ptr<ModelFile>& file,
                                                      const char* path = nullptr);

// Borrows the bytes, which must outlive the model and whatever is translated from it. They are
// copied only if they do not start on a multiple of 8.
Result<std::shared_ptr<const SourceModel>> read_model(std::span<const std::byte> bytes);

}  // namespace linnet::tflite
