// SPDX-License-Identifier: Apache-2.0

/* clang-format off */
/*
 * The Neural Networks API, through feature level 8. Link with -lneuralnetworks.
 *
 * A program builds a model, compiles it once, and runs the compilation through executions. This
 * example adds two vectors, and leaves out the checks of each call's result:
 *
 *   #include <android/NeuralNetworks.h>
 *
 *   void add(const float a[4], const float b[4], float sum[4]) {
 *     const uint32_t shape[] = {4};
 *     const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, shape, 0, 0};
 *     const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
 *     const int32_t activation = ANEURALNETWORKS_FUSED_NONE;
 *     const uint32_t inputs[] = {0, 1, 2}, output = 3;
 *     const size_t bytes = 4 * sizeof(float);
 *
 *     ANeuralNetworksModel* model;
 *     ANeuralNetworksModel_create(&model);
 *     ANeuralNetworksModel_addOperand(model, &tensor);  // 0: a
 *     ANeuralNetworksModel_addOperand(model, &tensor);  // 1: b
 *     ANeuralNetworksModel_addOperand(model, &scalar);  // 2: activation
 *     ANeuralNetworksModel_addOperand(model, &tensor);  // 3: sum
 *     ANeuralNetworksModel_setOperandValue(model, 2, &activation, sizeof activation);
 *     ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, inputs, 1, &output);
 *     ANeuralNetworksModel_identifyInputsAndOutputs(model, 2, inputs, 1, &output);
 *     ANeuralNetworksModel_finish(model);
 *
 *     ANeuralNetworksCompilation* compilation;
 *     ANeuralNetworksCompilation_create(model, &compilation);
 *     ANeuralNetworksCompilation_finish(compilation);
 *
 *     ANeuralNetworksExecution* execution;
 *     ANeuralNetworksExecution_create(compilation, &execution);
 *     ANeuralNetworksExecution_setInput(execution, 0, NULL, a, bytes);
 *     ANeuralNetworksExecution_setInput(execution, 1, NULL, b, bytes);
 *     ANeuralNetworksExecution_setOutput(execution, 0, NULL, sum, bytes);
 *     ANeuralNetworksExecution_compute(execution);
 *
 *     ANeuralNetworksExecution_free(execution);
 *     ANeuralNetworksCompilation_free(compilation);
 *     ANeuralNetworksModel_free(model);
 *   }
 *
 * Functions that return int give a ResultCode. Times are in nanoseconds.
 *
 * Threads: one thread at a time may change an object. Once finished, a model, compilation or memory
 * descriptor may be used by any number of threads, as may memories, devices and events.
 *
 * Lifetimes: each object keeps alive what it was made from, so objects may be freed in any order.
 * Freeing NULL does nothing. The caller owns plain buffers, and must keep them while they are used.
 */
/* clang-format on */
#pragma once

/* NOLINTBEGIN: a C header whose names are fixed by the API. */
#include "NeuralNetworksTypes.h"
#include "hardware_buffer.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The runtime and its devices ---- */

/** The FeatureLevelCode of this library. */
int64_t ANeuralNetworks_getRuntimeFeatureLevel(void);

/** How long a WHILE loop may run unless ANeuralNetworksExecution_setLoopTimeout is called. */
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void);

/** The longest that a WHILE loop may be allowed to run. */
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void);

/** Counts the devices. */
int ANeuralNetworks_getDeviceCount(uint32_t* numDevices);

/** Gives a device. LINNET_DEVICES, if set, decides which there are and their order. */
int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice** device);

/** Gives the device's unique name. The library owns the string. */
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name);

/** Gives the device's DeviceTypeCode. */
int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type);

/** Gives the version of the device's implementation. The library owns the string. */
int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version);

/** Gives the highest FeatureLevelCode that the device knows. It may still refuse operations. */
int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device,
                                          int64_t* featureLevel);

/** Blocks until the device can take work. */
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device);

/* ---- Memory ---- */

/**
 * Maps `size` bytes from `offset` of a file, memfd or dma-buf. `protect` holds mmap's PROT_READ and
 * PROT_WRITE. The caller may close `fd` afterwards.
 */
int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory);

/** Makes a memory that shares the bytes of a hardware buffer. */
int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* ahwb,
                                                    ANeuralNetworksMemory** memory);

/**
 * Allocates a memory for the roles of a finished descriptor. It serves those roles only, always
 * with offset and length 0, and cannot hold a constant. It is unreadable until an execution or
 * ANeuralNetworksMemory_copy has written it, and again after such a write fails. OP_FAILED if a
 * dimension is unknown.
 */
int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc,
                                         ANeuralNetworksMemory** memory);

/**
 * Copies one memory into another of the same size. If both were made from descriptors, their types
 * and shapes must agree.
 */
int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* src, const ANeuralNetworksMemory* dst);

/** Frees the handle. The bytes last as long as a model or execution uses them. */
void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory);

/** Makes a descriptor with no roles. */
int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc);

/**
 * Lets the memory be input `index` of a finished compilation. `frequency`, in (0, 1], is how likely
 * that use is. All roles must agree in type, quantization and known dimensions.
 */
int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency);

/** As ANeuralNetworksMemoryDesc_addInputRole, for an output. */
int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency);

/** Supplies dimensions that the roles leave unknown. A rank or dimension of 0 says nothing. */
int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions);

/** Ends the description, which needs at least one role. */
int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc);

/** Frees the descriptor. Memories made from it live on. */
void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc);

/* ---- Models ---- */

/** Makes an empty model. */
int ANeuralNetworksModel_create(ANeuralNetworksModel** model);

/**
 * Adds an operand. Operands are numbered from 0 in the order added. By the time that the model is
 * finished, each must be exactly one of: a constant, a model input, an operation's output.
 */
