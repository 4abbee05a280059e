// SPDX-License-Identifier: Apache-2.0

// The LINNET_* variables, the report and the cache, as seen by an unmodified NNAPI program.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "runtime/nnapi/tests/result_codes.h"

namespace linnet::nnapi_test {
namespace {

namespace fs = std::filesystem;

class Settings : public testing::Test {
 protected:
  ~Settings() override { fs::remove_all(path_); }

  // The lines that compiling writes to LINNET_REPORT.
  std::string report_of(const Compilation& compilation) const {
    const Setting report("LINNET_REPORT", path_.c_str());
    fs::remove(path_);
    EXPECT_OK(ANeuralNetworksCompilation_finish(compilation));
    std::ifstream file(path_);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  const std::string path_ = testing::TempDir() + "linnet-settings-" + std::to_string(getpid());
};

bool runs_on(const std::string& report, const std::string& device) {
  return report.find(R"("partitions":[{"device":")" + device + '"') != std::string::npos;
}

TEST_F(Settings, TheReportNamesTheDeviceThatWasChosen) {
  const Model model = add_model();
  const std::string report = report_of(unfinished_compilation(model));
  EXPECT_TRUE(runs_on(report, "linnet-cpu")) << report;
  EXPECT_NE(report.find(R"("operations":[0])"), std::string::npos) << report;
  EXPECT_EQ(report.find('\n'), report.size() - 1);

  const ANeuralNetworksDevice* both[] = {find_device("nnapi-reference"), find_device("linnet-cpu")};
  Compilation compilation;
  EXPECT_OK(ANeuralNetworksCompilation_createForDevices(model, both, 2, compilation.out()));
  EXPECT_TRUE(runs_on(report_of(compilation), "linnet-cpu"));
  EXPECT_OK(ANeuralNetworksCompilation_createForDevices(model, both, 1, compilation.out()));
  EXPECT_TRUE(runs_on(report_of(compilation), "nnapi-reference"));

  const Setting devices("LINNET_DEVICES", "nnapi-reference");
  EXPECT_TRUE(runs_on(report_of(unfinished_compilation(model)), "nnapi-reference"));
  EXPECT_EQ(find_device("linnet-cpu"), nullptr);
}

TEST_F(Settings, AMistypedOneIsNamed) {
  for (const char* name : {"LINNET_DEVICES", "LINNET_THREADS", "LINNET_ISA", "LINNET_LOG"}) {
    const Compilation compilation = unfinished_compilation(add_model());
    const Setting setting(name, "nonsense");
    uint32_t count = 0;
    EXPECT_RESULT(BAD_DATA, _getDeviceCount(&count), name);
    EXPECT_RESULT(BAD_DATA, Compilation_finish(compilation), "nonsense");
  }
}

TEST_F(Settings, TheLogCanBeSilenced) {
  const Setting quiet("LINNET_LOG", "off");
  testing::internal::CaptureStderr();
  EXPECT_EQ(ANeuralNetworksModel_finish(nullptr), ANEURALNETWORKS_UNEXPECTED_NULL);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Settings, OneTokenServesTwoModels) {
  const uint8_t token[ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN] = {7};
  for (const int32_t code : {ANEURALNETWORKS_ADD, ANEURALNETWORKS_MUL, ANEURALNETWORKS_ADD}) {
    Model model;
    const uint32_t a = model.tensor(), b = model.tensor(), y = model.tensor();
    model.operation(code, {a, b, model.int32(ANEURALNETWORKS_FUSED_NONE)}, {y});
    model.finish({a, b}, {y});
    const Compilation compilation = unfinished_compilation(model);
    EXPECT_OK(ANeuralNetworksCompilation_setCaching(compilation, path_.c_str(), token));
    EXPECT_RESULT(NO_ERROR, Compilation_finish(compilation), "a hit or a miss");
    Floats result{};
    EXPECT_OK(ANeuralNetworksExecution_compute(add_execution(compilation, result)));
    EXPECT_EQ(result, code == ANEURALNETWORKS_ADD ? kSum : Floats({10, 40, 90, 160}));
  }
}

TEST_F(Settings, TheCpuLeavesNothingInTheCacheDirectory) {
  const Setting cache("LINNET_CACHE_DIR", path_.c_str());
  const Compilation compilation = compile(add_model({0}, {0}));
  const std::vector<float> zeros(20);
  std::vector<float> sum(zeros.size());
  for (uint32_t length = 1; length <= zeros.size(); ++length) {
    const Execution execution = new_execution(compilation);
    for (const int32_t input : {0, 1}) {
      EXPECT_OK(ANeuralNetworksExecution_setInput(execution, input, floats({length}), zeros.data(),
                                                  length * sizeof(float)));
    }
    EXPECT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, sum.data(),
                                                 length * sizeof(float)));
    EXPECT_OK(ANeuralNetworksExecution_compute(execution));
  }
  EXPECT_FALSE(fs::exists(path_));
}

}  // namespace
}  // namespace linnet::nnapi_test
