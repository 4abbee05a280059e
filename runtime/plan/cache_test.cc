// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/cache.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <functional>

#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"
#include "runtime/plan/cache_directory.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

// Saves the bytes of its partition's constant, and expects to get no others back.
class SavingDevice : public Device {
 public:
  const DeviceInfo& info() const override { return description; }
  Result<double> estimate(const Graph&, const Node&) const override { return 1.0; }

  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    auto compiled = std::make_unique<Compiled>();
    const Tensor& weights = partition.tensors[1];
    compiled->code.assign(weights.values<std::byte>(),
                          weights.values<std::byte>() + weights.bytes());
    restored = !context.saved.empty();
    if (restored) {
      LINNET_CHECK(!refuses_saved, "made for other hardware");
      EXPECT_EQ(std::vector(context.saved.begin(), context.saved.end()), compiled->code);
    }
    return compiled;
  }

  DeviceInfo description{"saving", "1"};
  bool refuses_saved = false;
  mutable bool restored = false;

 private:
  struct Compiled : Executable {
    Result<std::unique_ptr<Instance>> instantiate() const override {
      return unsupported("it only compiles");
    }
    std::vector<std::byte> save() const override { return code; }
    std::vector<std::byte> code;
  };
};

class Cache : public testing::Test {
 protected:
  Cache() {
    options_.settings.cache_dir = directory_;
    options_.cache_token.resize(32);
    const Tensor value{.type = DType::kInt32, .shape = {4}};
    graph_ = {{value, weights(4), value}, {{Op::kAdd, {0, 1}, {2}}}, {0}, {2}};
  }
  ~Cache() override { fs::remove_all(directory_); }

  static Tensor weights(int32_t last) { return int32_vector(std::array{1, 2, 3, last}); }

