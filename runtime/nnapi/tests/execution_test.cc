// SPDX-License-Identifier: Apache-2.0

// Executions in every mode, on every kind of memory, with objects freed early and shared by
// threads.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <functional>
#include <thread>

#include "runtime/nnapi/tests/result_codes.h"

namespace linnet::nnapi_test {
namespace {

bool becomes_readable(int fd, int milliseconds) {
  pollfd request{fd, POLLIN, 0};
  return poll(&request, 1, milliseconds) == 1 && (request.revents & POLLIN);
}

int compute_in(int mode, const Compilation& compilation, const Execution& execution) {
  if (mode == 0) return ANeuralNetworksExecution_compute(execution);
  if (mode == 1) {
    Burst burst;
    EXPECT_OK(ANeuralNetworksBurst_create(compilation, burst.out()));
    return ANeuralNetworksExecution_burstCompute(execution, burst);
  }
  if (mode == 2) return ANeuralNetworksEvent_wait(start_after(execution, {}));
  Event event;
  EXPECT_OK(ANeuralNetworksExecution_startCompute(execution, event.out()));
  return ANeuralNetworksEvent_wait(event);
}
constexpr int kModes = 4;

TEST(Execution, ReusedInEveryModeReadsTheNewInputs) {
  const Compilation compilation = compile(add_model());
  const SharedMemory in, out;
  const Execution execution = memory_execution(compilation, in.memory, out.memory, kBytes, kBytes);
  EXPECT_OK(ANeuralNetworksExecution_setReusable(execution, true));
  for (int mode = 0; mode < kModes; ++mode) {
    const float x = mode;
    in.at().fill(x);
    EXPECT_OK(compute_in(mode, compilation, execution));
    EXPECT_EQ(out.at(), Floats({10 + x, 20 + x, 30 + x, 40 + x}));
  }
}

TEST(Execution, TakesMisalignedAndPaddedBuffers) {
  alignas(64) char in[64] = {}, out[64] = {};
  std::memcpy(in + 1, &kA, kBytes);
  const Execution execution = new_execution(compile(add_model()));
  EXPECT_OK(ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true));
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 0, nullptr, in + 1, 63));
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 1, nullptr, &kB, kBytes));
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, out + 3, 61));
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  EXPECT_EQ(std::memcmp(out + 3, &kSum, kBytes), 0);
}

TEST(Execution, ShapesMayChangeFromOneExecutionToTheNext) {
  const Compilation compilation = compile(add_model({}, {}));
  for (const Indices& shape : {Indices{4}, Indices{2, 2}, Indices{1, 4, 1}, Indices{4}}) {
    Floats sum{};
    const Execution execution = with_inputs(compilation, floats(shape));
    EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, &sum, kBytes));
    EXPECT_OK(ANeuralNetworksExecution_compute(execution));
    uint32_t rank = 0;
    EXPECT_OK(ANeuralNetworksExecution_getOutputOperandRank(execution, 0, &rank));
    Indices actual(rank);
    EXPECT_OK(ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, actual.data()));
    EXPECT_EQ(actual, shape);
    EXPECT_EQ(sum, kSum);
  }
}

TEST(Execution, FailsIfAnOutputIsNotOfTheShapeGivenForIt) {
  Floats sum{};
  const Execution execution = with_inputs(compile(add_model({2, 2}, {0, 0})));
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, floats({1, 4}), &sum, kBytes));
  EXPECT_RESULT(OP_FAILED, Execution_compute(execution), "[2,2]");
}

TEST(Execution, RunsOperationsAddedOutOfOrderAndDiscardsAnOmittedOutput) {
  Model model;
  const uint32_t a = model.tensor(), b = model.tensor(), sum = model.tensor(), y = model.tensor();
  model.add(sum, a, y);
  model.add(a, b, sum);
  model.finish({a, b}, {y, sum});
  Floats result{};
  const Execution execution = add_execution(compile(model), result);
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 1, nullptr, nullptr, 0));
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  EXPECT_EQ(result, Floats({12, 24, 36, 48}));
}

