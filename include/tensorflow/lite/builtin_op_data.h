// Another name for this header.
#include "tensorflow/lite/c/builtin_op_data.h"
