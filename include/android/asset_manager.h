// SPDX-License-Identifier: Apache-2.0

/* Assets: the files that an Android program ships, such as weights. On Linux, a folder's files. */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#include <stdint.h>
#include <sys/types.h>

#include "api-level.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Any number of threads may share a manager, but not an asset. */
typedef struct AAssetManager AAssetManager;
typedef struct AAsset AAsset;

/** How an asset will be read. All behave alike. */
enum {
  AASSET_MODE_UNKNOWN = 0,
  AASSET_MODE_RANDOM = 1,
  AASSET_MODE_STREAMING = 2,
  AASSET_MODE_BUFFER = 3,
};

/**
 * Linnet's own, in place of AAssetManager_fromJava: the assets are the files under this folder. It
 * gives NULL if that cannot be opened.
 */
AAssetManager* AAssetManager_fromFolder(const char* path);
/** Linnet's own. Assets that are open stay usable. */
void AAssetManager_free(AAssetManager* mgr);

/** Gives NULL unless `filename` is a relative path, without "..", of a readable file. */
AAsset* AAssetManager_open(AAssetManager* mgr, const char* filename, int mode);
void AAsset_close(AAsset* asset);

/** Gives the number of bytes read: 0 at the end, and -1 on an error. */
int AAsset_read(AAsset* asset, void* buf, size_t count);

/** As lseek, but a position past the end is an error too. */
off_t AAsset_seek(AAsset* asset, off_t offset, int whence);
int64_t AAsset_seek64(AAsset* asset, int64_t offset, int whence);

off_t AAsset_getLength(AAsset* asset);
int64_t AAsset_getLength64(AAsset* asset);
off_t AAsset_getRemainingLength(AAsset* asset);
int64_t AAsset_getRemainingLength64(AAsset* asset);

/** All the bytes, which last until the asset is closed, or NULL on an error. */
const void* AAsset_getBuffer(AAsset* asset);
/** Whether AAsset_getBuffer has read the asset into memory. */
int AAsset_isAllocated(AAsset* asset);

/** A new descriptor for the caller to close, with the asset's offset and length. -1 on an error. */
int AAsset_openFileDescriptor(AAsset* asset, off_t* outStart, off_t* outLength);
int AAsset_openFileDescriptor64(AAsset* asset, int64_t* outStart, int64_t* outLength);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
