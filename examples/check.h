// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <android/NeuralNetworks.h>
#include <stdlib.h>

/* Stops at the first failure. The library has already logged the call and the cause. */
static inline void check(int result) {
  if (result != ANEURALNETWORKS_NO_ERROR) exit(EXIT_FAILURE);
}
