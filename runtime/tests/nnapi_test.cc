// SPDX-License-Identifier: Apache-2.0

// Tests of how the NNAPI library uses its process: memories, fences and events. This program
// overrides fstatfs and ioctl to fake the kernel's dma-bufs and sync_files.
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <linux/sync_file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "runtime/nnapi/tests/result_codes.h"
#include "runtime/tests/system_faults.h"

namespace {

std::atomic<bool> files_are_dma_bufs;
std::atomic<int> sync_file_status;
std::vector<uint64_t> dma_buf_syncs;

}  // namespace

int fstatfs(int fd, struct statfs* facts) noexcept {
  const int result = syscall(SYS_fstatfs, fd, facts);
  if (files_are_dma_bufs) facts->f_type = DMA_BUF_MAGIC;
  return result;
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  if (request == DMA_BUF_IOCTL_SYNC) {
    dma_buf_syncs.push_back(static_cast<dma_buf_sync*>(argument)->flags);
    return 0;
  }
  if (request == SYNC_IOC_FILE_INFO && sync_file_status != 0) {
    static_cast<sync_file_info*>(argument)->status = sync_file_status;
    return 0;
  }
  return syscall(SYS_ioctl, fd, request, argument);
}

namespace linnet::nnapi_test {
namespace {

using namespace system_faults;

TEST(Host, ARepeatedExecutionAllocatesNothing) {
  for (const char* device : {"nnapi-reference", "linnet-cpu"}) {
    const Compilation compilation = compile(add_model(), device);
    Floats sum{};
    const Execution execution = add_execution(compilation, sum);
    Burst burst;
    EXPECT_OK(ANeuralNetworksBurst_create(compilation, burst.out()));
    EXPECT_OK(ANeuralNetworksExecution_setReusable(execution, true));
    int64_t before = 0;
    for (int round = 0; round < 3; ++round) {
      if (round == 1) before = allocations;
      EXPECT_OK(ANeuralNetworksExecution_compute(execution));
      EXPECT_OK(ANeuralNetworksExecution_burstCompute(execution, burst));
    }
    EXPECT_EQ(allocations - before, 0) << device;
    EXPECT_EQ(sum, kSum);
  }
}

TEST(Host, ANewExecutionReusesTheMemoryOfAnEarlierOne) {
  const Compilation compilation = compile(add_model());
  Floats sum{};
  const Execution first = add_execution(compilation, sum), second = add_execution(compilation, sum);
  EXPECT_OK(ANeuralNetworksExecution_compute(first));
  const int64_t before = allocations;
  EXPECT_OK(ANeuralNetworksExecution_compute(second));
  EXPECT_EQ(allocations - before, 0);
}

// From an empty model to a fenced result, with no allocation but the library's.
int add_from_scratch(const SharedMemory& shared) {
#define STEP(call) \
  if (const int result = ANeuralNetworks##call; result != 0) return result
  const uint32_t length = 4, operands[] = {0, 1, 2, 3};
  const ANeuralNetworksOperandType vector{ANEURALNETWORKS_TENSOR_FLOAT32, 1, &length, 0, 0};
  const ANeuralNetworksOperandType scalar{ANEURALNETWORKS_INT32, 0, nullptr, 0, 0};
  const int32_t fuse = ANEURALNETWORKS_FUSED_NONE;
  Owned<ANeuralNetworksModel, ANeuralNetworksModel_free> model;
  STEP(Model_create(model.out()));
  for (const auto* type : {&vector, &vector, &scalar, &vector}) STEP(Model_addOperand(model, type));
  STEP(Model_setOperandValue(model, 1, &kB, kBytes));
  STEP(Model_setOperandValue(model, 2, &fuse, sizeof fuse));
  STEP(Model_addOperation(model, ANEURALNETWORKS_ADD, 3, operands, 1, operands + 3));
  STEP(Model_identifyInputsAndOutputs(model, 1, operands, 1, operands + 3));
  STEP(Model_finish(model));
  Compilation compilation;
  STEP(Compilation_create(model, compilation.out()));
  STEP(Compilation_finish(compilation));
  MemoryDesc desc;
  STEP(MemoryDesc_create(desc.out()));
  STEP(MemoryDesc_addOutputRole(desc, compilation, 0, 1));
  STEP(MemoryDesc_finish(desc));
  Memory on_device, mapped;
  STEP(Memory_createFromDesc(desc, on_device.out()));
  STEP(Memory_createFromFd(kBytes, PROT_READ | PROT_WRITE, shared.fd, 0, mapped.out()));
  Execution execution;
  STEP(Execution_create(compilation, execution.out()));
  STEP(Execution_setInput(execution, 0, nullptr, &kA, kBytes));
  STEP(Execution_setOutputFromMemory(execution, 0, nullptr, on_device, 0, 0));
  Event event;
  STEP(Execution_startComputeWithDependencies(execution, nullptr, 0, 0, event.out()));
  STEP(Event_wait(event));
  return ANeuralNetworksMemory_copy(on_device, mapped);
#undef STEP
}

// The thread IDs of the library's threads for asynchronous executions.
std::vector<int> background_threads() {
  std::vector<int> threads;
  for (const std::filesystem::path& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task / "comm") >> name;
    if (name == "linnet-async") threads.push_back(std::stoi(task.filename()));
  }
  return threads;
}

// Waits until no more than the eight idle ones are left.
bool surplus_threads_end() {
  for (int look = 0; look < 2000; ++look) {
    usleep(10'000);
    if (background_threads().size() <= 8) return true;
  }
  return false;
}

TEST(Host, EachAllocationMayFailWithoutALeak) {
  ASSERT_TRUE(surplus_threads_end());  // They free memory as they go.
  const SharedMemory shared;
  const Setting quiet("LINNET_LOG", "off");
  EXPECT_OK(add_from_scratch(shared));
  for (int64_t index = 0;; ++index) {
    shared.at() = {};
    const int64_t live = live_allocations;
    fail_allocation(index);
    const int result = add_from_scratch(shared);
    const bool failed = allocation_has_failed();
    ASSERT_EQ(live_allocations - live, 0) << "allocation " << index;
    if (result == ANEURALNETWORKS_NO_ERROR) {
      ASSERT_EQ(shared.at(), kSum) << "allocation " << index;
    } else {
      ASSERT_TRUE(failed);
      ASSERT_EQ(result, ANEURALNETWORKS_OUT_OF_MEMORY) << "allocation " << index;
    }
    if (!failed) break;
  }
}

// Thirty executions that wait on one fence, so that each occupies a thread until the fence opens.
struct Crowd {
  explicit Crowd(const Compilation& compilation) {
    for (Floats& sum : sums) {
      events.push_back(start_after(add_execution(compilation, sum), {gate.event}));
    }
  }
  ~Crowd() { gate.open(); }

  const Gate gate;
  std::array<Floats, 30> sums{};
  std::vector<Event> events;
};

TEST(Host, OneThreadServesExecutionsInTurn) {
  const Compilation compilation = compile(add_model());
  const int64_t threads_before = threads_started;
  std::vector<Event> events(100);
  for (Event& event : events) {
    Floats sum{};
    EXPECT_OK(ANeuralNetworksExecution_startCompute(add_execution(compilation, sum), event.out()));
    EXPECT_OK(ANeuralNetworksEvent_wait(event));
    EXPECT_EQ(sum, kSum);
  }
  EXPECT_LE(threads_started - threads_before, 1);
}

TEST(Host, FewThreadsOutliveTheirExecutions) {
  const Crowd crowd(compile(add_model()));
  crowd.gate.open();
  for (const Event& event : crowd.events) EXPECT_OK(ANeuralNetworksEvent_wait(event));
  for (const Floats& sum : crowd.sums) EXPECT_EQ(sum, kSum);
  EXPECT_TRUE(surplus_threads_end());
}

TEST(Host, AnExecutionRunsAtItsCallersPriority) {
  const Compilation compilation = compile(add_model());
  for (const int policy : {SCHED_OTHER, SCHED_BATCH}) {
    std::thread([&] {
      const sched_param none{};
      ASSERT_EQ(sched_setscheduler(0, policy, &none), 0);
      Floats sum{};
      EXPECT_OK(ANeuralNetworksEvent_wait(start_after(add_execution(compilation, sum), {})));
      EXPECT_GE(std::ranges::count(background_threads(), policy, sched_getscheduler), 1);
    }).join();
  }
}

// kA in a file with a name, as a memory.
struct MappedFile {
  MappedFile() {
    EXPECT_EQ(write(fd, kA.data(), kBytes), kBytes);
    EXPECT_OK(
        ANeuralNetworksMemory_createFromFd(kBytes, PROT_READ | PROT_WRITE, fd, 0, memory.out()));
  }
  ~MappedFile() {
    close(fd);
    unlink(path.c_str());
  }

  std::string path = testing::TempDir() + "linnet-memory-XXXXXX";
  int fd = mkstemp(path.data());
  Memory memory;
};

Model unfinished_sum_with(const Memory& constant) {
  Model model;
  const uint32_t a = model.tensor(), b = model.tensor(), sum = model.tensor();
  EXPECT_OK(ANeuralNetworksModel_setOperandValueFromMemory(model, a, constant, 0, kBytes));
  model.add(a, b, sum);
  model.identify({b}, {sum});
  return model;
}

TEST(Host, AFinishedModelKeepsItsConstantsWhateverHappensToTheirFile) {
  const MappedFile file;
  const Model model = unfinished_sum_with(file.memory);
  const Model late = unfinished_sum_with(file.memory);
  EXPECT_OK(ANeuralNetworksModel_finish(model));
  const auto expect_the_old_sum = [&] {
    for (const char* device : {"nnapi-reference", "linnet-cpu"}) {
      const Execution execution = new_execution(compile(model, device));
      Floats sum{};
      EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 0, nullptr, kB.data(), kBytes));
      EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, sum.data(), kBytes));
      EXPECT_OK(ANeuralNetworksExecution_compute(execution));
      EXPECT_EQ(sum, kSum);
    }
  };
  ASSERT_EQ(pwrite(file.fd, kB.data(), kBytes, 0), kBytes);
  expect_the_old_sum();
  ASSERT_EQ(ftruncate(file.fd, 0), 0);
  expect_the_old_sum();
  EXPECT_RESULT(OP_FAILED, Model_finish(late), "cut short");
}

