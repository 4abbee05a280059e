// SPDX-License-Identifier: Apache-2.0

// The runtime around an NPU, through NNAPI. It runs under nn-sim, with the device's name in NPU.
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "runtime/nnapi/tests/support.h"

namespace linnet::nnapi_test {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr uint32_t kDepth = 64;
constexpr char kFaults[] = "NN_SIM_FAULTS";

const char* npu() { return getenv("NPU"); }

// Rockchip's driver returns only when a job has ended, so there is no fence to hand out.
bool has_fences() {
  const char* driver = getenv("NN_SIM_DRIVER");
  return driver == nullptr || std::string_view(driver) != "rknpu";
}

Bytes ramp(size_t size, uint8_t first = 0) {
  Bytes bytes(size);
  std::iota(bytes.begin(), bytes.end(), first);
  return bytes;
}

// A model with known results, from a string of layers. Each 'c' is a convolution that moves every
// channel down by one and adds 1. Each 'r' reverses the channels, which no NPU can do. At the
// default size, a convolution is estimated to be faster on the NPU.
class Chain : public Model {
 public:
  explicit Chain(const std::string& layers, uint32_t side = 32) : layers_(layers), side_(side) {
    for (uint32_t output = 0; output < kDepth; ++output) {
      weights_[(output * 9 + 4) * kDepth + (output + 1) % kDepth] = 1;
    }
    const uint32_t input = image();
    uint32_t x = input;
    for (const char layer : layers) x = layer == 'c' ? convolve(x) : reverse(x);
    finish({input}, {x});
  }

  size_t bytes() const { return size_t{side_} * side_ * kDepth; }
  Bytes input(uint8_t first = 0) const { return ramp(bytes(), first); }
  Bytes expected(Bytes values) const {
    for (const char layer : layers_) {
      for (auto pixel = values.begin(); pixel != values.end(); pixel += kDepth) {
        if (layer != 'c') {
          std::reverse(pixel, pixel + kDepth);
          continue;
        }
        std::rotate(pixel, pixel + 1, pixel + kDepth);
        std::for_each_n(pixel, kDepth, [](uint8_t& value) { value += value < 255; });
      }
    }
    return values;
  }

 private:
  uint32_t image() {
    return operand({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1, side_, side_, kDepth}, 1});
  }
  uint32_t convolve(uint32_t x) {
    const uint32_t y = image();
    operation(ANEURALNETWORKS_CONV_2D,
              {x,
               constant({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {kDepth, 3, 3, kDepth}, 1},
                        weights_.data(), weights_.size()),
               constant({ANEURALNETWORKS_TENSOR_INT32, {kDepth}, 1}, biases_.data(), 4 * kDepth),
               int32(ANEURALNETWORKS_PADDING_SAME), int32(1), int32(1), int32(0)},
              {y});
    return y;
  }
  uint32_t reverse(uint32_t x) {
    const uint32_t y = image();
    const int32_t axis = 3;
    operation(ANEURALNETWORKS_REVERSE,
              {x, constant({ANEURALNETWORKS_TENSOR_INT32, {1}}, &axis, sizeof axis)}, {y});
    return y;
  }

  std::string layers_;
  uint32_t side_;
  Bytes weights_ = Bytes(size_t{kDepth} * 9 * kDepth);
  std::vector<int32_t> biases_ = std::vector<int32_t>(kDepth, 1);
};

// Returns the result code, and expects the right output on success.
int run(const Chain& chain, const Compilation& compilation) {
  const Bytes input = chain.input();
  Bytes output(chain.bytes());
  const Execution execution = new_execution(compilation);
  EXPECT_OK(ANeuralNetworksExecution_setInput(execution, 0, nullptr, input.data(), input.size()));
  EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, output.data(), input.size()));
  const int code = ANeuralNetworksExecution_compute(execution);
  EXPECT_TRUE(code != ANEURALNETWORKS_NO_ERROR || output == chain.expected(input));
  return code;
}

