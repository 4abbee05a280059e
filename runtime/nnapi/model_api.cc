// SPDX-License-Identifier: Apache-2.0

// The calls that build a model.
#include "runtime/nnapi/model.h"

using namespace linnet;
using namespace linnet::nnapi;

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return api_create(__func__, model, "model", [](auto& object) {
    object = std::make_shared<ModelBuilder>();
    return Status();
  });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) { delete model; }

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    NNAPI_NEED(type);
    return model->object->add_operand(*type);
  });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    if (length != 0) NNAPI_NEED(buffer);
    return model->object->set_value(index, buffer, length);
  });
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    NNAPI_NEED(memory);
    return model->object->set_value(index, memory->object, offset, length);
  });
}

int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    NNAPI_NEED(value);
    return model->object->set_value(index, value->object);
  });
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channelQuant) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    NNAPI_NEED(channelQuant);
    return model->object->set_channel_scales(index, *channelQuant);
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount,
                                      const uint32_t* outputs) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    NNAPI_NEED(inputs);
    NNAPI_NEED(outputs);
    return model->object->add_operation(type, {inputs, inputCount}, {outputs, outputCount});
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    if (inputCount != 0) NNAPI_NEED(inputs);
    NNAPI_NEED(outputs);
    return model->object->identify({inputs, inputCount}, {outputs, outputCount});
  });
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    return model->object->relax(allow);
  });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return api_call(__func__, [&] {
    NNAPI_NEED(model);
    return model->object->finish();
  });
}