TEST(Execution, ReadsAParameterThatArrivesAsAnInput) {
  Model model;
  const uint32_t a = model.tensor(), b = model.tensor(), sum = model.tensor();
  const uint32_t fuse = model.operand({ANEURALNETWORKS_INT32});
  model.operation(ANEURALNETWORKS_ADD, {a, b, fuse}, {sum});
  model.finish({a, b, fuse}, {sum});
  Floats result{};
  int32_t activation = ANEURALNETWORKS_FUSED_RELU6;
  const Execution execution = add_execution(compile(model), result);
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 2, nullptr, &activation, 4));
  EXPECT_OK(ANeuralNetworksExecution_setReusable(execution, true));
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  EXPECT_EQ(result, Floats({6, 6, 6, 6}));
  activation = ANEURALNETWORKS_FUSED_NONE;
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  EXPECT_EQ(result, kSum);
}

TEST(Model, ReadsALargeConstantWhenItIsFinished) {
  std::vector<float> rows(40, -1), sum(rows.size());
  const size_t bytes = rows.size() * sizeof(float);
  Model model;
  const uint32_t a = model.tensor({4}), unread = model.tensor(), y = model.tensor({10, 4});
  model.add(a, model.constant(floats({10, 4}), rows.data(), bytes), y);
  std::fill(rows.begin(), rows.end(), 100);
  model.finish({a, unread}, {y});
  std::fill(rows.begin(), rows.end(), -1);
  const Execution execution = with_inputs(compile(model));
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, sum.data(), bytes));
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  for (size_t i = 0; i < sum.size(); ++i) EXPECT_EQ(sum[i], 100 + kA[i % 4]);
}

TEST(Memory, HoldsAConstantAtAnyOffsetAfterItIsFreed) {
  Model model;
  const uint32_t a = model.tensor(), unread = model.tensor(), b = model.tensor();
  {
    const SharedMemory shared(8192);
    std::memcpy(shared.bytes + 4101, &kB, kBytes);
    Memory region;
    EXPECT_OK(ANeuralNetworksMemory_createFromFd(64, PROT_READ, shared.fd, 4100, region.out()));
    EXPECT_OK(ANeuralNetworksModel_setOperandValueFromMemory(model, b, region, 1, kBytes));
  }
  const uint32_t sum = model.tensor();
  model.add(a, b, sum);
  model.finish({a, unread}, {sum});
  Floats result{};
  EXPECT_OK(ANeuralNetworksExecution_compute(add_execution(compile(model), result)));
  EXPECT_EQ(result, kSum);
}

TEST(Memory, FromADescriptorIsReadableOnlyAfterASuccessfulWrite) {
  const Compilation compilation = compile(add_model());
  const Memory first = device_memory(compilation, Roles::kBoth);
  const Memory second = device_memory(compilation, Roles::kBoth);
  const SharedMemory shared, too_large(2 * kBytes);
  shared.at() = kA;
  EXPECT_OK(ANeuralNetworksMemory_copy(shared.memory, first));
  EXPECT_OK(ANeuralNetworksExecution_compute(memory_execution(compilation, first, second, 0, 0)));
  EXPECT_OK(ANeuralNetworksMemory_copy(second, first));
  EXPECT_OK(ANeuralNetworksMemory_copy(first, shared.memory));
  EXPECT_EQ(shared.at(), kSum);

  EXPECT_RESULT(BAD_DATA, Memory_copy(too_large.memory, first), "32");
  const Execution doomed = memory_execution(compilation, first, second, 0, 0);
  EXPECT_RESULT(OP_FAILED, Execution_compute(doomed), "written");
  EXPECT_RESULT(BAD_DATA, Memory_copy(second, shared.memory), "written");

  const Memory flat = device_memory(compile(add_model({4}, {4})), Roles::kInput);
  EXPECT_OK(ANeuralNetworksMemory_copy(shared.memory, flat));
  EXPECT_RESULT(BAD_DATA, Memory_copy(flat, first), "[4]");
}

