// SPDX-License-Identifier: Apache-2.0

#include "runtime/tests/guest.h"

#include <android/NeuralNetworks.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cfenv>
#include <cfloat>
#include <cstring>
#include <utility>

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/common.h"

#define LOOK_UP(library, name) reinterpret_cast<decltype(&name)>(dlsym(library, #name))
#define NNAPI(name) LOOK_UP(library_, ANeuralNetworks##name)
#define TFLITE(name) LOOK_UP(library_, TfLite##name)

namespace linnet {
namespace {

constexpr float kDiagonal[] = {1, 0, 0, FLT_MIN};
constexpr float kThree = 3;

class NnapiGuest final : public Guest {
 public:
  NnapiGuest(Api api, int rows) : Guest(api, rows), is_async_(api == Api::kNnapiAsync) {}

  bool compile() override {
    const uint32_t rows = rows_, division[] = {1, 2, 5}, dense[] = {0, 3, 4, 5};
    const float bias[] = {0, 0};
    const int32_t fuse = ANEURALNETWORKS_FUSED_NONE;
    const ANeuralNetworksOperandType scalar{.type = ANEURALNETWORKS_INT32};
    const uint32_t x = 0, weights = 3, y = 6;
    return !(NNAPI(Model_create)(&model_) || add({rows, 2}) || add({2, 2}) || add({1}) ||
             add({2, 2}) || add({2}) || NNAPI(Model_addOperand)(model_, &scalar) ||
             add({rows, 2}) || set(1, kDiagonal) || set(2, kThree) || set(4, bias) ||
             set(5, fuse) ||
             NNAPI(Model_addOperation)(model_, ANEURALNETWORKS_DIV, 3, division, 1, &weights) ||
             NNAPI(Model_addOperation)(model_, ANEURALNETWORKS_FULLY_CONNECTED, 4, dense, 1, &y) ||
             NNAPI(Model_identifyInputsAndOutputs)(model_, 1, &x, 1, &y) ||
             NNAPI(Model_finish)(model_) || NNAPI(Compilation_create)(model_, &compilation_) ||
             NNAPI(Compilation_finish)(compilation_));
  }

  void release() override {
    NNAPI(Model_free)(std::exchange(model_, nullptr));
    NNAPI(Compilation_free)(std::exchange(compilation_, nullptr));
  }

 private:
  int add(std::initializer_list<uint32_t> shape) {
    const ANeuralNetworksOperandType type{ANEURALNETWORKS_TENSOR_FLOAT32,
                                          static_cast<uint32_t>(shape.size()), shape.begin()};
    return NNAPI(Model_addOperand)(model_, &type);
  }
  template <typename T>
  int set(int operand, const T& value) {
    return NNAPI(Model_setOperandValue)(model_, operand, &value, sizeof value);
  }

  bool compute() override {
    const size_t bytes = x_.size() * sizeof(float);
    ANeuralNetworksExecution* execution = nullptr;
    ANeuralNetworksEvent* event = nullptr;
    const bool failed = NNAPI(Execution_create)(compilation_, &execution) ||
                        NNAPI(Execution_setInput)(execution, 0, nullptr, x_.data(), bytes) ||
                        NNAPI(Execution_setOutput)(execution, 0, nullptr, y_.data(), bytes) ||
                        (is_async_ ? NNAPI(Execution_startCompute)(execution, &event)
                                   : NNAPI(Execution_compute)(execution));
    NNAPI(Execution_free)(execution);  // Perhaps while it runs.
    const bool succeeded = !failed && (!is_async_ || !NNAPI(Event_wait)(event));
    NNAPI(Event_free)(event);
    return succeeded;
  }

  bool is_async_;
  ANeuralNetworksModel* model_ = nullptr;
  ANeuralNetworksCompilation* compilation_ = nullptr;
};

class TfliteGuest : public Guest {
 public:
  explicit TfliteGuest(int rows) : Guest(Api::kTflite, rows) {}

  bool compile() override {
    TfLiteModel* model = TFLITE(ModelCreateFromFile)(getenv("MODEL"));
    TfLiteInterpreterOptions* options = TFLITE(InterpreterOptionsCreate)();
    if (model != nullptr && options != nullptr && configure(options)) {
      interpreter_ = TFLITE(InterpreterCreate)(model, options);
    }
    TFLITE(InterpreterOptionsDelete)(options);
    TFLITE(ModelDelete)(model);
    const int shape[] = {rows_, 2};
    return interpreter_ != nullptr &&
           !TFLITE(InterpreterResizeInputTensor)(interpreter_, 0, shape, 2) &&
           !TFLITE(InterpreterAllocateTensors)(interpreter_);
  }

  void release() override { TFLITE(InterpreterDelete)(std::exchange(interpreter_, nullptr)); }

 protected:
  virtual bool configure(TfLiteInterpreterOptions* /*options*/) { return true; }

