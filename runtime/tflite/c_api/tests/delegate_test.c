// SPDX-License-Identifier: Apache-2.0

// Requests for XNNPACK and NNAPI, and Linnet's own delegate. When this program runs on Google's
// library, a real TFLite host drives that delegate.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/tflite/c_api/tests/harness.h"
#include "tensorflow/lite/delegates/external/external_delegate.h"
#include "tensorflow/lite/delegates/nnapi/nnapi_delegate_c_api.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

static void check_sixfold(TfLiteInterpreter* interpreter) {
  CHECK(interpreter != NULL);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(1, 2, 3, 4), FLOATS(6, 12, 18, 24)));
  TfLiteInterpreterDelete(interpreter);
}

static void honours_a_request_for_xnnpack(void) {
  TfLiteXNNPackDelegateOptions request = TfLiteXNNPackDelegateOptionsDefault();
  request.num_threads = 2;
  TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate(&request);
  CHECK(delegate != NULL);
  check_sixfold(load("sixfold", options_with_delegate(delegate)));
  TfLiteXNNPackDelegateDelete(delegate);
}

_Static_assert(sizeof(TfLiteXNNPackDelegateOptions) >= 64, "LiteRT 2.4 writes 64 bytes");

#ifdef __x86_64__
// On x86-64 a returned struct's address is a hidden first argument, so the test can supply it.
static void writes_24_bytes_of_xnnpack_options(void) {
  void (*write_defaults)(void*);
  *(void**)&write_defaults = dlsym(RTLD_DEFAULT, "TfLiteXNNPackDelegateOptionsDefault");
  _Alignas(8) char room[sizeof(TfLiteXNNPackDelegateOptions)];
  memset(room, 1, sizeof room);
  write_defaults(room);
  for (size_t i = 0; i < sizeof room; ++i) CHECK(room[i] == (i >= 24));
}
#endif

static void honours_a_request_for_nnapi(void) {
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsSetUseNNAPI(options, true);
  check_sixfold(load("sixfold", options));
}

static void has_googles_nnapi_options(void) {
  const TfLiteNnapiDelegateOptions options = TfLiteNnapiDelegateOptionsDefault();
  CHECK(options.execution_preference == -1 && options.accelerator_name == NULL);
  CHECK(options.cache_dir == NULL && options.disallow_nnapi_cpu && !options.allow_fp16);
  CHECK(options.max_number_delegated_partitions == 3 && !options.nnapi_support_library_handle);
}

static void honours_a_request_for_an_nnapi_device(void) {
  TfLiteNnapiDelegateOptions request = TfLiteNnapiDelegateOptionsDefault();
  request.accelerator_name = "linnet-gpu";
  CHECK(TfLiteNnapiDelegateCreate(&request) == NULL);
  request.accelerator_name = "nnapi-reference";
  TfLiteDelegate* delegate = TfLiteNnapiDelegateCreate(&request);
  CHECK(delegate != NULL);
  check_sixfold(load("sixfold", options_with_delegate(delegate)));
  TfLiteNnapiDelegateDelete(delegate);
  CHECK(error_count == 0);
}

// Linnet's delegate, with its report going to a file.
typedef struct {
  char report[32];
  TfLiteDelegate* delegate;
} Plugin;

static void* plugin_function(const char* name) {
  return dlsym(dlopen(delegate_path, RTLD_NOW), name);
}

static void record_plugin_error(const char* message) {
  ++error_count;
  snprintf(last_error, sizeof last_error, "%s", message);
}

static Plugin create_plugin(const char* key, const char* value) {
  Plugin plugin = {.report = "/tmp/linnet-report-XXXXXX"};
  close(mkstemp(plugin.report));
  TfLiteDelegate* (*create)(const char**, const char**, size_t, void (*)(const char*));
  *(void**)&create = plugin_function("tflite_plugin_create_delegate");
  plugin.delegate = create((const char*[]){"report", key}, (const char*[]){plugin.report, value}, 2,
                           record_plugin_error);
  return plugin;
}

// Returns the report, which is valid until the next call.
static const char* destroy_plugin(const Plugin* plugin) {
  void (*destroy)(TfLiteDelegate*);
  *(void**)&destroy = plugin_function("tflite_plugin_destroy_delegate");
  destroy(plugin->delegate);
  static char text[4096];
  FILE* file = fopen(plugin->report, "r");
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  unlink(plugin->report);
  return text;
}