TEST(Host, AMemoryWhoseFileWasCutShortGivesAnError) {
  const Compilation compilation = compile(add_model());
  const MappedFile file;
  const SharedMemory other;
  const auto from_to = [&](const Memory& input, const Memory& output) {
    return memory_execution(compilation, input, output, kBytes, kBytes);
  };
  ASSERT_EQ(ftruncate(file.fd, 0), 0);
  EXPECT_RESULT(OP_FAILED, Execution_compute(from_to(file.memory, other.memory)), "cut short");
  EXPECT_RESULT(OP_FAILED, Execution_compute(from_to(other.memory, file.memory)), "cut short");
  EXPECT_RESULT(OP_FAILED, Memory_copy(file.memory, other.memory), "cut short");
  ASSERT_EQ(pwrite(file.fd, kA.data(), kBytes, 0), kBytes);
  EXPECT_OK(ANeuralNetworksExecution_compute(from_to(file.memory, other.memory)));
  EXPECT_EQ(other.at(), kSum);
  ASSERT_EQ(ftruncate(other.fd, 0), 0);
  EXPECT_RESULT(OP_FAILED, Memory_copy(file.memory, other.memory), "cut short");
}

TEST(Host, AnExecutionSurvivesTheLackOfAThread) {
  const Compilation compilation = compile(add_model());
  const Crowd takes_the_idle_threads(compilation);
  Floats sum{};
  const Execution execution = add_execution(compilation, sum);
  EXPECT_OK(ANeuralNetworksExecution_setReusable(execution, true));
  Event event;
  threads_fail = true;
  EXPECT_RESULT(OP_FAILED, Execution_startCompute(execution, event.out()), "thread");
  threads_fail = false;
  EXPECT_OK(ANeuralNetworksExecution_startCompute(execution, event.out()));
  EXPECT_OK(ANeuralNetworksEvent_wait(event));
  EXPECT_EQ(sum, kSum);
}

