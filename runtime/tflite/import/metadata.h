// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/base/model_file.h"

namespace linnet::tflite {

// Reads a .tflite file into ModelFile::metadata, except for the data of large buffers, which may
// lie anywhere in the file. A damaged file is left for the verifier to refuse.
Status load_metadata(ModelFile& file);

}  // namespace linnet::tflite
