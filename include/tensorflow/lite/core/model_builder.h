// Another name for this header.
#include "tensorflow/lite/model_builder.h"
