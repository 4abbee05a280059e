// SPDX-License-Identifier: Apache-2.0

// One small model behind each of the three libraries, so that each fault-injection test is written
// once.
#pragma once

#include <memory>
#include <vector>

namespace linnet {

enum class Api { kNnapi, kNnapiAsync, kTflite, kDelegate };

// The model multiplies rows of two floats by the matrix diag(1, FLT_MIN) / 3. Compiling folds that
// quotient and packs it. Each result is rounded twice, and every other one comes from a denormal.
//
// Making a guest loads its library, and destroying it unloads it. In between it allocates nothing
// itself and does no arithmetic. Methods return false when the library returns an error.
class Guest {
 public:
  static std::unique_ptr<Guest> load(Api api, int rows);
  // From the environment, where Meson puts it.
  static const char* path_of(Api api);

  virtual ~Guest();
  virtual bool compile() = 0;
  // A success with any wrong bit fails the test.
  bool run();
  // Frees whatever `compile` has made.
  virtual void release() = 0;

  bool compile_run_and_release();

 protected:
  Guest(Api api, int rows);
  virtual bool compute() = 0;

  void* const library_;
  const int rows_;
  std::vector<float> x_;
  std::vector<float> y_;

 private:
  std::vector<float> expected_;
};

}  // namespace linnet
