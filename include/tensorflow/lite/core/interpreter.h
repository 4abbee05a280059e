// Another name for this header.
#include "tensorflow/lite/interpreter.h"
