// SPDX-License-Identifier: Apache-2.0

#include <android/asset_manager.h>
#include <android/log.h>
#include <android/sharedmem.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

namespace {

static_assert(__ANDROID_API__ >= __ANDROID_API_T__);
using Declared = int() __INTRODUCED_IN(29);

TEST(SharedMemory, KeepsItsSizeAndLosesWritingForGood) {
  EXPECT_EQ(ASharedMemory_create("empty", 0), -EINVAL);
  const int fd = ASharedMemory_create(std::string(1000, 'x').c_str(), 5000);
  ASSERT_GE(fd, 0);
  EXPECT_NE(ftruncate(fd, 10), 0);
  EXPECT_EQ(ASharedMemory_getSize(fd), 5000);
  EXPECT_EQ(ASharedMemory_getSize(-1), 0);
  const auto map = [&](int prot) {
    return static_cast<char*>(mmap(nullptr, 5000, prot, MAP_SHARED, fd, 0));
  };
  EXPECT_EQ(ASharedMemory_setProt(fd, PROT_READ | PROT_WRITE), 0);
  char* writer = map(PROT_READ | PROT_WRITE);
  EXPECT_EQ(ASharedMemory_setProt(fd, PROT_READ), 0);
  EXPECT_EQ(map(PROT_READ | PROT_WRITE), MAP_FAILED);
  EXPECT_EQ(ASharedMemory_setProt(fd, PROT_READ | PROT_WRITE), -1);
  writer[4999] = 7;
  EXPECT_EQ(map(PROT_READ)[4999], 7);
}

TEST(Log, WritesOneLineForWhatReachesTheMinimum) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(__android_log_print(ANDROID_LOG_VERBOSE, "app", "%d%%", 5), 1);
  EXPECT_EQ(__android_log_set_minimum_priority(ANDROID_LOG_WARN), ANDROID_LOG_DEFAULT);
  EXPECT_EQ(__android_log_write(ANDROID_LOG_INFO, "app", "hidden"), -EPERM);
  EXPECT_EQ(__android_log_write(ANDROID_LOG_ERROR, "app", "%s\n"), 1);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "V/app: 5%\nE/app: %s\n");
  EXPECT_DEATH(__android_log_assert("x > 0", "app", nullptr), "F/app: Assertion failed: x > 0");
}

TEST(Assets, AreTheFilesUnderTheFolder) {
  std::string top = testing::TempDir() + "assets-XXXXXX";
  ASSERT_NE(mkdtemp(top.data()), nullptr);
  std::filesystem::create_directories(top + "/assets/modèles");
  std::ofstream(top + "/assets/modèles/w.bin") << "0123456789";
  std::ofstream(top + "/outside") << "x";
  mkfifo((top + "/assets/pipe").c_str(), 0600);
  EXPECT_EQ(AAssetManager_fromFolder((top + "/outside").c_str()), nullptr);
  AAssetManager* manager = AAssetManager_fromFolder((top + "/assets").c_str());
  for (const std::string& name : std::vector<std::string>{
           "missing", "modèles", "pipe", "../outside", "modèles/../../outside", top + "/outside"}) {
    EXPECT_EQ(AAssetManager_open(manager, name.c_str(), AASSET_MODE_BUFFER), nullptr) << name;
  }
  AAsset* asset = AAssetManager_open(manager, "modèles/w.bin", AASSET_MODE_RANDOM);
  AAssetManager_free(manager);
  std::filesystem::remove_all(top);
  ASSERT_NE(asset, nullptr);

  char text[20] = {};
  EXPECT_EQ(AAsset_seek(asset, -4, SEEK_END), 6);
  EXPECT_EQ(AAsset_seek(asset, 5, SEEK_CUR), -1);
  EXPECT_EQ(AAsset_getRemainingLength(asset), 4);
  EXPECT_EQ(std::string(static_cast<const char*>(AAsset_getBuffer(asset)), 10), "0123456789");
  EXPECT_EQ(AAsset_read(asset, text, sizeof text), 4);
  EXPECT_STREQ(text, "6789");
  EXPECT_EQ(AAsset_read(asset, text, sizeof text), 0);
  off_t start = -1;
  off_t length = -1;
  const int fd = AAsset_openFileDescriptor(asset, &start, &length);
  AAsset_close(asset);
  EXPECT_EQ(pread(fd, text, length, start), 10);
  EXPECT_STREQ(text, "0123456789");
  close(fd);
}

}  // namespace
