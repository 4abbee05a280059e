// Another name for this header.
#include "tensorflow/lite/c/c_api.h"
