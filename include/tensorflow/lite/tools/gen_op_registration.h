// Another name for this header.
#include "tensorflow/lite/interpreter_builder.h"
