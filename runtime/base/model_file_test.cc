// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/model_file.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace linnet {
namespace {

constexpr size_t kLarge = 1 << 20;

class ModelFiles : public testing::Test {
 protected:
  ~ModelFiles() override { std::filesystem::remove(path_); }

  // As `cp` does it.
  void write(char letter, size_t size = kLarge) const {
    std::ofstream(path_) << std::string(size, letter);
  }
  std::shared_ptr<ModelFile> open() const { return *ModelFile::open(path_.c_str()); }

  const std::string path_ = cat(testing::TempDir(), "linnet-model-", getpid());
};

// These give the byte at an offset, or the error.
std::string read(const ModelFile& file, size_t offset) {
  char letter = 0;
  const Status status = file.read(offset, 1, &letter);
  return status.ok() ? std::string(1, letter) : status.message();
}

std::string keep(ModelFile& file, size_t offset) {
  const Result<const void*> kept = file.keep(file.mapping() + offset, 1);
  return kept.ok() ? std::string(static_cast<const char*>(*kept), 1) : kept.status().message();
}

TEST_F(ModelFiles, WhatIsKeptOutlivesAChangeAndTheRestIsRefused) {
  const std::string changed = ModelFile::changed_error().message();
  for (const size_t new_size : {kLarge, size_t{0}, kLarge / 2, 2 * kLarge}) {
    write('a');
    const std::shared_ptr<ModelFile> file = open();
    EXPECT_EQ(keep(*file, kLarge - 1), "a");
    write('b', new_size);
    for (const size_t offset : {size_t{0}, kLarge * 3 / 4}) {
      EXPECT_EQ(keep(*file, offset), changed);
      // The failed load must not have marked the page as loaded.
      EXPECT_EQ(read(*file, offset), changed);
    }
    EXPECT_EQ(file->failures(), 2U);
    EXPECT_EQ(keep(*file, kLarge - 1), "a");
    EXPECT_EQ(read(*file, kLarge - 1), "a");
  }
}

TEST_F(ModelFiles, AFileThatIsDeletedOrReplacedByAnotherStaysReadable) {
  write('a');
  const std::shared_ptr<ModelFile> file = open();
  std::filesystem::remove(path_);
  write('b');
  EXPECT_EQ(read(*file, 5), "a");
  EXPECT_EQ(keep(*file, 5), "a");
  EXPECT_EQ(read(*open(), 5), "b");
}

TEST_F(ModelFiles, AChangeShowsEvenIfTheSizeAndTimeStayTheSame) {
  write('a');
  const auto time = std::filesystem::last_write_time(path_);
  const std::shared_ptr<ModelFile> file = open();
  std::filesystem::permissions(path_, std::filesystem::perms::owner_all);
  EXPECT_EQ(read(*file, 5), "a");
  // As `cp -p` does it, from an archive whose files all have one time.
  write('b');
  std::filesystem::last_write_time(path_, time);
  EXPECT_EQ(read(*file, 5), ModelFile::changed_error().message());
  EXPECT_EQ(read(*open(), 5), "b");
}

TEST_F(ModelFiles, AChildStartsAfreshIfItsParentWasPackingWeights) {
  write('a');
  const std::shared_ptr<ModelFile> file = open();
  const std::lock_guard lock(file->weights()->mutex());
  const pid_t child = fork();
  if (child == 0) _exit(open()->weights()->mutex().is_abandoned() ? 1 : 0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(ModelFiles, OnlyThoseWhoOpenTheSameContentsShareThem) {
  write('a');
  const std::shared_ptr<ModelFile> file = open();
  EXPECT_EQ(open(), file);
  EXPECT_EQ(ModelFile::containing(file->mapping() + kLarge - 1), file);
  EXPECT_EQ(ModelFile::containing(&file), nullptr);
  write('b');
  EXPECT_EQ(read(*open(), 0), "b");
}

TEST_F(ModelFiles, ASmallFileIsReadAtOnceHoweverSoonItChanges) {
  std::vector<std::shared_ptr<ModelFile>> files;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    write(letter, 100);
    files.push_back(open());
  }
  write('!', 0);
  for (char letter = 'a'; const std::shared_ptr<ModelFile>& file : files) {
    EXPECT_EQ(std::to_integer<char>(file->metadata().bytes()[99]), letter++);
  }
}

TEST_F(ModelFiles, AConstantKnowsItsFile) {
  write('a');
  const std::shared_ptr<ModelFile> file = open();
  const std::shared_ptr<const void> owner(file.get(), ModelFile::Owner{nullptr, file});
  EXPECT_EQ(ModelFile::of_constant({owner, file->mapping() + 9}), file.get());
  EXPECT_EQ(ModelFile::of_constant({owner, *file->keep(file->mapping(), 1)}), nullptr);
  EXPECT_EQ(ModelFile::of_constant(std::make_shared<int>()), nullptr);
}

TEST_F(ModelFiles, OnlyARegularFileWillDo) {
  EXPECT_EQ(ModelFile::open(path_.c_str()).status().message(), "No such file or directory");
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_EQ(ModelFile::open(path_.c_str()).status().message(), "it is not a regular file");
}

}  // namespace
}  // namespace linnet