TEST(Memory, FromADescriptorSuppliesTheDimensionsThatAModelLacks) {
  const Compilation compilation = compile(add_model({0, 2}, {0, 0}));
  const MemoryDesc desc = new_desc();
  const uint32_t dimensions[] = {2, 0};
  EXPECT_OK(ANeuralNetworksMemoryDesc_setDimensions(desc, 2, dimensions));
  EXPECT_OK(ANeuralNetworksMemoryDesc_addInputRole(desc, compilation, 0, 0.5f));
  EXPECT_OK(ANeuralNetworksMemoryDesc_finish(desc));
  Memory memory;
  EXPECT_OK(ANeuralNetworksMemory_createFromDesc(desc, memory.out()));
  const SharedMemory shared;
  shared.at() = kA;
  EXPECT_OK(ANeuralNetworksMemory_copy(shared.memory, memory));

  Floats sum{};
  const Execution execution = new_execution(compilation);
  EXPECT_RESULT(BAD_DATA, Execution_setInputFromMemory(execution, 0, floats({1, 2}), memory, 0, 0),
                "conflict");
  EXPECT_OK(ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, memory, 0, 0));
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 1, floats({2, 2}), &kB, kBytes));
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, &sum, kBytes));
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  EXPECT_EQ(sum, kSum);
}

TEST(HardwareBuffer, SharesItsBytesWithAMemoryThatOutlivesIt) {
  constexpr uint64_t kUsage =
      AHARDWAREBUFFER_USAGE_CPU_READ_OFTEN | AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN;
  AHardwareBuffer_Desc desc{kBytes, 1, 1, AHARDWAREBUFFER_FORMAT_BLOB, kUsage, 0, 0, 0};
  AHardwareBuffer* buffer = nullptr;
  ASSERT_EQ(AHardwareBuffer_allocate(&desc, &buffer), 0);
  AHardwareBuffer_Desc described{};
  AHardwareBuffer_describe(buffer, &described);
  EXPECT_EQ(described.width, kBytes);
  EXPECT_EQ(described.usage, kUsage);

  Memory memory;
  EXPECT_OK(ANeuralNetworksMemory_createFromAHardwareBuffer(buffer, memory.out()));
  AHardwareBuffer_acquire(buffer);
  AHardwareBuffer_release(buffer);
  void* address = nullptr;
  int32_t fence = eventfd(1, 0);
  ASSERT_EQ(AHardwareBuffer_lock(buffer, kUsage, fence, nullptr, &address), 0);
  std::memcpy(address, &kA, kBytes);
  EXPECT_EQ(AHardwareBuffer_unlock(buffer, &fence), 0);
  EXPECT_EQ(fence, -1);
  AHardwareBuffer_release(buffer);

  const SharedMemory out;
  EXPECT_OK(ANeuralNetworksExecution_compute(
      memory_execution(compile(add_model()), memory, out.memory, kBytes, kBytes)));
  EXPECT_EQ(out.at(), kSum);

  desc.format = 0;
  EXPECT_EQ(AHardwareBuffer_allocate(&desc, &buffer), -EINVAL);
}

// A memory of a new image, and where its planes lie.
Memory image_memory(uint32_t format, uint32_t width, uint32_t height,
                    AHardwareBuffer_Planes& planes) {
  const AHardwareBuffer_Desc desc{width, height, 1, format, 0, 0, 0, 0};
  AHardwareBuffer* buffer = nullptr;
  EXPECT_EQ(AHardwareBuffer_allocate(&desc, &buffer), 0);
  EXPECT_EQ(AHardwareBuffer_lockPlanes(buffer, 0, -1, nullptr, &planes), 0);
  Memory memory;
  EXPECT_OK(ANeuralNetworksMemory_createFromAHardwareBuffer(buffer, memory.out()));
  AHardwareBuffer_release(buffer);
  return memory;
}

template <typename T>
T& pixel(const AHardwareBuffer_Plane& plane, size_t y, size_t x) {
  return *reinterpret_cast<T*>(static_cast<char*>(plane.data) + y * plane.rowStride +
                               x * plane.pixelStride);
}