TEST(Host, AnEventSurvivesTheLackOfDescriptors) {
  Floats sum{};
  const Event event = start_after(add_execution(compile(add_model()), sum), {});
  const Setting quiet("LINNET_LOG", "off");
  EXPECT_OK(ANeuralNetworksEvent_wait(event));
  int fd = 0;
  EXPECT_OK(ANeuralNetworksEvent_getSyncFenceFd(event, &fd));
  close(fd);
  rlimit usual;
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  // A fence needs two descriptors at first.
  const rlimit one_more{static_cast<rlim_t>(fd) + 1, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &one_more), 0);
  const int result = ANeuralNetworksEvent_getSyncFenceFd(event, &fd);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_EQ(result, ANEURALNETWORKS_OP_FAILED);
  EXPECT_OK(ANeuralNetworksEvent_getSyncFenceFd(event, &fd));
  EXPECT_EQ(close(fd), 0);
}

TEST(Host, TheLogNeverSignalsAFenceWhenStandardErrorIsClosed) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const int saved = dup(STDERR_FILENO);
  close(STDERR_FILENO);
  Event event;
  EXPECT_OK(ANeuralNetworksEvent_createFromSyncFenceFd(ends[1], event.out()));
  EXPECT_NE(ANeuralNetworksModel_finish(nullptr), ANEURALNETWORKS_NO_ERROR);
  event.reset();
  dup2(saved, STDERR_FILENO);
  int unread = -1;
  ioctl(ends[0], FIONREAD, &unread);
  EXPECT_EQ(unread, 0);
  for (const int fd : {saved, ends[0], ends[1]}) close(fd);
}

