// SPDX-License-Identifier: Apache-2.0

// Another name for this header.
#include "tensorflow/lite/error_reporter.h"