size_t count(const std::string& text, const std::string& part) {
  size_t found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

template <typename Action>
std::string log_of(Action&& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

std::filesystem::path scratch_path() {
  return testing::TempDir() + "linnet-npu-" + std::to_string(getpid());
}

// Compiles with the default devices, runs, and returns the report.
std::string report_of(const Chain& chain) {
  const Setting report("LINNET_REPORT", scratch_path().c_str());
  EXPECT_OK(run(chain, compile(chain)));
  std::string line;
  std::getline(std::ifstream(scratch_path()), line);
  std::filesystem::remove(scratch_path());
  return line;
}

size_t npu_partitions(const std::string& report) {
  return count(report, std::string(R"("device":")") + npu() + R"(","macs")");
}

TEST(Partitioning, LargeLayersAreSplitAroundOneThatTheNpuLacks) {
  const std::string report = report_of(Chain("ccrcc"));
  EXPECT_EQ(npu_partitions(report), 2U) << report;
  EXPECT_EQ(count(report, "the NPU has no REVERSE"), 1U) << report;
}

TEST(Partitioning, SmallLayersStayOnTheCpuAndTheReportSaysWhy) {
  const std::string report = report_of(Chain("crc", 2));
  EXPECT_EQ(npu_partitions(report), 0U) << report;
  EXPECT_EQ(count(report, "with launch and transfers"), 2U) << report;
}

TEST(Cache, ASecondCompilationSkipsTheCompiler) {
  const Chain chain("cc");
  const Setting directory("LINNET_CACHE_DIR", scratch_path().c_str());
  EXPECT_OK(run(chain, compile(chain, npu())));
  const Setting level("LINNET_LOG", "debug");
  const std::string log = log_of([&] { EXPECT_OK(run(chain, compile(chain, npu()))); });
  EXPECT_EQ(count(log, "': used"), 1U) << log;
  EXPECT_EQ(count(log, "compiled "), 0U) << log;
  std::filesystem::remove_all(scratch_path());
  EXPECT_EQ(count(log_of([&] { compile(chain, npu()); }), "compiled "), 1U);
  std::filesystem::remove_all(scratch_path());
}

// Two executions of a compilation, and a memory for their inputs and outputs each.
struct Pipeline {
  explicit Pipeline(const std::string& layers, const char* device)
      : chain(layers), compilation(compile(chain, device)), shared(chain.bytes()) {
    std::copy_n(input.begin(), input.size(), shared.bytes);
    EXPECT_OK(ANeuralNetworksExecution_setInputFromMemory(first, 0, nullptr, shared.memory, 0,
                                                          chain.bytes()));
    EXPECT_OK(ANeuralNetworksExecution_setOutputFromMemory(first, 0, nullptr, middle, 0, 0));
    EXPECT_OK(ANeuralNetworksExecution_setInputFromMemory(second, 0, nullptr, middle, 0, 0));
    EXPECT_OK(ANeuralNetworksExecution_setOutputFromMemory(second, 0, nullptr, last, 0, 0));
  }

  Bytes read(const Memory& memory) const {
    EXPECT_OK(ANeuralNetworksMemory_copy(memory, shared.memory));
    return {shared.bytes, shared.bytes + chain.bytes()};
  }
  Bytes expected_last() const { return chain.expected(chain.expected(input)); }

  Chain chain;
  Compilation compilation;
  SharedMemory shared;
  Bytes input = chain.input(7);
  Memory middle = device_memory(compilation, Roles::kBoth);
  Memory last = device_memory(compilation, Roles::kBoth);
  Execution first = new_execution(compilation);
  Execution second = new_execution(compilation);
};

TEST(DeviceMemory, PassesFromOneExecutionToTheNextWithNoCopy) {
  const Pipeline pipeline("c", npu());
  const Setting level("LINNET_LOG", "trace");
  const std::string log = log_of([&] {
    EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.first));
    EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.second));
  });
  EXPECT_EQ(count(log, "copying device memory"), 0U) << log;
  const std::string later =
      log_of([&] { EXPECT_TRUE(pipeline.read(pipeline.last) == pipeline.expected_last()); });
  EXPECT_EQ(count(later, "copying device memory"), 1U) << later;
}

TEST(DeviceMemory, ServesTheCpuToo) {
  for (const char* layers : {"cr", "rc"}) {
    const Pipeline pipeline(layers, nullptr);
    EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.first));
    EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.second));
    EXPECT_TRUE(pipeline.read(pipeline.last) == pipeline.expected_last()) << layers;
  }
}

// Waits for the event's descriptor alone, and returns whether it is a sync_file.
bool poll_fence(const Event& event) {
  pollfd request{-1, POLLIN};
  EXPECT_OK(ANeuralNetworksEvent_getSyncFenceFd(event, &request.fd));
  EXPECT_EQ(poll(&request, 1, -1), 1);
  sync_file_info info{};
  const bool is_sync_file = ioctl(request.fd, SYNC_IOC_FILE_INFO, &info) == 0;
  close(request.fd);
  return is_sync_file;
}

TEST(Fences, AreTheJobsOwnAndTheResultsAreThereWhenTheySignal) {
  const Pipeline pipeline("c", npu());
  const Event first = start_after(pipeline.first, {});
  const Event second = start_after(pipeline.second, {first});
  EXPECT_EQ(poll_fence(second), has_fences());
  uint32_t rank = 0;
  EXPECT_OK(ANeuralNetworksExecution_getOutputOperandRank(pipeline.second, 0, &rank));
  EXPECT_TRUE(pipeline.read(pipeline.last) == pipeline.expected_last());
}