TEST(HardwareBuffer, ImagesAreReadAndWrittenWithTheirStrides) {
  AHardwareBuffer_Planes in;
  AHardwareBuffer_Planes out;
  const Memory input = image_memory(AHARDWAREBUFFER_FORMAT_D32_FLOAT, 2, 2, in);
  const Memory output = image_memory(AHARDWAREBUFFER_FORMAT_D32_FLOAT, 1, 4, out);
  ASSERT_GT(in.planes[0].rowStride, 2 * sizeof(float));
  const Compilation compilation = compile(add_model());
  const Execution execution = memory_execution(compilation, input, output, 0, 0);
  // Filled after binding, to show that the contents are read when the execution runs.
  for (size_t i = 0; i < 4; ++i) pixel<float>(in.planes[0], i / 2, i % 2) = kA[i];
  EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(pixel<float>(out.planes[0], i, 0), kSum[i]);

  EXPECT_EQ(ANeuralNetworksExecution_setInputFromMemory(new_execution(compilation), 0, nullptr,
                                                        input, 0, kBytes),
            ANEURALNETWORKS_BAD_DATA);
  Model m;
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromMemory(m, m.tensor(), input, 0, kBytes),
            ANEURALNETWORKS_BAD_DATA);
}

TEST(HardwareBuffer, YuvPlanesArePackedOneAfterAnother) {
  AHardwareBuffer_Planes yuv;
  const Memory planar = image_memory(AHARDWAREBUFFER_FORMAT_Y8Cb8Cr8_420, 4, 2, yuv);
  const SharedMemory bytes(12);
  std::memcpy(bytes.bytes, "YYYYyyyyBbRr", 12);
  EXPECT_OK(ANeuralNetworksMemory_copy(bytes.memory, planar));
  ASSERT_EQ(yuv.planeCount, 3);
  EXPECT_EQ(pixel<char>(yuv.planes[0], 1, 0), 'y');
  EXPECT_EQ(pixel<char>(yuv.planes[1], 0, 1), 'b');
  EXPECT_EQ(pixel<char>(yuv.planes[2], 0, 0), 'R');

  const Memory paired = image_memory(AHARDWAREBUFFER_FORMAT_YCbCr_P010, 2, 2, yuv);
  EXPECT_OK(ANeuralNetworksMemory_copy(planar, paired));
  EXPECT_EQ(pixel<char>(yuv.planes[1], 0, 0), 'B');
  EXPECT_EQ(pixel<char>(yuv.planes[2], 0, 0), 'R');
}

TEST(Event, AnExecutionWaitsForEveryDependency) {
  Floats sum{};
  const Gate first, second;
  const Execution execution = add_execution(compile(add_model(), "nnapi-reference"), sum);
  EXPECT_OK(ANeuralNetworksExecution_setMeasureTiming(execution, true));
  EXPECT_OK(ANeuralNetworksExecution_setReusable(execution, true));
  const Event done = start_after(execution, {first.event, second.event});
  EXPECT_RESULT(BAD_STATE, Execution_compute(execution), "running");
  int fd = -1;
  EXPECT_OK(ANeuralNetworksEvent_getSyncFenceFd(done, &fd));
  first.open();
  EXPECT_FALSE(becomes_readable(fd, 20));
  second.open();
  EXPECT_TRUE(becomes_readable(fd, -1));
  close(fd);
  EXPECT_OK(ANeuralNetworksEvent_wait(done));
  EXPECT_EQ(sum, kSum);

  uint64_t times[4] = {};
  for (int code = 0; code < 4; ++code) {
    EXPECT_OK(ANeuralNetworksExecution_getDuration(execution, code, &times[code]));
  }
  EXPECT_GE(times[ANEURALNETWORKS_DURATION_IN_DRIVER],
            times[ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER] + 20'000'000);
  EXPECT_GE(times[ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER],
            times[ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE]);
}

