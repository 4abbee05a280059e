// SPDX-License-Identifier: Apache-2.0

// Result codes and log lines of the calls on executions, bursts and events.
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>

#include "runtime/nnapi/tests/result_codes.h"

namespace linnet::nnapi_test {
namespace {

class ExecutionCodes : public testing::Test {
 protected:
  Execution fresh() { return new_execution(fixed_); }
  Execution ready() { return add_execution(fixed_, sum_); }

  Execution padded() {
    Execution execution = fresh();
    EXPECT_OK(ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true));
    return execution;
  }

  Execution computed(bool reusable = false) {
    Execution execution = ready();
    EXPECT_OK(ANeuralNetworksExecution_setReusable(execution, reusable));
    EXPECT_OK(ANeuralNetworksExecution_compute(execution));
    return execution;
  }

  // The output's shape is unknown, and its buffer has `length` bytes.
  Execution open_ended(size_t length) {
    Execution execution = with_inputs(unknown_, floats({2, 2}));
    EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, room_, length));
    return execution;
  }

  // Binds the second input and the output.
  Execution without_first_input(const Compilation& compilation,
                                const ANeuralNetworksOperandType* type = nullptr) {
    Execution execution = new_execution(compilation);
    EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 1, type, &kB, kBytes));
    EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, &sum_, kBytes));
    return execution;
  }

  Execution mismatched() {
    Execution execution = without_first_input(unknown_, floats({2, 2}));
    EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 0, floats({1, 4}), &kA, kBytes));
    return execution;
  }

  const Compilation fixed_ = compile(add_model());
  const Compilation named_ = compile(add_model(), "nnapi-reference");
  const Compilation unknown_ = compile(add_model({0, 0}, {0, 0}));
  Floats sum_{};
  alignas(float) char room_[64] = {};
  Event event_;
};

TEST_F(ExecutionCodes, Create) {
  const Compilation open = unfinished_compilation(add_model());
  Execution execution;
  Burst burst;
  AS_ANDROID(UNEXPECTED_NULL, Execution_create(nullptr, execution.out()), "compilation is NULL");
  AS_ANDROID(BAD_STATE, Execution_create(open, execution.out()), "not finished");
  AS_ANDROID(BAD_STATE, Burst_create(open, burst.out()), "not finished");
}

TEST_F(ExecutionCodes, Buffers) {
  const Type integers(ANEURALNETWORKS_TENSOR_INT32, {2, 2});
  AS_ANDROID(UNEXPECTED_NULL, Execution_setInput(fresh(), 0, nullptr, nullptr, 16), "is NULL");
  AS_ANDROID(BAD_DATA, Execution_setInput(fresh(), 2, nullptr, room_, 16), "out of range");
  AS_ANDROID(BAD_DATA, Execution_setInput(fresh(), 0, nullptr, room_, 12), "16 bytes");
  AS_ANDROID(BAD_DATA, Execution_setInput(fresh(), 0, nullptr, room_, 20), "16 bytes");
  AS_ANDROID(NO_ERROR, Execution_setInput(padded(), 0, nullptr, room_, 20), "padded");
  AS_ANDROID(BAD_DATA, Execution_setInput(padded(), 0, nullptr, room_, 12), "16 bytes");
  AS_ANDROID(NO_ERROR, Execution_setInput(fresh(), 0, nullptr, room_ + 1, 16), "misaligned");
  AS_ANDROID(BAD_DATA, Execution_setInput(fresh(), 0, floats({1, 4}), room_, 16), "conflict");
  AS_ANDROID(NO_ERROR, Execution_setInput(fresh(), 0, integers, room_, 16), "only shape counts");
  AS_ANDROID(BAD_DATA, Execution_setInput(new_execution(unknown_), 0, nullptr, room_, 16),
             "unknown");
  AS_ANDROID(BAD_STATE, Execution_setInput(ready(), 0, nullptr, room_, 16), "already");
  AS_ANDROID(BAD_STATE, Execution_setInput(computed(true), 0, nullptr, room_, 16), "started");
  AS_ANDROID(BAD_DATA, Execution_setOutput(fresh(), 0, nullptr, room_, 12), "16 bytes");
  AS_ANDROID(BAD_DATA, Execution_setOutput(fresh(), 0, nullptr, room_, 20), "16 bytes");
}

