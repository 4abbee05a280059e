// SPDX-License-Identifier: Apache-2.0

// Android's hardware buffers, as ordinary memory of the process.
#include <cerrno>

#include "runtime/nnapi/event.h"
#include "runtime/nnapi/memory.h"

using namespace linnet;
using namespace linnet::nnapi;

struct AHardwareBuffer {
  AHardwareBuffer_Desc description;
  ImageLayout layout;
  std::shared_ptr<Memory> memory;
  std::atomic<size_t> references = 1;
};

namespace {

// As api_call, for functions that return a negated errno value.
template <typename Body>
int buffer_call(const char* function, Body&& body) {
  const int result = api_call(function, body);
  if (result == ANEURALNETWORKS_NO_ERROR) return 0;
  return result == ANEURALNETWORKS_OUT_OF_MEMORY ? -ENOMEM : -EINVAL;
}

Status lock(const AHardwareBuffer* buffer, uint64_t usage, int32_t fence) {
  const UniqueFd owned_fence(fence);
  NNAPI_NEED(buffer);
  constexpr uint64_t kCpuUsage =
      AHARDWAREBUFFER_USAGE_CPU_READ_MASK | AHARDWAREBUFFER_USAGE_CPU_WRITE_MASK;
  LINNET_CHECK((usage & ~kCpuUsage) == 0, "usage ", usage, " has flags other than the CPU's");
  return owned_fence.valid() ? wait_for_fence(fence, {}) : Status();
}

}  // namespace

int AHardwareBuffer_isSupported(const AHardwareBuffer_Desc* desc) {
  return desc != nullptr && without_exceptions([&] { return ImageLayout::of(*desc); }).ok() ? 1 : 0;
}

int AHardwareBuffer_allocate(const AHardwareBuffer_Desc* desc, AHardwareBuffer** outBuffer) {
  return buffer_call(__func__, [&]() -> Status {
    NNAPI_NEED(desc);
    NNAPI_NEED(outBuffer);
    LINNET_ASSIGN(ImageLayout layout, ImageLayout::of(*desc));
    Buffer bytes(layout.stored_bytes());
    std::memset(bytes.data(), 0, bytes.size());
    auto memory = desc->format == AHARDWAREBUFFER_FORMAT_BLOB
                      ? std::make_shared<Memory>(std::move(bytes))
                      : std::make_shared<Memory>(std::move(bytes), layout);
    *outBuffer = new AHardwareBuffer{*desc, std::move(layout), std::move(memory)};
    (*outBuffer)->description.stride = (*outBuffer)->layout.planes[0].stride;
    return {};
  });
}

void AHardwareBuffer_acquire(AHardwareBuffer* buffer) {
  if (buffer != nullptr) ++buffer->references;
}

void AHardwareBuffer_release(AHardwareBuffer* buffer) {
  if (buffer != nullptr && --buffer->references == 0) delete buffer;
}

void AHardwareBuffer_describe(const AHardwareBuffer* buffer, AHardwareBuffer_Desc* outDesc) {
  if (buffer != nullptr && outDesc != nullptr) *outDesc = buffer->description;
}

int AHardwareBuffer_lock(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                         const ARect* /*rect*/, void** outVirtualAddress) {
  return buffer_call(__func__, [&]() -> Status {
    LINNET_TRY(lock(buffer, usage, fence));
    NNAPI_NEED(outVirtualAddress);
    *outVirtualAddress = buffer->memory->data();
    return {};
  });
}

int AHardwareBuffer_lockAndGetInfo(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                                   const ARect* rect, void** outVirtualAddress,
                                   int32_t* outBytesPerPixel, int32_t* outBytesPerStride) {
  const int result = AHardwareBuffer_lock(buffer, usage, fence, rect, outVirtualAddress);
  if (result != 0) return result;
  const Plane& plane = buffer->layout.planes[0];
  if (outBytesPerPixel != nullptr) *outBytesPerPixel = static_cast<int32_t>(plane.pixel_bytes);
  if (outBytesPerStride != nullptr) *outBytesPerStride = static_cast<int32_t>(plane.stride_bytes());
  return 0;
}

int AHardwareBuffer_lockPlanes(AHardwareBuffer* buffer, uint64_t usage, int32_t fence,
                               const ARect* /*rect*/, AHardwareBuffer_Planes* outPlanes) {
  return buffer_call(__func__, [&]() -> Status {
    LINNET_TRY(lock(buffer, usage, fence));
    NNAPI_NEED(outPlanes);
    *outPlanes = {};
    const auto add = [&](const Plane& plane, size_t first_byte) {
      outPlanes->planes[outPlanes->planeCount++] = {
          buffer->memory->data() + plane.offset + first_byte,
          static_cast<uint32_t>(plane.pixel_bytes), static_cast<uint32_t>(plane.stride_bytes())};
    };
    const std::vector<Plane>& planes = buffer->layout.planes;
    for (const Plane& plane : planes) add(plane, 0);
    // P010 interleaves Cb and Cr, so the Cr plane starts half a pixel into the Cb plane.
    if (planes.size() == 2) add(planes[1], planes[1].pixel_bytes / 2);
    return {};
  });
}

int AHardwareBuffer_unlock(AHardwareBuffer* buffer, int32_t* fence) {
  return buffer_call(__func__, [&]() -> Status {
    NNAPI_NEED(buffer);
    if (fence != nullptr) *fence = -1;
    return {};
  });
}

int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* ahwb,
                                                    ANeuralNetworksMemory** memory) {
  return api_create(__func__, memory, "memory", [&](auto& object) -> Status {
    NNAPI_NEED(ahwb);
    object = ahwb->memory;
    return {};
  });
}