TEST(Event, AFailureTravelsThroughEventsAndTheirDescriptors) {
  const Compilation compilation = compile(add_model());
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  Event producer, relayed;
  EXPECT_OK(ANeuralNetworksEvent_createFromSyncFenceFd(ends[0], producer.out()));
  close(ends[0]);

  Floats sum{};
  const Event first = start_after(add_execution(compilation, sum), {producer});
  const Event second = start_after(add_execution(compilation, sum), {first});
  int fd = -1;
  EXPECT_OK(ANeuralNetworksEvent_getSyncFenceFd(second, &fd));
  EXPECT_OK(ANeuralNetworksEvent_createFromSyncFenceFd(fd, relayed.out()));
  close(fd);
  const Event third = start_after(add_execution(compilation, sum), {relayed});
  close(ends[1]);  // The producer goes away without signalling.
  EXPECT_RESULT(OP_FAILED, Event_wait(third), "dependency 0");
  EXPECT_RESULT(OP_FAILED, Event_wait(producer), "fence");
  EXPECT_EQ(sum, Floats{});
}

TEST(Event, AFenceStaysSignalledAfterItsDescriptorIsDrained) {
  const Gate gate;
  gate.open();
  EXPECT_OK(ANeuralNetworksEvent_wait(gate.event));
  eventfd_t count = 0;
  ASSERT_EQ(eventfd_read(gate.fd, &count), 0);
  EXPECT_OK(ANeuralNetworksEvent_wait(gate.event));
}

TEST(Event, ATimeoutEndsTheWaitForADependency) {
  Floats sum{};
  const Gate never;
  const Compilation compilation = compile(add_model(), "nnapi-reference");
  const Event blocked = start_after(add_execution(compilation, sum), {never.event});
  for (const Event* dependency : {&never.event, &blocked}) {
    const Execution execution = add_execution(compilation, sum);
    EXPECT_OK(ANeuralNetworksExecution_setTimeout(execution, 2'000'000));
    const Event done = start_after(execution, {*dependency});
    EXPECT_RESULT(MISSED_DEADLINE_TRANSIENT, Event_wait(done), "dependency 0");
  }
  never.open();
}

TEST(Lifetime, ObjectsMayBeFreedInAnyOrderWhileTheExecutionIsInFlight) {
  std::array order = {0, 1, 2, 3, 4};
  do {
    Model model = add_model();
    Compilation compilation = compile(model);
    SharedMemory in, out;
    in.at() = kA;
    Execution execution = memory_execution(compilation, in.memory, out.memory, kBytes, kBytes);
    Gate gate;
    Event done = start_after(execution, {gate.event});
    const std::function<void()> steps[] = {[&] { model.reset(), gate.event.reset(); },
                                           [&] { compilation.reset(); }, [&] { execution.reset(); },
                                           [&] { in.memory.reset(), out.memory.reset(); },
                                           [&] { gate.open(); }};
    for (const int step : order) steps[step]();
    done.reset();
    ASSERT_EQ(out.at(), kSum);
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(Threads, ShareAModelACompilationAndAnEvent) {
  const Model model = add_model();
  const Compilation shared = compile(model);
  const Gate gate;
  Floats gated_sum{};
  const Event gated = start_after(add_execution(shared, gated_sum), {gate.event});
  std::vector<std::thread> threads;
  for (int id = 0; id < 10; ++id) {
    threads.emplace_back([&, x = static_cast<float>(id)] {
      const Compilation own = compile(model);
      const SharedMemory in, out;
      in.at().fill(x);
      EXPECT_OK(ANeuralNetworksEvent_wait(gated));
      EXPECT_EQ(gated_sum, kSum);
      for (int i = 0; i < 10 * kModes; ++i) {
        const Compilation& used = i % 5 == 0 ? own : shared;
        out.at() = {};
        EXPECT_OK(compute_in(i % kModes, used,
                             memory_execution(used, in.memory, out.memory, kBytes, kBytes)));
        EXPECT_EQ(out.at(), Floats({10 + x, 20 + x, 30 + x, 40 + x}));
      }
    });
  }
  gate.open();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace linnet::nnapi_test