  // Compiles, and tells whether the device got what it had saved.
  bool hits() {
    EXPECT_TRUE(compile_cached(device_, graph_, options_, {options_.settings, relaxed_}).ok());
    return device_.restored;
  }
  std::string log_of_miss() {
    testing::internal::CaptureStderr();
    EXPECT_FALSE(hits());
    return testing::internal::GetCapturedStderr();
  }
  fs::path only_file() const {
    const std::vector<fs::path> files(fs::directory_iterator(directory_), {});
    EXPECT_EQ(files.size(), 1u);
    return files.at(0);
  }
  static std::string contents_of(const fs::path& path) {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void expect_rebuilt(const fs::path& path, const std::string& contents) {
    std::ofstream(path) << contents;
    EXPECT_EQ(log_of_miss(), "");
    EXPECT_TRUE(hits());
  }
  static void limit_file_size() {
    const rlimit limit{20, 20};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  static pid_t in_child(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child != 0) return child;
    work();
    _exit(HasFailure());
  }
  static int wait_status(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  const std::string directory_ = cat(testing::TempDir(), "linnet-cache-", getpid());
  SavingDevice device_;
  CompileOptions options_{};
  Graph graph_;
  bool relaxed_ = false;
};

TEST_F(Cache, AnyChangeUnderOneTokenIsAQuietMiss) {
  const std::function<void()> changes[] = {
      [] {},
      [&] { graph_.tensors[1] = weights(5); },
      [&] {
        graph_.tensors[0].shape = {1, 4};
      },
      [&] { graph_.tensors[2].quantization.scale = 2; },
      [&] { graph_.nodes[0].op = Op::kSub; },
      [&] {
        graph_.nodes[0].inputs = {1, 0};
      },
      [&] { graph_.nodes[0].attributes = FusedActivation{Activation::kNone}; },
      [&] { graph_.nodes[0].attributes = FusedActivation{Activation::kRelu}; },
      [&] { device_.description.version = "2"; },
      [&] { options_.settings.isa = "generic"; },
      [&] { options_.cache_token[31] = std::byte{1}; },
      [&] { relaxed_ = true; },
  };
  for (const auto& change : changes) {
    change();
    EXPECT_EQ(log_of_miss(), "") << &change - changes;
    EXPECT_TRUE(hits());
  }
}

TEST_F(Cache, ACutDamagedOrForeignEntryIsRebuilt) {
  EXPECT_FALSE(hits());
  const fs::path path = only_file();
  const std::string good = contents_of(path);
  for (size_t i = 0; i < good.size(); ++i) {
    expect_rebuilt(path, good.substr(0, i));
    std::string damaged = good;
    damaged[i] ^= 0x55;
    std::ofstream(path) << damaged;
    hits();  // Padding may change unnoticed; the device checks that nothing else does.
    EXPECT_TRUE(hits());
  }
  expect_rebuilt(path, std::string(500, 'x'));

  fs::remove(path);
  graph_.tensors[1] = weights(5);
  EXPECT_FALSE(hits());
  expect_rebuilt(only_file(), good);
}

TEST_F(Cache, AnEntryThatTheDeviceRefusesIsCompiledAfresh) {
  EXPECT_FALSE(hits());
  device_.refuses_saved = true;
  EXPECT_EQ(log_of_miss(), "");
}

TEST_F(Cache, ADirectoryThatCannotBeWrittenCostsAWarning) {
  std::ofstream(directory_) << "a file";
  EXPECT_NE(log_of_miss().find("cannot write the cache entry"), std::string::npos);
}

TEST_F(Cache, AFullDiskLeavesNothingBehind) {
  EXPECT_EQ(wait_status(in_child([&] {
              setenv("LINNET_LOG", "off", 1);
              limit_file_size();
              EXPECT_FALSE(hits());
            })),
            0);
  EXPECT_TRUE(fs::is_empty(directory_));
}

TEST_F(Cache, AReadOnlyDirectoryIsStillRead) {
  EXPECT_FALSE(hits());
  fs::permissions(only_file(), fs::perms{0444});
  fs::permissions(directory_, fs::perms{0555});
  EXPECT_EQ(wait_status(in_child([&] {
              constexpr uid_t kNobody = 65534;
              EXPECT_TRUE(geteuid() != 0 || seteuid(kNobody) == 0);
              EXPECT_TRUE(hits());
              relaxed_ = true;
              EXPECT_NE(log_of_miss().find("Permission denied"), std::string::npos);
            })),
            0);
  fs::permissions(directory_, fs::perms::owner_all);
}

TEST_F(Cache, ALongerDraftThatWasLeftBehindIsReplaced) {
  EXPECT_FALSE(hits());
  const fs::path path = only_file();
  fs::remove(path);
  std::ofstream(path.string() + ".draft") << std::string(500, 'x');
  EXPECT_EQ(log_of_miss(), "");
  EXPECT_EQ(only_file().extension(), ".linnet");
  EXPECT_TRUE(hits());
}

TEST_F(Cache, NothingEmptyIsStored) {
  graph_.tensors[1] = int32_vector({});
  EXPECT_EQ(log_of_miss(), "");
  EXPECT_FALSE(fs::exists(directory_));
}

TEST_F(Cache, TheDirectoryKeepsTheEntriesThatWereUsedLast) {
  const auto hits_with = [&](int32_t weight) {
    graph_.tensors[1] = weights(weight);
    return hits();
  };
  EXPECT_FALSE(hits_with(0));
  const fs::path first = only_file();
  const auto now = fs::last_write_time(first);
  for (int i = 1; i < 1024; ++i) {
    const std::string digits = cat(10000 + i);
    const fs::path copy = cat(directory_, "/", std::string(27, 'a'), digits, ".linnet");
    fs::copy_file(first, copy);
    fs::last_write_time(copy, now - std::chrono::hours(1));
  }
  fs::last_write_time(first, now - std::chrono::hours(2));
  EXPECT_TRUE(hits_with(0));
  EXPECT_FALSE(hits_with(1));
  EXPECT_EQ(std::distance(fs::directory_iterator(directory_), {}), 1024);
  EXPECT_TRUE(hits_with(0) && hits_with(1));
}

TEST_F(Cache, EvictionTakesOnlyOurOwnFiles) {
  EXPECT_FALSE(hits());
  const fs::path entry = only_file();
  const auto named = [&](char digit, const char* suffix) -> fs::path {
    return cat(directory_, "/", std::string(32, digit), suffix);
  };
  const fs::path foreign[] = {named('0', ".linnet"),       named('1', ".linnet"),
                              named('2', ".linnet"),       named('3', ".linnet"),
                              named('4', ".linnet.bak"),   named('x', ".linnet"),
                              directory_ + "/model.linnet"};
  std::ofstream(foreign[0]) << "somebody's notes";
  std::ofstream(foreign[1]) << "";
  fs::create_directory(foreign[2]);
  fs::create_symlink(entry, foreign[3]);
  for (const fs::path& path : std::span(foreign).subspan(4)) fs::copy_file(entry, path);
  const fs::path ours[] = {named('5', ".linnet"), named('6', ".linnet.draft")};
  fs::copy_file(entry, ours[0]);
  std::ofstream(ours[1]) << "";
  fs::last_write_time(entry, fs::last_write_time(entry) + std::chrono::hours(1));
  trim_cache_directory(directory_, {.bytes = 1, .times_largest = 0});
  for (const fs::path& path : foreign) EXPECT_TRUE(fs::exists(path)) << path;
  for (const fs::path& path : ours) EXPECT_FALSE(fs::exists(path)) << path;
  EXPECT_TRUE(hits());
}

TEST_F(Cache, ProcessesMayWriteAtOnce) {
  const auto compile_all = [&] {
    int count = 0;
    for (int32_t i = 0; i < 100; ++i) {
      graph_.tensors[1] = weights(i);
      count += hits();
    }
    return count;
  };
  const pid_t children[] = {in_child(compile_all), in_child(compile_all), in_child(compile_all)};
  for (const pid_t child : children) EXPECT_EQ(wait_status(child), 0);
  EXPECT_EQ(compile_all(), 100);
}

}  // namespace
}  // namespace linnet
