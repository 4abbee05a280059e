// SPDX-License-Identifier: Apache-2.0

/*
 * Android's hardware buffers: reference-counted bytes or images that can back an
 * ANeuralNetworksMemory. These functions are in libneuralnetworks.so. Those that return int give 0,
 * or a negated errno value.
 */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum AHardwareBuffer_Format {
  /** Plain bytes: the width is their number, and the height and layers are 1. */
  AHARDWAREBUFFER_FORMAT_BLOB = 0x21,
  /* Images. A pixel's components lie in the order of the name. */
  AHARDWAREBUFFER_FORMAT_R8G8B8A8_UNORM = 1,
  AHARDWAREBUFFER_FORMAT_R8G8B8X8_UNORM = 2,
  AHARDWAREBUFFER_FORMAT_R8G8B8_UNORM = 3,
  AHARDWAREBUFFER_FORMAT_R5G6B5_UNORM = 4,
  AHARDWAREBUFFER_FORMAT_R16G16B16A16_FLOAT = 0x16,
  AHARDWAREBUFFER_FORMAT_R10G10B10A2_UNORM = 0x2b,
  AHARDWAREBUFFER_FORMAT_D16_UNORM = 0x30,
  AHARDWAREBUFFER_FORMAT_D24_UNORM = 0x31,
  AHARDWAREBUFFER_FORMAT_D24_UNORM_S8_UINT = 0x32,
  AHARDWAREBUFFER_FORMAT_D32_FLOAT = 0x33,
  AHARDWAREBUFFER_FORMAT_D32_FLOAT_S8_UINT = 0x34,
  AHARDWAREBUFFER_FORMAT_S8_UINT = 0x35,
  AHARDWAREBUFFER_FORMAT_R8_UNORM = 0x38,
  AHARDWAREBUFFER_FORMAT_R16_UINT = 0x39,
  AHARDWAREBUFFER_FORMAT_R16G16_UINT = 0x3a,
  AHARDWAREBUFFER_FORMAT_R10G10B10A10_UNORM = 0x3b,
  /** A plane of Y, then one of Cb and one of Cr at half the width and height. */
  AHARDWAREBUFFER_FORMAT_Y8Cb8Cr8_420 = 0x23,
  /** 4:2:0 with 16-bit samples: a plane of Y, then a plane of interleaved Cb and Cr. */
  AHARDWAREBUFFER_FORMAT_YCbCr_P010 = 0x36,
};

/** How a buffer will be accessed. */
enum AHardwareBuffer_UsageFlags {
  AHARDWAREBUFFER_USAGE_CPU_READ_NEVER = 0,
  AHARDWAREBUFFER_USAGE_CPU_READ_RARELY = 2,
  AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN = 3,
  AHARDWAREBUFFER_USAGE_CPU_READ_MASK = 0xF,
  AHARDWAREBUFFER_USAGE_CPU_WRITE_NEVER = 0,
  AHARDWAREBUFFER_USAGE_CPU_WRITE_RARELY = 2 << 4,
  AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN = 3 << 4,
  AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK = 0xF << 4,
  /* Accepted, and without effect. */
  AHARDWAREBUFFER_USAGE_GPU_SAMPLED_IMAGE = 1 << 8,
  AHARDWAREBUFFER_USAGE_GPU_FRAMEBUFFER = 1 << 9,
  AHARDWAREBUFFER_USAGE_GPU_COLOR_OUTPUT = 1 << 9,
  AHARDWAREBUFFER_USAGE_COMPOSER_OVERLAY = 1 << 11,
  AHARDWAREBUFFER_USAGE_VIDEO_ENCODE = 1 << 16,
  AHARDWAREBUFFER_USAGE_SENSOR_DIRECT_DATA = 1 << 23,
  AHARDWAREBUFFER_USAGE_GPU_DATA_BUFFER = 1 << 24,
};

typedef struct AHardwareBuffer AHardwareBuffer;

typedef struct AHardwareBuffer_Desc {
  /** In pixels. A BLOB's is its size in bytes. */
  uint32_t width;
  uint32_t height;
  /** The number of images, which lie one after another. */
  uint32_t layers;
  /** An AHardwareBuffer_Format. */
  uint32_t format;
  /** AHardwareBuffer_UsageFlags, or-ed together. */
  uint64_t usage;
  /** The row stride in pixels. AHardwareBuffer_describe sets it, and _allocate ignores it. */
  uint32_t stride;
  /** Reserved: 0. */
  uint32_t rfu0;
  /** Reserved: 0. */
  uint64_t rfu1;
} AHardwareBuffer_Desc;

typedef struct AHardwareBuffer_Plane {
  void* data;
  /** The bytes from one pixel to the next. */
  uint32_t pixelStride;
  /** The bytes from one row to the next. */
  uint32_t rowStride;
} AHardwareBuffer_Plane;

/** A YUV image has three: Y, Cb and Cr. Any other has one. */
typedef struct AHardwareBuffer_Planes {
  uint32_t planeCount;
  AHardwareBuffer_Plane planes[4];
} AHardwareBuffer_Planes;

/** A region of a buffer. */
typedef struct ARect {
  int32_t left;
  int32_t top;
  int32_t right;
  int32_t bottom;
} ARect;

/** 1 if the description is one that AHardwareBuffer_allocate takes, or else 0. */
int AHardwareBuffer_isSupported(const AHardwareBuffer_Desc* desc);

/** Makes a buffer of zeros, with one reference. */
int AHardwareBuffer_allocate(const AHardwareBuffer_Desc* desc, AHardwareBuffer** outBuffer);

/** Adds a reference. */
void AHardwareBuffer_acquire(AHardwareBuffer* buffer);

/** Drops a reference. The bytes last until no reference and no ANeuralNetworksMemory is left. */
void AHardwareBuffer_release(AHardwareBuffer* buffer);

/** Gives the description that the buffer was made from. */
void AHardwareBuffer_describe(const AHardwareBuffer* buffer, AHardwareBuffer_Desc* outDesc);

/**
 * Gives the address of the buffer's first byte. `usage` holds CPU flags only. Unless `fence` is
 * negative, waits for that descriptor first, and closes it. `rect` may be NULL, and is ignored.
 */
int AHardwareBuffer_lock(AHardwareBuffer* buffer, uint64_t usage, int32_t fence, const ARect* rect,
                         void** outVirtualAddress);

/** As AHardwareBuffer_lock, and also gives the pixel size and the row stride, in bytes. */
int AHardwareBuffer_lockAndGetInfo(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                                   const ARect* rect, void** outVirtualAddress,
                                   int32_t* outBytesPerPixel, int32_t* outBytesPerStride);

/** As AHardwareBuffer_lock, for each plane. */
int AHardwareBuffer_lockPlanes(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                               const ARect* rect, AHardwareBuffer_Planes* outPlanes);

/** Ends the access begun by AHardwareBuffer_lock. It is synchronous: any `*fence` becomes -1. */
int AHardwareBuffer_unlock(AHardwareBuffer* buffer, int32_t* fence);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
