// SPDX-License-Identifier: Apache-2.0

// The vendor-extension calls. No device has an extension, so each checks its arguments and fails.
#include "runtime/nnapi/execution.h"

using namespace linnet;
using namespace linnet::nnapi;

namespace {

Status no_such_extension(const char* extensionName) {
  NNAPI_NEED(extensionName);
  return invalid("no device has the extension '", extensionName, "'");
}

int get_extension_type(const char* function, const ANeuralNetworksModel* model, const char* name,
                       const int32_t* type) {
  return api_call(function, [&] {
    NNAPI_NEED(model);
    NNAPI_NEED(type);
    return no_such_extension(name);
  });
}

}  // namespace

int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model,
                                                 const char* extensionName, uint16_t /*code*/,
                                                 int32_t* type) {
  return get_extension_type(__func__, model, extensionName, type);
}

int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model,
                                                   const char* extensionName, uint16_t /*code*/,
                                                   ANeuralNetworksOperationType* type) {
  return get_extension_type(__func__, model, extensionName, type);
}

int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index,
                                                 const void* data, size_t length) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    if (length != 0) NNAPI_NEED(data);
    LINNET_TRY(model->object->check_operand(index));
    return invalid("operand ", index, " is not of an extension's type");
  });
}

int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation,
                                                     const char* extensionName, uint16_t /*code*/,
                                                     const void* data, size_t length) {
  return api_call(__func__, [&] {
    NNAPI_NEED(compilation);
    if (length != 0) NNAPI_NEED(data);
    LINNET_TRY(compilation->object->check_open());
    return no_such_extension(extensionName);
  });
}

int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution,
                                                   const char* extensionName, uint16_t /*code*/,
                                                   const void* data, size_t length) {
  return api_call(__func__, [&] {
    NNAPI_NEED(execution);
    if (length != 0) NNAPI_NEED(data);
    LINNET_TRY(execution->object->check_preparing());
    return no_such_extension(extensionName);
  });
}
