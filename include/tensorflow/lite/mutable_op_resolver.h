// Another name for this header.
#include "tensorflow/lite/op_resolver.h"