static void our_delegate_follows_its_options_and_resized_inputs(void) {
  const Plugin plugin = create_plugin("devices", "nnapi-reference");
  TfLiteInterpreter* interpreter = load("sixfold", options_with_delegate(plugin.delegate));
  CHECK(interpreter != NULL && resize(interpreter, INTS(3)));
  CHECK(has_shape(TfLiteInterpreterGetOutputTensor(interpreter, 0), INTS(3)));
  CHECK(maps(interpreter, FLOATS(1, 2, 3), FLOATS(6, 12, 18)));
  CHECK(resize(interpreter, INTS(2, 2)));
  check_sixfold(interpreter);
  const char* report = destroy_plugin(&plugin);
  CHECK(strstr(report, "nnapi-reference") != NULL && strstr(report, "linnet-cpu") == NULL);
}

static void our_delegate_leaves_unknown_operators_to_the_host(void) {
  const Plugin plugin = create_plugin("threads", "2");
  TfLiteInterpreterOptions* options = options_with_delegate(plugin.delegate);
  TfLiteInterpreterOptionsAddCustomOp(options, "Repeat", &kRepeat, 1, 1);
  TfLiteInterpreter* interpreter = load("custom", options);
  CHECK(interpreter != NULL && resize(interpreter, INTS(2)));
  CHECK(maps(interpreter, FLOATS(1, 2), FLOATS(4, 8, 4, 8, 4, 8)));
  CHECK(resize(interpreter, INTS(1)) && maps(interpreter, FLOATS(3), FLOATS(12, 12, 12)));
  TfLiteInterpreterDelete(interpreter);
  CHECK(strstr(destroy_plugin(&plugin), "partitions") != NULL);
}

static void our_delegate_sizes_outputs_by_their_data(void) {
  const Plugin plugin = create_plugin("devices", "linnet-cpu,nnapi-reference");
  TfLiteInterpreter* interpreter = load("nonzero", options_with_delegate(plugin.delegate));
  CHECK(interpreter != NULL && resize(interpreter, INTS(3)));
  TfLiteTensor* mask = TfLiteInterpreterGetInputTensor(interpreter, 0);
  CHECK_OK(TfLiteTensorCopyFromBuffer(mask, ARRAY(bool, 0, 1, 0)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), FLOATS(2)));
  CHECK_OK(TfLiteTensorCopyFromBuffer(mask, ARRAY(bool, 1, 1, 1)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), FLOATS(0, 2, 4)));
  TfLiteInterpreterDelete(interpreter);
  CHECK(strstr(destroy_plugin(&plugin), "partitions") != NULL);
}

static void our_delegate_keeps_state_where_the_host_resets_it(void) {
  const Plugin plugin = create_plugin("devices", "linnet-cpu,nnapi-reference");
  TfLiteInterpreter* interpreter = load("running_sum", options_with_delegate(plugin.delegate));
  CHECK(interpreter != NULL && resize(interpreter, INTS(1, 1)));
  CHECK(maps(interpreter, FLOATS(2), FLOATS(2)) && maps(interpreter, FLOATS(3), FLOATS(5)));
  CHECK_OK(TfLiteInterpreterResetVariableTensors(interpreter));
  CHECK(maps(interpreter, FLOATS(4), FLOATS(4)));
  TfLiteInterpreterDelete(interpreter);
  CHECK(strstr(destroy_plugin(&plugin), "partitions") != NULL);
}

static void our_delegate_keeps_variables_across_resizes(void) {
  const Plugin plugin = create_plugin("threads", "1");
  TfLiteInterpreter* interpreter = load("counter", options_with_delegate(plugin.delegate));
  CHECK(interpreter != NULL && resize(interpreter, INTS(1)));
  CHECK(maps(interpreter, FLOATS(10), FLOATS(12)) && maps(interpreter, FLOATS(10), FLOATS(13)));
  CHECK(resize(interpreter, INTS(2)) && maps(interpreter, FLOATS(10, 20), FLOATS(14, 24)));
  TfLiteInterpreterDelete(interpreter);
  CHECK(strstr(destroy_plugin(&plugin), "[0,1,2,3,4,5]") != NULL);
}

