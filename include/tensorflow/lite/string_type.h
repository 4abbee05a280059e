// Another name for this header.
#include "tensorflow/lite/string_util.h"
