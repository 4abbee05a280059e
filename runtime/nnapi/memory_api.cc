// SPDX-License-Identifier: Apache-2.0

// The calls on memories and memory descriptors.
#include <sys/mman.h>

#include "runtime/nnapi/compilation.h"
#include "runtime/nnapi/memory.h"

using namespace linnet;
using namespace linnet::nnapi;

namespace {

// Collects the roles and dimensions of an ANeuralNetworksMemoryDesc. It allocates in device memory
// if a role's device has any, and otherwise on the host.
class MemoryDescriptor {
 public:
  Status add_role(const Compilation& compilation, Side side, uint32_t index, float frequency) {
    LINNET_TRY(check_open());
    if (const Status status = compilation.check_finished(); !status.ok()) {
      return invalid(status.message());
    }
    LINNET_ASSIGN(const OperandType* type, compilation.model().port(side, index));
    LINNET_CHECK(frequency > 0 && frequency <= 1, "frequency ", frequency, " is outside (0, 1]");
    const Role role{compilation.id(), side, index};
    LINNET_CHECK(!purpose_.roles.contains(role), side, " ", index, " is a role already");
    if (!purpose_.roles.empty()) LINNET_TRY(check_compatible(purpose_.type, *type));
    OperandType merged = *type;
    LINNET_ASSIGN(merged.tensor.shape, merge_shapes(shape(), type->tensor.shape));
    purpose_.roles.insert(role);
    purpose_.type = std::move(merged);
    if (device_ == nullptr) device_ = compilation.memory_device_for(side, index);
    return {};
  }

  Status set_dimensions(uint32_t rank, const uint32_t* dimensions) {
    LINNET_TRY(check_open());
    LINNET_ASSIGN(const Shape given, parse_shape(rank, dimensions));
    LINNET_ASSIGN(purpose_.type.tensor.shape, merge_shapes(shape(), given));
    return {};
  }

  Status finish() {
    LINNET_TRY(check_open());
    LINNET_CHECK(!purpose_.roles.empty(), "the descriptor has no role");
    finished_ = true;
    return {};
  }

  Status allocate(std::shared_ptr<Memory>& memory) const {
    if (!finished_) return error(Code::kBadState, "the descriptor is not finished");
    if (!shape().is_static()) {
      return error(Code::kFailed, "the shape ", shape(), " has unknown dimensions");
    }
    LINNET_ASSIGN(const size_t bytes, checked_bytes(purpose_.type.tensor.type, shape()));
    if (device_ != nullptr) {
      auto on_device = device_->allocate({purpose_.type.tensor.type, shape()});
      if (on_device.ok()) {
        memory = std::make_shared<Memory>(std::move(*on_device), bytes, purpose_);
        return {};
      }
      if (on_device.status().code() != Code::kUnsupported) {
        log(LogLevel::kWarning, cat("a memory will be copied to and from ", device_->info().name,
                                    ": ", on_device.status().message()));
      }
    }
    memory = std::make_shared<Memory>(Buffer(bytes), purpose_);
    return {};
  }

 private:
  const Shape& shape() const { return purpose_.type.tensor.shape; }
  Status check_open() const {
    return finished_ ? error(Code::kBadState, "the descriptor is finished already") : Status();
  }

  MemoryPurpose purpose_{};
  const MemoryDevice* device_ = nullptr;
  bool finished_ = false;
};

}  // namespace

struct ANeuralNetworksMemoryDesc {
  MemoryDescriptor object;
};

static int add_role(const char* function, ANeuralNetworksMemoryDesc* desc,
                    const ANeuralNetworksCompilation* compilation, Side side, uint32_t index,
                    float frequency) {
  return api_call(function, [&] {
    NNAPI_NEED(desc);
    NNAPI_NEED(compilation);
    return desc->object.add_role(*compilation->object, side, index, frequency);
  });
}

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc) {
  return api_create(__func__, desc, "desc", [](auto&) { return Status(); });
}

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc) { delete desc; }

int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency) {
  return add_role(__func__, desc, compilation, Side::kInput, index, frequency);
}

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency) {
  return add_role(__func__, desc, compilation, Side::kOutput, index, frequency);
}

int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions) {
  return api_call(__func__, [&] {
    NNAPI_NEED(desc);
    if (rank != 0) NNAPI_NEED(dimensions);
    return desc->object.set_dimensions(rank, dimensions);
  });
}

int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc) {
  return api_call(__func__, [&] {
    NNAPI_NEED(desc);
    return desc->object.finish();
  });
}

int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc,
                                         ANeuralNetworksMemory** memory) {
  return api_create(__func__, memory, "memory", [&](auto& object) {
    NNAPI_NEED(desc);
    return desc->object.allocate(object);
  });
}

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory) {
  return api_create(__func__, memory, "memory", [&](auto& object) -> Status {
    LINNET_ASSIGN(object, Memory::map(fd, offset, size, (protect & PROT_WRITE) != 0));
    return {};
  });
}

int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* src, const ANeuralNetworksMemory* dst) {
  return api_call(__func__, [&] {
    NNAPI_NEED(src);
    NNAPI_NEED(dst);
    return Memory::packed(dst->object)->copy_from(*Memory::packed(src->object));
  });
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) { delete memory; }