TEST_F(ExecutionCodes, Memories) {
  const SharedMemory shared(20);
  const Memory input = device_memory(fixed_, Roles::kInput);
  AS_ANDROID(UNEXPECTED_NULL, Execution_setInputFromMemory(fresh(), 0, nullptr, nullptr, 0, 16),
             "memory is NULL");
  AS_ANDROID(BAD_DATA, Execution_setInputFromMemory(fresh(), 0, nullptr, shared.memory, 8, 16),
             "past");
  AS_ANDROID(NO_ERROR, Execution_setInputFromMemory(fresh(), 0, nullptr, shared.memory, 1, 16),
             "misaligned");
  AS_ANDROID(BAD_DATA, Execution_setInputFromMemory(fresh(), 0, nullptr, input, 0, 16), "length");
  AS_ANDROID(BAD_DATA, Execution_setInputFromMemory(new_execution(named_), 0, nullptr, input, 0, 0),
             "role");
  AS_ANDROID(BAD_DATA, Execution_setOutputFromMemory(fresh(), 0, nullptr, input, 0, 0), "role");

  Memory read_only;
  EXPECT_OK(ANeuralNetworksMemory_createFromFd(16, PROT_READ, shared.fd, 0, read_only.out()));
  EXPECT_RESULT(BAD_DATA, Execution_setOutputFromMemory(fresh(), 0, nullptr, read_only, 0, 16),
                "read-only");
}

TEST_F(ExecutionCodes, Options) {
  AS_ANDROID(BAD_STATE, Execution_enableInputAndOutputPadding(ready(), true), "already");
  AS_ANDROID(BAD_STATE, Execution_setReusable(computed(), true), "started");
  AS_ANDROID(BAD_DATA, Execution_setMeasureTiming(fresh(), true), "one named device");
  AS_ANDROID(BAD_DATA, Execution_setTimeout(fresh(), 1), "one named device");
  AS_ANDROID(NO_ERROR, Execution_setLoopTimeout(fresh(), UINT64_MAX), "cut to the maximum");
}

TEST_F(ExecutionCodes, Compute) {
  AS_ANDROID(UNEXPECTED_NULL, Execution_compute(nullptr), "execution is NULL");
  AS_ANDROID(BAD_DATA, Execution_compute(without_first_input(fixed_)), "input 0");
  const Execution no_output = with_inputs(fixed_);
  AS_ANDROID(BAD_DATA, Execution_compute(no_output), "output 0");
  AS_ANDROID(BAD_STATE, Execution_compute(no_output), "not reusable");
  const Execution once = computed(), reusable = computed(true);
  AS_ANDROID(BAD_STATE, Execution_compute(once), "not reusable");
  AS_ANDROID(NO_ERROR, Execution_compute(reusable), "reused");

  const Execution omitted = without_first_input(fixed_);
  EXPECT_OK(ANeuralNetworksExecution_setInput(omitted, 0, nullptr, nullptr, 0));
  AS_ANDROID(OP_FAILED, Execution_compute(omitted), "ADD");
  AS_ANDROID(OP_FAILED, Execution_compute(mismatched()), "broadcast");
  const Execution misdeclared = add_execution(compile(add_model({2, 2}, {1, 4})), sum_);
  AS_ANDROID(OP_FAILED, Execution_compute(misdeclared), "ADD");

  Model gather;
  const uint32_t data = gather.tensor({4}), picked = gather.tensor({4});
  const uint32_t indices = gather.operand({ANEURALNETWORKS_TENSOR_INT32, {4}});
  gather.operation(ANEURALNETWORKS_GATHER, {data, gather.int32(0), indices}, {picked});
  gather.finish({indices, data}, {picked});
  const Execution stray = without_first_input(compile(gather));
  const int32_t stray_indices[] = {0, 1, 2, 4};
  EXPECT_OK(ANeuralNetworksExecution_setInput(stray, 0, nullptr, stray_indices, 16));
  AS_ANDROID(OP_FAILED, Execution_compute(stray), "index");

  AS_ANDROID(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(open_ended(12)), "16 bytes");
  AS_ANDROID(NO_ERROR, Execution_compute(open_ended(64)), "room to spare");

  const Execution unwritten = without_first_input(fixed_);
  EXPECT_OK(ANeuralNetworksExecution_setInputFromMemory(
      unwritten, 0, nullptr, device_memory(fixed_, Roles::kInput), 0, 0));
  AS_ANDROID(OP_FAILED, Execution_compute(unwritten), "written");

  const Execution hurried = add_execution(named_, sum_);
  EXPECT_OK(ANeuralNetworksExecution_setTimeout(hurried, 1));
  AS_ANDROID(MISSED_DEADLINE_PERSISTENT, Execution_compute(hurried), "");

  const Execution endless = new_execution(compile(counting_model()));
  const float start = 0, limit = INFINITY;
  EXPECT_OK(ANeuralNetworksExecution_setInput(endless, 0, nullptr, &start, 4));
  EXPECT_OK(ANeuralNetworksExecution_setInput(endless, 1, nullptr, &limit, 4));
  EXPECT_OK(ANeuralNetworksExecution_setOutput(endless, 0, nullptr, room_, 4));
  EXPECT_OK(ANeuralNetworksExecution_setLoopTimeout(endless, 5'000'000));
  AS_ANDROID(MISSED_DEADLINE_TRANSIENT, Execution_compute(endless), "WHILE");
}

