#pragma once

#include "runtime/base/model_file.h"

namespace linnet::tflite {

// Loads all of a .tflite file into ModelFile::metadata but the data of its large buffers, which
// may be anywhere in it. A damaged file is left for the verifier to refuse.
Status load_metadata(ModelFile& file);

}  // namespace linnet::tflite