  bool compute() override {
    const size_t bytes = x_.size() * sizeof(float);
    TfLiteTensor* x = TFLITE(InterpreterGetInputTensor)(interpreter_, 0);
    const TfLiteTensor* y = TFLITE(InterpreterGetOutputTensor)(interpreter_, 0);
    return !(TFLITE(TensorCopyFromBuffer)(x, x_.data(), bytes) ||
             TFLITE(InterpreterInvoke)(interpreter_) ||
             TFLITE(TensorCopyToBuffer)(y, y_.data(), bytes));
  }

 private:
  TfLiteInterpreter* interpreter_ = nullptr;
};

// Our C library is the delegate's host here. If it recognised the delegate as ours it would only
// take over its options, so a wrapper delegate hides it. The wrapper also restores the program's
// floating-point mode around each call, as that is the mode in which other hosts call kernels.
class DelegateGuest final : public TfliteGuest {
 public:
  explicit DelegateGuest(int rows)
      : TfliteGuest(rows), plugin_(dlopen(path_of(Api::kDelegate), RTLD_NOW)) {
    setenv("LINNET_DEVICES", "linnet-delegate", 1);
    wrapper_.Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
      replace = std::exchange(context->ReplaceNodeSubsetsWithDelegateKernels, wrap_kernel);
      auto* ours = static_cast<TfLiteDelegate*>(self->data_);
      return in_programs_mode([&] { return ours->Prepare(context, ours); });
    };
  }
  ~DelegateGuest() override { EXPECT_EQ(dlclose(plugin_), 0); }

  void release() override {
    TfliteGuest::release();
    reinterpret_cast<void (*)(void*)>(dlsym(plugin_, "tflite_plugin_destroy_delegate"))(
        std::exchange(wrapper_.data_, nullptr));
  }

 private:
  bool configure(TfLiteInterpreterOptions* options) override {
    using Create = void* (*)(const char**, const char**, size_t, void (*)(const char*));
    const auto create = reinterpret_cast<Create>(dlsym(plugin_, "tflite_plugin_create_delegate"));
    std::fegetenv(&programs_mode);
    const char *key = "devices", *value = "linnet-cpu";
    wrapper_.data_ = create(&key, &value, 1, nullptr);
    TFLITE(InterpreterOptionsAddDelegate)(options, &wrapper_);
    return wrapper_.data_ != nullptr;
  }

  bool compute() override {
    std::fegetenv(&programs_mode);
    return TfliteGuest::compute();
  }

  template <typename Call>
  static TfLiteStatus in_programs_mode(const Call& call) {
    std::fenv_t inner;
    std::fegetenv(&inner);
    std::fesetenv(&programs_mode);
    const TfLiteStatus status = call();
    std::fesetenv(&inner);
    return status;
  }

  template <auto kFunction>
  static TfLiteStatus call_kernel(TfLiteContext* context, TfLiteNode* node) {
    return in_programs_mode([&] { return (kernel.*kFunction)(context, node); });
  }

  static TfLiteStatus wrap_kernel(TfLiteContext* context, TfLiteRegistration registration,
                                  const TfLiteIntArray* nodes, TfLiteDelegate* delegate) {
    kernel = registration;
    registration.prepare = call_kernel<&TfLiteRegistration::prepare>;
    registration.invoke = call_kernel<&TfLiteRegistration::invoke>;
    return replace(context, registration, nodes, delegate);
  }

  static inline std::fenv_t programs_mode;
  static inline TfLiteRegistration kernel;
  static inline decltype(&wrap_kernel) replace;
  void* plugin_;
  TfLiteDelegate wrapper_{.flags = kTfLiteDelegateFlagsAllowDynamicTensors};
};

}  // namespace

std::unique_ptr<Guest> Guest::load(Api api, int rows) {
  if (api == Api::kTflite) return std::make_unique<TfliteGuest>(rows);
  if (api == Api::kDelegate) return std::make_unique<DelegateGuest>(rows);
  return std::make_unique<NnapiGuest>(api, rows);
}

const char* Guest::path_of(Api api) {
  return getenv(api == Api::kTflite ? "TFLITE" : api == Api::kDelegate ? "DELEGATE" : "NNAPI");
}

Guest::Guest(Api api, int rows)
    : library_(dlopen(path_of(api), RTLD_NOW)), rows_(rows), y_(2 * rows) {
  EXPECT_NE(library_, nullptr) << dlerror();
  for (int row = 0; row < rows; ++row) {
    for (const float diagonal : {kDiagonal[0], kDiagonal[3]}) {
      x_.push_back(static_cast<float>(row % 1000 + 1));
      expected_.push_back(x_.back() * (diagonal / kThree));
    }
  }
}

Guest::~Guest() { EXPECT_EQ(dlclose(library_), 0); }

bool Guest::run() {
  const size_t bytes = y_.size() * sizeof(float);
  std::memset(y_.data(), 0, bytes);
  if (!compute()) return false;
  EXPECT_EQ(std::memcmp(y_.data(), expected_.data(), bytes), 0);
  return true;
}

bool Guest::compile_run_and_release() {
  const bool succeeded = compile() && run();
  release();
  return succeeded;
}

}  // namespace linnet