TEST_F(ExecutionCodes, OutputShapes) {
  const Execution done = computed(), cramped = open_ended(12), failed = mismatched();
  EXPECT_RESULT(OUTPUT_INSUFFICIENT_SIZE, Execution_compute(cramped), "output 0");
  EXPECT_RESULT(OP_FAILED, Execution_compute(failed), "ADD");

  uint32_t rank = 0;
  AS_ANDROID(BAD_STATE, Execution_getOutputOperandRank(ready(), 0, &rank), "not ended");
  AS_ANDROID(BAD_DATA, Execution_getOutputOperandRank(done, 1, &rank), "out of range");
  AS_ANDROID(OUTPUT_INSUFFICIENT_SIZE, Execution_getOutputOperandRank(cramped, 0, &rank), "12");
  EXPECT_EQ(rank, 2u);
  AS_ANDROID(BAD_STATE, Execution_getOutputOperandRank(failed, 0, &rank), "failed");

  Indices shape(2);
  AS_ANDROID(BAD_STATE, Execution_getOutputOperandDimensions(ready(), 0, shape.data()),
             "not ended");
  AS_ANDROID(OUTPUT_INSUFFICIENT_SIZE,
             Execution_getOutputOperandDimensions(cramped, 0, shape.data()), "12");
  EXPECT_EQ(shape, Indices({2, 2}));
}

TEST_F(ExecutionCodes, Durations) {
  constexpr int32_t kCode = ANEURALNETWORKS_DURATION_ON_HARDWARE;
  const Execution done = computed();
  uint64_t duration = 0;
  AS_ANDROID(BAD_STATE, Execution_getDuration(ready(), kCode, &duration), "not ended");
  duration = 0;
  AS_ANDROID(BAD_STATE, Execution_getDuration(done, kCode, &duration), "setMeasureTiming");
  EXPECT_EQ(duration, UINT64_MAX);
  AS_ANDROID(BAD_DATA, Execution_getDuration(done, 4, &duration), "duration code");
}

TEST_F(ExecutionCodes, Events) {
  const Execution done = computed();
  AS_ANDROID(UNEXPECTED_NULL, Execution_startCompute(ready(), nullptr), "event is NULL");
  AS_ANDROID(BAD_STATE, Execution_startCompute(done, event_.out()), "not reusable");
  AS_ANDROID(UNEXPECTED_NULL, Event_wait(nullptr), "event is NULL");
  EXPECT_OK(ANeuralNetworksExecution_startCompute(open_ended(12), event_.out()));
  AS_ANDROID(OUTPUT_INSUFFICIENT_SIZE, Event_wait(event_), "output 0");
  EXPECT_OK(ANeuralNetworksExecution_startCompute(ready(), event_.out()));
  EXPECT_OK(ANeuralNetworksEvent_wait(event_));
  AS_ANDROID(NO_ERROR, Event_wait(event_), "waited for twice");

  int fd = 0;
  AS_ANDROID(BAD_DATA, Event_getSyncFenceFd(event_, &fd), "startCompute");
  EXPECT_EQ(fd, -1);
  EXPECT_OK(
      ANeuralNetworksExecution_startComputeWithDependencies(ready(), nullptr, 0, 0, event_.out()));
  UNLIKE_ANDROID(BAD_DATA, NO_ERROR, Event_getSyncFenceFd(event_, &fd), "fenced, on the CPU");
  EXPECT_EQ(close(fd), 0);
  AS_ANDROID(BAD_DATA, Event_createFromSyncFenceFd(-1, event_.out()), "descriptor");
}

TEST_F(ExecutionCodes, Dependencies) {
  const ANeuralNetworksEvent* none = nullptr;
  const Execution done = computed();
  AS_ANDROID(UNEXPECTED_NULL,
             Execution_startComputeWithDependencies(ready(), &none, 1, 0, event_.out()), "NULL");
  AS_ANDROID(BAD_DATA,
             Execution_startComputeWithDependencies(open_ended(16), nullptr, 0, 0, event_.out()),
             "unknown");
  AS_ANDROID(BAD_DATA, Execution_startComputeWithDependencies(ready(), nullptr, 0, 1, event_.out()),
             "one named device");
  AS_ANDROID(BAD_STATE, Execution_startComputeWithDependencies(done, nullptr, 0, 0, event_.out()),
             "not reusable");
}

TEST_F(ExecutionCodes, Bursts) {
  Burst burst;
  EXPECT_OK(ANeuralNetworksBurst_create(fixed_, burst.out()));
  const Execution done = computed();
  AS_ANDROID(UNEXPECTED_NULL, Execution_burstCompute(ready(), nullptr), "burst is NULL");
  AS_ANDROID(BAD_DATA, Execution_burstCompute(add_execution(named_, sum_), burst), "another");
  AS_ANDROID(BAD_STATE, Execution_burstCompute(done, burst), "not reusable");
}

}  // namespace
}  // namespace linnet::nnapi_test
