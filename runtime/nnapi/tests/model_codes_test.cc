// SPDX-License-Identifier: Apache-2.0

// Result codes and log lines of the calls on devices, models, compilations and memories.
#include <sys/mman.h>

#include "runtime/nnapi/tests/result_codes.h"

namespace linnet::nnapi_test {
namespace {

constexpr int32_t kQuant8 = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM;
constexpr int32_t kAdd = ANEURALNETWORKS_ADD;
constexpr uint32_t kOperands[] = {0, 1, 2, 3};
constexpr uint32_t kMissing = 99;

// Operands 0 and 1 are to be added with activation 2, into 3.
Model add_operands(const Type& a = floats({2, 2}), const Type& b = floats({2, 2})) {
  Model model;
  model.operand(a);
  model.operand(b);
  model.int32(ANEURALNETWORKS_FUSED_NONE);
  model.operand(a);
  return model;
}

// As add_operands(), and ready to be finished.
Model open_model() {
  Model model = add_operands();
  model.operation(kAdd, {0, 1, 2}, {3});
  model.identify({0, 1}, {3});
  return model;
}

TEST(ResultCodes, Devices) {
  uint32_t count = 0;
  ANeuralNetworksDevice* device = nullptr;
  const char* name = nullptr;
  EXPECT_OK(ANeuralNetworks_getDeviceCount(&count));
  AS_ANDROID(UNEXPECTED_NULL, _getDeviceCount(nullptr), "numDevices is NULL");
  AS_ANDROID(BAD_DATA, _getDevice(count, &device), "out of range");
  AS_ANDROID(UNEXPECTED_NULL, Device_getName(nullptr, &name), "device is NULL");
}

TEST(ResultCodes, AddOperand) {
  AS_ANDROID(UNEXPECTED_NULL, Model_create(nullptr), "model is NULL");
  Model m;
  AS_ANDROID(UNEXPECTED_NULL, Model_addOperand(m, nullptr), "type is NULL");
  AS_ANDROID(BAD_DATA, Model_addOperand(m, Type(77)), "77");
  AS_ANDROID(BAD_DATA, Model_addOperand(m, Type(ANEURALNETWORKS_INT32, {1})), "scalar");
  AS_ANDROID(BAD_DATA, Model_addOperand(m, Type(ANEURALNETWORKS_TENSOR_FLOAT32, {1}, 1)), "scale");
  AS_ANDROID(BAD_DATA, Model_addOperand(m, Type(kQuant8, {1}, 0)), "scale");
  AS_ANDROID(BAD_DATA, Model_addOperand(m, Type(kQuant8, {1}, 1, 256)), "zero point");
  AS_ANDROID(BAD_DATA, Model_addOperand(m, Type(ANEURALNETWORKS_TENSOR_QUANT16_SYMM, {1}, 1, 1)),
             "zero point");
  AS_ANDROID(BAD_DATA, Model_addOperand(m, floats({65536, 16384})), "limit");
  AS_ANDROID(BAD_STATE, Model_addOperand(add_model(), floats({1})), "finished");
  EXPECT_RESULT(BAD_DATA, Model_addOperand(m, Type(kQuant8, {1}, __builtin_nanf(""))), "scale");
  EXPECT_RESULT(BAD_DATA, Model_addOperand(m, floats(Indices(100, 1))), "rank");
  EXPECT_RESULT(BAD_DATA, Model_addOperand(m, floats({0, 0xffffffff})), "dimension");
  const ANeuralNetworksOperandType no_dimensions{ANEURALNETWORKS_TENSOR_FLOAT32, 2, nullptr, 0, 0};
  EXPECT_RESULT(BAD_DATA, Model_addOperand(m, &no_dimensions), "dimensions");
}

TEST(ResultCodes, OperandValues) {
  Model m = add_operands(floats({2, 2}), floats({0, 2}));
  const int32_t fuse = ANEURALNETWORKS_FUSED_RELU;
  AS_ANDROID(UNEXPECTED_NULL, Model_setOperandValue(m, 0, nullptr, kBytes), "buffer is NULL");
  AS_ANDROID(BAD_DATA, Model_setOperandValue(m, 4, &kA, kBytes), "out of range");
  AS_ANDROID(BAD_DATA, Model_setOperandValue(m, 2, &kA, kBytes), "4 bytes");
  AS_ANDROID(BAD_DATA, Model_setOperandValue(m, 1, &kA, kBytes), "unknown");
  AS_ANDROID(NO_ERROR, Model_setOperandValue(m, 2, &fuse, sizeof fuse), "a second value");
  AS_ANDROID(BAD_STATE, Model_setOperandValue(add_model(), 0, &kA, kBytes), "finished");
  EXPECT_RESULT(BAD_DATA, Model_setOperandValue(m, -1, &kA, kBytes), "out of range");

  const SharedMemory shared;
  const Memory opaque = device_memory(compile(add_model()), Roles::kInput);
  AS_ANDROID(BAD_DATA, Model_setOperandValueFromMemory(m, 0, shared.memory, 4, kBytes), "past");
  AS_ANDROID(BAD_DATA, Model_setOperandValueFromMemory(m, 0, opaque, 0, kBytes), "descriptor");
  EXPECT_RESULT(BAD_DATA, Model_setOperandValueFromMemory(m, 0, shared.memory, SIZE_MAX, kBytes),
                "past");

  const uint32_t branch = m.operand({ANEURALNETWORKS_MODEL});
  AS_ANDROID(BAD_STATE, Model_setOperandValueFromModel(m, branch, open_model()), "not finished");
  EXPECT_RESULT(BAD_DATA, Model_setOperandValueFromModel(m, 0, add_model()), "MODEL");

  const uint32_t filter = m.operand({ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, {2, 3}});
  const float scales[] = {1, 2, 0};
  const ANeuralNetworksSymmPerChannelQuantParams few{1, 2, scales}, zero{1, 3, scales};
  AS_ANDROID(BAD_DATA, Model_setOperandSymmPerChannelQuantParams(m, filter, &few), "2 scales");
  AS_ANDROID(BAD_DATA, Model_setOperandSymmPerChannelQuantParams(m, filter, &zero), "scale 2");
  EXPECT_RESULT(BAD_DATA, Model_setOperandSymmPerChannelQuantParams(m, 0, &few), "PER_CHANNEL");
}

TEST(ResultCodes, AddOperation) {
  const uint32_t *in = kOperands, *out = kOperands + 3;
  const Model mixed = add_operands(floats({2}), {ANEURALNETWORKS_TENSOR_INT32, {2}});
  const Model rank_5 = add_operands(floats({1, 1, 1, 1, 2}), floats({1, 1, 1, 1, 2}));
  const Model unequal = add_operands(floats({2, 2}), floats({3, 3}));
  AS_ANDROID(UNEXPECTED_NULL, Model_addOperation(add_operands(), kAdd, 3, nullptr, 1, out),
             "inputs is NULL");
  AS_ANDROID(BAD_DATA, Model_addOperation(add_operands(), 555, 3, in, 1, out), "555");
  AS_ANDROID(BAD_DATA, Model_addOperation(add_operands(), kAdd, 3, in, 1, &kMissing), "99");
  AS_ANDROID(BAD_DATA, Model_addOperation(add_operands(), kAdd, 2, in, 1, out), "ADD");
  AS_ANDROID(BAD_DATA, Model_addOperation(mixed, kAdd, 3, in, 1, out), "ADD");
  AS_ANDROID(BAD_DATA, Model_addOperation(rank_5, kAdd, 3, in, 1, out), "rank");
  AS_ANDROID(NO_ERROR, Model_addOperation(unequal, kAdd, 3, in, 1, out), "shapes come later");
  AS_ANDROID(BAD_STATE, Model_addOperation(add_model(), kAdd, 3, in, 1, out), "finished");

  const Model omitted = add_operands();
  EXPECT_OK(ANeuralNetworksModel_setOperandValue(omitted, 1, nullptr, 0));
  EXPECT_RESULT(BAD_DATA, Model_addOperation(omitted, kAdd, 3, in, 1, out), "input 1 is missing");
}

TEST(ResultCodes, ReferencedModels) {
  // Operands 0 and 1 are the branches, 2 the condition, 3 and 4 the arguments, and 5 the result.
  const auto choice = [](const Model& branch, const Type& result) {
    Model model;
    model.reference(branch);
    model.reference(branch);
    model.operand({ANEURALNETWORKS_TENSOR_BOOL8, {1}});
    model.tensor();
    model.tensor();
    model.operand(result);
    return model;
  };
  constexpr int32_t kIf = ANEURALNETWORKS_IF, kWhile = ANEURALNETWORKS_WHILE;
  const uint32_t in[] = {2, 0, 1, 3, 4}, out = 5;
  const Model fits = choice(add_model(), floats({2, 0}));
  const Model other_shape = choice(add_model({4}), floats({2, 2}));
  const Model other_type = choice(add_model(), {ANEURALNETWORKS_TENSOR_INT32, {2, 2}});
  EXPECT_RESULT(NO_ERROR, Model_addOperation(fits, kIf, 5, in, 1, &out), "all agree");
  EXPECT_RESULT(BAD_DATA, Model_addOperation(fits, kIf, 4, in, 1, &out), "2 inputs, not 1");
  EXPECT_RESULT(BAD_DATA, Model_addOperation(other_shape, kIf, 5, in, 1, &out), "[4]");
  EXPECT_RESULT(BAD_DATA, Model_addOperation(other_type, kIf, 5, in, 1, &out), "TENSOR_INT32");
  EXPECT_RESULT(BAD_DATA, Model_addOperation(fits, kWhile, 4, in + 1, 1, &out), "condition");
}

TEST(ResultCodes, IdentifyInputsAndOutputs) {
  const uint32_t *in = kOperands, *out = kOperands + 3;
  AS_ANDROID(BAD_DATA, Model_identifyInputsAndOutputs(add_operands(), 1, &kMissing, 1, out), "99");
  AS_ANDROID(BAD_DATA, Model_identifyInputsAndOutputs(add_operands(), 2, in, 1, in), "twice");
  AS_ANDROID(BAD_DATA, Model_identifyInputsAndOutputs(add_operands(), 3, in, 1, out), "value");
  AS_ANDROID(BAD_STATE, Model_identifyInputsAndOutputs(add_model(), 2, in, 1, out), "finished");
  AS_ANDROID(BAD_STATE, Model_relaxComputationFloat32toFloat16(add_model(), true), "finished");
}

TEST(ResultCodes, FinishModel) {
  AS_ANDROID(UNEXPECTED_NULL, Model_finish(nullptr), "model is NULL");
  AS_ANDROID(BAD_STATE, Model_finish(add_model()), "finished");
  AS_ANDROID(BAD_DATA, Model_finish(Model()), "no operation");

  Model unidentified = add_operands();
  unidentified.operation(kAdd, {0, 1, 2}, {3});
  AS_ANDROID(BAD_DATA, Model_finish(unidentified), "no output");

  Model cycle = add_operands();
  cycle.add(0, 1, 3);
  cycle.add(0, 3, 1);
  cycle.identify({0}, {3});
  AS_ANDROID(BAD_DATA, Model_finish(cycle), "cycle");

  Model reads_unwritten = open_model();
  reads_unwritten.identify({0}, {3});
  AS_ANDROID(BAD_DATA, Model_finish(reads_unwritten), "operand 1");

  Model unwritten_output = open_model();
  unwritten_output.identify({0, 1}, {3, unwritten_output.tensor()});
  AS_ANDROID(BAD_DATA, Model_finish(unwritten_output), "operand 4");

  Model two_writers = open_model();
  two_writers.add(1, 0, 3);
  AS_ANDROID(BAD_DATA, Model_finish(two_writers), "operand 3");

  Model unused = open_model();
  unused.tensor();
  AS_ANDROID(BAD_DATA, Model_finish(unused), "operand 4");

  Model dead_result = open_model();
  dead_result.add(0, 1, dead_result.tensor());
  AS_ANDROID(NO_ERROR, Model_finish(dead_result), "a result that nothing reads");

  Model dead_input = open_model();
  dead_input.identify({0, 1, dead_input.tensor()}, {3});
  AS_ANDROID(NO_ERROR, Model_finish(dead_input), "an input that nothing reads");

  Model backwards = add_operands();
  const uint32_t middle = backwards.tensor();
  backwards.add(middle, 1, 3);
  backwards.add(0, 1, middle);
  backwards.identify({0, 1}, {3});
  AS_ANDROID(NO_ERROR, Model_finish(backwards), "operations in reverse order");

  const Model recovered = open_model();
  EXPECT_RESULT(BAD_DATA, Model_addOperand(recovered, Type(77)), "77");
  AS_ANDROID(NO_ERROR, Model_finish(recovered), "after a refused call");
  AS_ANDROID(BAD_STATE, Model_finish(cycle), "invalid");

  Model writes_input = open_model();
  writes_input.add(0, 0, 1);
  EXPECT_RESULT(BAD_DATA, Model_finish(writes_input), "operand 1");

  Model no_scales = open_model();
  const int8_t weights[2] = {};
  no_scales.constant({ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, {2}}, weights, 2);
  EXPECT_RESULT(BAD_DATA, Model_finish(no_scales), "scales");
}

TEST(ResultCodes, Compilations) {
  const Model model = add_model();
  const ANeuralNetworksDevice* reference = find_device("nnapi-reference");
  const ANeuralNetworksDevice* twice[] = {reference, reference};
  bool supported = false;
  Compilation made;
  AS_ANDROID(BAD_STATE, Model_getSupportedOperationsForDevices(open_model(), twice, 1, &supported),
             "not finished");
  AS_ANDROID(BAD_STATE, Compilation_create(open_model(), made.out()), "not finished");
  AS_ANDROID(BAD_DATA, Compilation_createForDevices(model, twice, 0, made.out()), "empty");
  AS_ANDROID(BAD_DATA, Compilation_createForDevices(model, twice, 2, made.out()), "twice");

  const Compilation open = unfinished_compilation(model), done = compile(model);
  AS_ANDROID(BAD_DATA, Compilation_setPreference(open, 3), "preference");
  AS_ANDROID(BAD_STATE, Compilation_setPreference(done, 0), "finished");
  AS_ANDROID(BAD_DATA, Compilation_setPriority(open, 0), "priority");
  AS_ANDROID(UNEXPECTED_NULL, Compilation_setCaching(open, ".", nullptr), "token is NULL");
  AS_ANDROID(BAD_DATA, Compilation_setTimeout(open, 1), "one named device");
  AS_ANDROID(BAD_STATE, Compilation_finish(done), "finished");

  const Compilation hurried = unfinished_compilation(model, "nnapi-reference");
  EXPECT_OK(ANeuralNetworksCompilation_setTimeout(hurried, 1));
  AS_ANDROID(MISSED_DEADLINE_PERSISTENT, Compilation_finish(hurried), "timeout");
  Execution execution;
  EXPECT_RESULT(BAD_STATE, Execution_create(hurried, execution.out()), "failed");

  uint32_t bytes = 0;
  AS_ANDROID(BAD_STATE, Compilation_getPreferredMemoryAlignmentForInput(open, 0, &bytes),
             "not finished");
  AS_ANDROID(BAD_DATA, Compilation_getPreferredMemoryPaddingForOutput(done, 1, &bytes),
             "out of range");
}

TEST(ResultCodes, Memories) {
  const SharedMemory small, large(2 * kBytes);
  Memory made;
  AS_ANDROID(OP_FAILED, Memory_createFromFd(kBytes, PROT_READ, -1, 0, made.out()), "descriptor");
  AS_ANDROID(NO_ERROR, Memory_createFromFd(0, PROT_READ, small.fd, 0, made.out()), "no bytes");
  AS_ANDROID(NO_ERROR, Memory_createFromFd(4, PROT_READ, small.fd, 4, made.out()), "mid-page");
  EXPECT_RESULT(BAD_DATA, Memory_createFromFd(kBytes, PROT_READ, small.fd, 4, made.out()), "past");

  const Compilation compilation = compile(add_model()), unknown = compile(add_model({0, 2}));
  const Compilation open = unfinished_compilation(add_model());
  const MemoryDesc desc = new_desc(), done = finished_desc(compilation, Roles::kInput);
  EXPECT_OK(ANeuralNetworksMemoryDesc_addInputRole(desc, compilation, 0, 1));
  AS_ANDROID(BAD_DATA, MemoryDesc_addInputRole(desc, open, 0, 1), "not finished");
  AS_ANDROID(BAD_DATA, MemoryDesc_addInputRole(desc, compilation, 2, 1), "out of range");
  AS_ANDROID(BAD_DATA, MemoryDesc_addInputRole(desc, compilation, 1, 0), "frequency");
  AS_ANDROID(BAD_DATA, MemoryDesc_addInputRole(desc, compilation, 0, 1), "already");
  AS_ANDROID(BAD_DATA, MemoryDesc_addOutputRole(desc, compile(add_model({4}, {4})), 0, 1), "[4]");
  AS_ANDROID(BAD_STATE, MemoryDesc_addOutputRole(done, compilation, 0, 1), "finished");
  const uint32_t other[] = {2, 3};
  AS_ANDROID(BAD_DATA, MemoryDesc_setDimensions(desc, 2, other), "conflict");
  AS_ANDROID(BAD_DATA, MemoryDesc_finish(new_desc()), "no role");
  AS_ANDROID(BAD_STATE, MemoryDesc_finish(done), "finished");
  AS_ANDROID(BAD_STATE, Memory_createFromDesc(desc, made.out()), "not finished");
  AS_ANDROID(OP_FAILED, Memory_createFromDesc(finished_desc(unknown, Roles::kInput), made.out()),
             "unknown");

  AS_ANDROID(BAD_DATA, Memory_copy(small.memory, large.memory), "32");
  AS_ANDROID(BAD_DATA, Memory_copy(device_memory(compilation, Roles::kOutput), small.memory),
             "written");
  EXPECT_OK(ANeuralNetworksMemory_createFromFd(kBytes, PROT_READ, large.fd, 0, made.out()));
  EXPECT_RESULT(BAD_DATA, Memory_copy(small.memory, made), "read-only");
}

TEST(ResultCodes, Extensions) {
  const char* name = "com.example.extension";
  bool supported = true;
  EXPECT_RESULT(NO_ERROR, Device_getExtensionSupport(find_device("linnet-cpu"), name, &supported),
                "no device has one");
  EXPECT_FALSE(supported);

  const Model open = open_model(), done = add_model();
  int32_t type = 0;
  EXPECT_RESULT(BAD_DATA, Model_getExtensionOperandType(open, name, 0, &type), name);
  EXPECT_RESULT(BAD_DATA, Model_getExtensionOperationType(open, name, 0, &type), name);
  EXPECT_RESULT(UNEXPECTED_NULL, Model_getExtensionOperandType(open, nullptr, 0, &type), "NULL");
  EXPECT_RESULT(BAD_DATA, Model_setOperandExtensionData(open, 0, &type, 4), "extension");
  EXPECT_RESULT(BAD_STATE, Model_setOperandExtensionData(done, 0, &type, 4), "finished");

  const Compilation named = compile(done, "nnapi-reference");
  EXPECT_RESULT(BAD_STATE, Compilation_addExtensionAttribute(named, name, 0, &type, 4), "finished");
  EXPECT_RESULT(BAD_DATA,
                Compilation_addExtensionAttribute(unfinished_compilation(done, "nnapi-reference"),
                                                  name, 0, &type, 4),
                name);
  EXPECT_RESULT(BAD_DATA, Execution_addExtensionAttribute(new_execution(named), name, 0, &type, 4),
                name);
}

}  // namespace
}  // namespace linnet::nnapi_test