// On other hosts the delegate hides the pointer of an empty output until its next call. Here that
// would leak the block, once the output is given other memory.
static void our_delegate_leaks_no_empty_output_on_linnet(void) {
  const Plugin plugin = create_plugin("devices", "linnet-cpu,nnapi-reference");
  // Without the mark in its flags the library hosts the delegate, as it does for LINNET_DELEGATE.
  TfLiteDelegate unmarked = *plugin.delegate;
  unmarked.flags = kTfLiteDelegateFlagsAllowDynamicTensors;
  TfLiteInterpreter* interpreter = load("nonzero", options_with_delegate(&unmarked));
  CHECK(interpreter != NULL && resize(interpreter, INTS(3)));
  TfLiteTensor* mask = TfLiteInterpreterGetInputTensor(interpreter, 0);
  CHECK_OK(TfLiteTensorCopyFromBuffer(mask, ARRAY(bool, 0, 0, 0)));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  const bool is_empty_with_memory = output->bytes == 0 && output->data.data != NULL;

  _Alignas(64) float memory[3];
  const TfLiteCustomAllocation allocation = {memory, sizeof memory};
  CHECK_OK(TfLiteInterpreterSetCustomAllocationForTensor(
      interpreter, TfLiteInterpreterGetOutputTensorIndex(interpreter, 0), &allocation, 0));
  TfLiteInterpreterDelete(interpreter);
  CHECK(strstr(destroy_plugin(&plugin), "partitions") != NULL);
  // Checked last, so that a failure shows the delegate's leak alone.
  CHECK(is_empty_with_memory);
}

static void our_delegate_refuses_a_mistyped_option(void) {
  static const char* const kMistakes[][3] = {{"treads", "2", "treads"},
                                             {"threads", "many", "many"},
                                             {"devices", "linnet-gpu", "linnet-gpu"}};
  for (int i = 0; i < 3; ++i) {
    const Plugin plugin = create_plugin(kMistakes[i][0], kMistakes[i][1]);
    destroy_plugin(&plugin);
    CHECK(plugin.delegate == NULL && error_count == i + 1 && strstr(last_error, kMistakes[i][2]));
  }
}

static void loads_an_external_delegate(void) {
  TfLiteExternalDelegateOptions options = TfLiteExternalDelegateOptionsDefault(delegate_path);
  CHECK_OK(TfLiteExternalDelegateOptionsInsert(&options, "threads", "1"));
  TfLiteDelegate* delegate = TfLiteExternalDelegateCreate(&options);
  CHECK(delegate != NULL);
  check_sixfold(load("sixfold", options_with_delegate(delegate)));
  TfLiteExternalDelegateDelete(delegate);

  CHECK_OK(options.insert(&options, "threads", "many"));
  CHECK(TfLiteExternalDelegateCreate(&options) == NULL);
  while (options.count < kExternalDelegateMaxOptions) CHECK_OK(options.insert(&options, "a", "b"));
  CHECK(options.insert(&options, "a", "b") == kTfLiteError);
  options = TfLiteExternalDelegateOptionsDefault("libmissing_delegate.so");
  CHECK(TfLiteExternalDelegateCreate(&options) == NULL);
  options = TfLiteExternalDelegateOptionsDefault("libm.so.6");
  CHECK(TfLiteExternalDelegateCreate(&options) == NULL);
}

const Test kDelegateTests[] = {
#ifdef __x86_64__
    TEST(writes_24_bytes_of_xnnpack_options, kLinnetOnly),
#endif
    TEST(honours_a_request_for_xnnpack, kRecentLibraries),  // 2.9 returns the options in registers.
    TEST(honours_a_request_for_nnapi, kEveryLibrary),
    TEST(our_delegate_follows_its_options_and_resized_inputs, kEveryLibrary),
    TEST(our_delegate_leaves_unknown_operators_to_the_host, kEveryLibrary),
    TEST(our_delegate_sizes_outputs_by_their_data, kEveryLibrary),
    TEST(our_delegate_keeps_state_where_the_host_resets_it, kEveryLibrary),
    TEST(our_delegate_keeps_variables_across_resizes, kEveryLibrary),
    TEST(our_delegate_refuses_a_mistyped_option, kEveryLibrary),
    TEST(our_delegate_leaks_no_empty_output_on_linnet, kLinnetOnly),
    TEST(loads_an_external_delegate, kLinnetOnly),
    TEST(has_googles_nnapi_options, kRecentLibraries),
    TEST(honours_a_request_for_an_nnapi_device, kLinnetOnly),
    {0},
};
