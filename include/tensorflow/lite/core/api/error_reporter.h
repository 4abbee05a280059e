// Another name for this header.
#include "tensorflow/lite/error_reporter.h"
