// Another name for this header.
#include "tensorflow/lite/c/common.h"
