// Another name for this header.
#include "tensorflow/lite/kernels/register.h"