TEST(Host, AChildComputesAndNeverWaitsForItsParentsExecution) {
  const Compilation compilation = compile(add_model());
  Floats sum{};
  const Gate gate;
  Event pending = start_after(add_execution(compilation, sum), {gate.event});
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_RESULT(OP_FAILED, Event_wait(pending), "fork");
    pending.reset();
    EXPECT_OK(ANeuralNetworksExecution_compute(add_execution(compilation, sum)));
    _exit(HasFailure() || sum != kSum);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  gate.open();
  EXPECT_OK(ANeuralNetworksEvent_wait(pending));
  EXPECT_EQ(sum, kSum);
}

TEST(Host, TheCpuBracketsItsAccessToADmaBuf) {
  files_are_dma_bufs = true;
  const SharedMemory in, out;
  files_are_dma_bufs = false;
  in.at() = kA;
  EXPECT_OK(ANeuralNetworksExecution_compute(
      memory_execution(compile(add_model()), in.memory, out.memory, kBytes, kBytes)));
  EXPECT_EQ(out.at(), kSum);
  constexpr uint64_t kRead = DMA_BUF_SYNC_READ, kWrite = DMA_BUF_SYNC_RW, kEnd = DMA_BUF_SYNC_END;
  EXPECT_EQ(std::exchange(dma_buf_syncs, {}),
            std::vector({kRead, kWrite, kEnd | kRead, kEnd | kWrite}));
  EXPECT_OK(ANeuralNetworksMemory_copy(in.memory, out.memory));
  EXPECT_EQ(std::exchange(dma_buf_syncs, {}),
            std::vector({kRead, kWrite, kEnd | kWrite, kEnd | kRead}));
}

TEST(Host, ASyncFileThatCarriesAnErrorFailsTheExecution) {
  Floats sum{};
  const Gate gate;
  gate.open();
  sync_file_status = -ETIMEDOUT;
  const Event event = start_after(add_execution(compile(add_model()), sum), {gate.event});
  EXPECT_RESULT(OP_FAILED, Event_wait(event), "error -110");
  sync_file_status = 0;
  EXPECT_EQ(sum, Floats{});
}

}  // namespace
}  // namespace linnet::nnapi_test
