// SPDX-License-Identifier: Apache-2.0

/* Memory that processes share through a file descriptor. On Linux it is a sealed memfd. */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#include <stddef.h>

#include "api-level.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Makes `size` bytes of zeros, and gives a descriptor for mmap or
 * ANeuralNetworksMemory_createFromFd. The name, which may be NULL, shows in /proc. It gives -EINVAL
 * for size 0, and otherwise fails with -1 and errno.
 */
int ASharedMemory_create(const char* name, size_t size);

/** The size, or 0 if the descriptor is not of shared memory. */
size_t ASharedMemory_getSize(int fd);

/**
 * Without PROT_WRITE, forbids new writable mappings for good. Reading cannot be forbidden. It gives
 * 0, or -1 and errno.
 */
int ASharedMemory_setProt(int fd, int prot);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