TEST(Fences, AreThereAtOnceWhileTheCallerHoldsBackADependency) {
  const Pipeline pipeline("c", npu());
  const Gate gate;
  const Event event = start_after(pipeline.first, {gate.event});
  pollfd request{-1, POLLIN};
  EXPECT_OK(ANeuralNetworksEvent_getSyncFenceFd(event, &request.fd));
  EXPECT_EQ(poll(&request, 1, 0), 0);
  gate.open();
  EXPECT_EQ(poll(&request, 1, -1), 1);
  close(request.fd);
  EXPECT_TRUE(pipeline.read(pipeline.middle) == pipeline.chain.expected(pipeline.input));
}

TEST(Fences, AHungJobIsRedoneFromTheInputsThatItHad) {
  const Pipeline pipeline("c", nullptr);
  const Setting fault(kFaults, "hang");
  const std::string log = log_of([&] {
    const Event event = start_after(pipeline.first, {});
    EXPECT_EQ(poll_fence(event), has_fences());
    std::fill_n(pipeline.shared.bytes, pipeline.chain.bytes(), 0);
    EXPECT_TRUE(pipeline.read(pipeline.middle) == pipeline.chain.expected(pipeline.input));
  });
  EXPECT_EQ(count(log, "goes on without it"), 1U) << log;
}

TEST(Fences, AHungJobOnANamedDeviceLeavesNothingToRead) {
  const Pipeline pipeline("c", npu());
  const Setting fault(kFaults, "hang");
  const Event event = start_after(pipeline.first, {});
  poll_fence(event);
  EXPECT_NE(ANeuralNetworksMemory_copy(pipeline.middle, pipeline.shared.memory), 0);
  EXPECT_EQ(ANeuralNetworksEvent_wait(event), ANEURALNETWORKS_OP_FAILED);
}

struct Fault {
  const char* name;
  int code;
};

class Faults : public testing::TestWithParam<Fault> {};

TEST_P(Faults, ADefaultCompilationFinishesOnTheCpuAndSaysSoOnce) {
  const Chain chain("crc");
  const Compilation compilation = compile(chain);
  const Setting fault(kFaults, GetParam().name);
  const std::string log = log_of([&] {
    for (int iteration = 0; iteration < 3; ++iteration) EXPECT_OK(run(chain, compilation));
  });
  EXPECT_EQ(count(log, "\n"), 1U) << log;
  EXPECT_EQ(count(log, std::string(npu()) + " failed"), 1U) << log;
}

TEST_P(Faults, ANamedDeviceReturnsTheErrorAndWorksAgainLater) {
  const Chain chain("c");
  const Compilation compilation = compile(chain, npu());
  {
    const Setting fault(kFaults, GetParam().name);
    EXPECT_EQ(run(chain, compilation), GetParam().code);
  }
  EXPECT_OK(run(chain, compilation));
}

INSTANTIATE_TEST_SUITE_P(Each, Faults,
                         testing::Values(Fault{"allocate", ANEURALNETWORKS_OUT_OF_MEMORY},
                                         Fault{"refuse", ANEURALNETWORKS_OP_FAILED},
                                         Fault{"hang", ANEURALNETWORKS_OP_FAILED},
                                         Fault{"vanish", ANEURALNETWORKS_UNAVAILABLE_DEVICE}),
                         [](const auto& info) { return info.param.name; });

TEST(Compiling, WithoutDeviceMemoryGoesToTheCpuUnlessTheDeviceWasNamed) {
  const Chain chain("cc");
  compile(chain, npu());
  const Setting fault(kFaults, "allocate");
  std::string report;
  EXPECT_EQ(count(log_of([&] { report = report_of(chain); }), "\n"), 1U);
  EXPECT_EQ(npu_partitions(report), 0U) << report;
  EXPECT_EQ(count(report, "cannot allocate"), 2U) << report;
  EXPECT_EQ(ANeuralNetworksCompilation_finish(unfinished_compilation(chain, npu())),
            ANEURALNETWORKS_OUT_OF_MEMORY);
}

TEST(DeviceMemory, OutlivesItsDevice) {
  const Pipeline pipeline("c", nullptr);
  EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.first));
  const Setting fault(kFaults, "vanish");
  EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.second));
  EXPECT_TRUE(pipeline.read(pipeline.last) == pipeline.expected_last());
}

