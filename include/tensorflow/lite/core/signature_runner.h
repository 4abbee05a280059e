// Another name for this header.
#include "tensorflow/lite/signature_runner.h"
