// SPDX-License-Identifier: Apache-2.0

/*
 * Vendor extensions to the Neural Networks API. An extension is named like a Java package
 * ("com.example.my_extension"). No device of this library has one, so these functions serve only to
 * tell a program that it must do without.
 */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#include "NeuralNetworks.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Tells whether the device has the extension. */
int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice* device,
                                              const char* extensionName,
                                              bool* isExtensionSupported);

/** Gives this model's code for an extension's operand type. BAD_DATA if no device has it. */
int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model,
                                                 const char* extensionName,
                                                 uint16_t operandCodeWithinExtension,
                                                 int32_t* type);

/** Gives this model's code for an extension's operation. BAD_DATA if no device has it. */
int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model,
                                                   const char* extensionName,
                                                   uint16_t operationCodeWithinExtension,
                                                   ANeuralNetworksOperationType* type);

/** Attaches parameters to an operand of an extension's type. BAD_DATA for any other operand. */
int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index,
                                                 const void* data, size_t length);

/** Passes a hint to the devices that have the extension. BAD_DATA if none has it. */
int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation,
                                                     const char* extensionName,
                                                     uint16_t attributeCodeWithinExtension,
                                                     const void* data, size_t length);

/** Passes a hint to the devices that have the extension. BAD_DATA if none has it. */
int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution,
                                                   const char* extensionName,
                                                   uint16_t attributeCodeWithinExtension,
                                                   const void* data, size_t length);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