TEST(Fork, AChildLeavesItsParentsBuffersAlone) {
  const Pipeline named("c", npu());
  const Compilation by_default = compile(named.chain);
  EXPECT_OK(run(named.chain, by_default));
  EXPECT_OK(ANeuralNetworksExecution_compute(named.first));
  const pid_t child = fork();
  if (child == 0) {
    const std::string log = log_of([&] { EXPECT_OK(run(named.chain, by_default)); });
    EXPECT_EQ(count(log, "before fork"), 1U) << log;
    EXPECT_EQ(run(named.chain, named.compilation), ANEURALNETWORKS_UNAVAILABLE_DEVICE);
    EXPECT_EQ(ANeuralNetworksMemory_copy(named.middle, named.shared.memory),
              ANEURALNETWORKS_UNAVAILABLE_DEVICE);
    EXPECT_OK(run(named.chain, compile(named.chain, npu())));
    _exit(HasFailure());
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_OK(ANeuralNetworksExecution_compute(named.second));
  EXPECT_TRUE(named.read(named.last) == named.expected_last());
}

// In a new process, in which the fault strikes before the device has been used.
void expect_first_use_to_end_on_the_cpu(const char* fault_name, const char* warning) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto use_twice = [&] {
    const Setting fault(kFaults, fault_name);
    const Chain chain("cc");
    const std::string log = log_of([&] {
      for (int iteration = 0; iteration < 2; ++iteration)
        EXPECT_EQ(npu_partitions(report_of(chain)), 0U);
    });
    std::cerr << log;
    std::exit(count(log, "\n") != 1 || testing::Test::HasFailure());
  };
  EXPECT_EXIT(use_twice(), testing::ExitedWithCode(0), warning);
}

// In a new process, whose counts nn-sim prints at exit.
template <typename Use>
void expect_stats_after(Use use, const char* pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Setting stats("NN_SIM_STATS", "1");
  EXPECT_EXIT((use(), std::exit(testing::Test::HasFailure())), testing::ExitedWithCode(0), pattern);
}

// The layers are too small to be shared out, so only whole runs can reach the other cores.
TEST(Cores, RunsThatOverlapSpreadOverAllOfThem) {
  const bool has_three = std::string_view(npu()) == "linnet-rk3588";
  for (const int compilations : {1, 3}) {
    const auto use = [=] {
      const Chain chain(std::string(24, 'c'), 12);
      std::vector<Compilation> compiled;
      for (int i = 0; i < compilations; ++i) compiled.push_back(compile(chain, npu()));
      std::vector<std::jthread> threads;
      for (int i = 0; i < 3; ++i) {
        threads.emplace_back([&, i] {
          for (int iteration = 0; iteration < 6; ++iteration)
            EXPECT_OK(run(chain, compiled[i % compilations]));
        });
      }
    };
    expect_stats_after(use, has_three ? "core0=.*core1=.*core2=" : "cycles=[0-9]+\n");
  }
}

TEST(Cores, SequentialRunsStayOnTheFirst) {
  const auto use = [] {
    const Chain chain("cc", 12);
    const Compilation compilations[] = {compile(chain, npu()), compile(chain, npu())};
    for (int iteration = 0; iteration < 4; ++iteration)
      EXPECT_OK(run(chain, compilations[iteration % 2]));
  };
  expect_stats_after(use, "(cycles|core0)=[0-9]+\n");
}

TEST(Cores, DeviceMemoryServesWhileOtherRunsAreUnderWay) {
  const Pipeline pipeline("cc", npu());
  const std::jthread other([&] {
    for (int iteration = 0; iteration < 6; ++iteration)
      EXPECT_OK(run(pipeline.chain, pipeline.compilation));
  });
  EXPECT_OK(run(pipeline.chain, pipeline.compilation));
  EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.first));
  EXPECT_OK(ANeuralNetworksExecution_compute(pipeline.second));
  EXPECT_TRUE(pipeline.read(pipeline.last) == pipeline.expected_last());
}

TEST(FirstUse, AKindOfLayerThatComesOutWrongIsRefused) {
  expect_first_use_to_end_on_the_cpu("wrong=convolution", "computes uint8 convolution .*wrongly");
}

TEST(FirstUse, OtherKindsOfLayerStillRun) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto use = [] {
    const Setting fault(kFaults, "wrong=depthwise");
    std::exit(npu_partitions(report_of(Chain("cc"))) != 1 || testing::Test::HasFailure());
  };
  EXPECT_EXIT(use(), testing::ExitedWithCode(0), "^$");
}

TEST(FirstUse, ADeviceThatFailsIsLeftAlone) {
  for (const char* fault : {"allocate", "refuse", "hang", "vanish"}) {
    expect_first_use_to_end_on_the_cpu(fault, "a known-answer job failed");
  }
}

TEST(FirstUse, AnotherChipBehindTheSameDriverIsNotUsed) {
  expect_first_use_to_end_on_the_cpu("other-chip", "is not an (Ethos-U65|RK3588.*rk3576)");
}

TEST(FirstUse, ANodeThatMayNotBeOpenedGetsAdvice) {
  expect_first_use_to_end_on_the_cpu(
      "deny", "cannot open /dev/(accel/accel0|dri/renderD129).*join .*group");
}

}  // namespace
}  // namespace linnet::nnapi_test