int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type);

/**
 * Makes an operand of known shape a constant; `length` is its exact size. NULL with length 0 marks
 * an optional operand as having no value. A value longer than
 * ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES is copied only when the model is finished.
 * Other runtimes may read it until the last execution of the model has ended.
 */
int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length);

/** Makes an operand a constant held in a region of a memory, which must not change afterwards. */
int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length);

/** Makes an ANEURALNETWORKS_MODEL operand refer to a finished model. */
int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value);

/** Gives a per-channel operand its scales, which are copied. Every such operand needs them. */
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channelQuant);

/** Adds an operation on operands that exist already. Operations may be added in any order. */
int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount,
                                      const uint32_t* outputs);

/** Lists the model's inputs and outputs. Executions refer to them by position in these lists. */
int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs);

/** Allows, or by default forbids, computing float32 with the range and precision of float16. */
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow);

/** Checks the model and freezes it. May be called once, whether or not it succeeds. */
int ANeuralNetworksModel_finish(ANeuralNetworksModel* model);

/**
 * For each operation of a finished model, in the order added, tells whether one of the devices can
 * run it.
 */
int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t numDevices, bool* supportedOps);

/** Frees the handle. Compilations of the model, and models that refer to it, live on. */
void ANeuralNetworksModel_free(ANeuralNetworksModel* model);

/* ---- Compilations ---- */

/** Begins compiling a finished model for whichever devices suit it. */
int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation);

/**
 * Begins compiling a finished model for these devices and no others. Finishing fails unless they
 * can run every operation between them.
 */
int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation** compilation);

/** Sets the PreferenceCode. */
int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference);

/** Sets the PriorityCode. */
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority);

/**
 * Keeps the result in a directory, for later compilations with the same token of
 * ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN bytes. Give each model its own token.
 */
int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* cacheDir, const uint8_t* token);

/**
 * Limits the time that ANeuralNetworksCompilation_finish may take; 0 is no limit. Only for a
 * compilation made for exactly one named device.
 */
int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t duration);

/** Compiles. May be called once, whether or not it succeeds. */
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation);

/** Gives the best alignment, a power of two, for the address or offset of an input. */
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);

/** Gives the best padding: round an input's length up to a multiple of this power of two. */
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);

/** Gives the best alignment, a power of two, for the address or offset of an output. */
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);

/** Gives the best padding: round an output's length up to a multiple of this power of two. */
int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);

/** Frees the handle. Executions, bursts and memories made from the compilation live on. */
void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation);

/* ---- Executions ---- */

/** Makes an execution of a finished compilation. It can be changed until it is first started. */
int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution);

/**
 * Binds an input to a buffer, once. `type` may be NULL if the model gives the whole shape, and
 * otherwise supplies the missing dimensions. `length` is the input's exact size, unless padding is
 * enabled. NULL with length 0 omits an optional input.
 */
int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length);

/** As ANeuralNetworksExecution_setInput, with a region of a memory. */
int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length);

/**
 * Binds an output to a buffer, once. Its dimensions may stay unknown: then any length is accepted,
 * and the shape can be queried afterwards. NULL with length 0 discards the output.
 */
int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length);

/** As ANeuralNetworksExecution_setOutput, with a region of a memory. */
int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length);

/**
 * Accepts lengths greater than the operands' sizes. The excess of an output may be overwritten.
 * Call it before binding any input or output.
 */
int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable);

/** Lets the execution be started again, on the same buffers, each time that it has ended. */
int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable);

/** Asks for durations. Only for a compilation made for exactly one named device. */
int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure);

/**
 * Limits the time from the start of the execution to its end; 0 is no limit. Only for a compilation
 * made for exactly one named device.
 */
int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration);

/** Limits the time of each WHILE loop, to no more than ANeuralNetworks_getMaximumLoopTimeout. */
int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution, uint64_t duration);

/** Runs the execution on the calling thread. */
int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution);

/** As ANeuralNetworksExecution_compute, in a burst of the same compilation that is not in use. */
int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst);

/** Starts the execution in the background. ANeuralNetworksEvent_wait gives its result. */
int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event);

/**
 * Starts the execution in the background once all the dependencies are signalled; if one fails, so
 * does the execution. Every output's shape must be known. `duration`, unless 0, limits the time
 * after the last dependency, and needs a compilation made for exactly one named device.
 */
int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent** event);

/**
 * Gives an output's rank, once the execution has succeeded or ended in OUTPUT_INSUFFICIENT_SIZE.
 * Returns that code, and still gives the rank, if this output's buffer was too small.
 */
int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank);

/** As ANeuralNetworksExecution_getOutputOperandRank, for the dimensions of a tensor. */
int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions);

/**
 * Gives a DurationCode's time for a measured execution that has succeeded. For any other execution
 * it fails, and sets `duration` to UINT64_MAX.
 */
int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution,
                                         int32_t durationCode, uint64_t* duration);

/** Frees the handle. An execution in flight runs to its end, and its event stays valid. */
void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution);

/** Makes a burst for a finished compilation. */
int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst);

/** Frees the burst. */
void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst);

/* ---- Events ---- */

/**
 * Makes an event that is signalled when a sync_file, or any other pollable descriptor, becomes
 * readable. The caller keeps its descriptor.
 */
int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent** event);

/**
 * Gives a new descriptor, for the caller to close, that becomes readable when the event is
 * signalled. BAD_DATA, and -1, for an event from ANeuralNetworksExecution_startCompute.
 */
int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* sync_fence_fd);

/** Blocks until the event is signalled, and returns the result of the work behind it. */
int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event);

/** Frees the event, after waiting for its execution if it has one. */
void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */
