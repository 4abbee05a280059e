// Another name for this header.
#include "tensorflow/lite/kernels/kernel_util.h"
