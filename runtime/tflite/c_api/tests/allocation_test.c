// SPDX-License-Identifier: Apache-2.0

#include <malloc.h>

#include "runtime/tflite/c_api/tests/harness.h"

// A sanitizer replaces malloc itself, so allocations are counted through its hooks.
extern int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void*,
                                                                       size_t),
                                                     void (*on_free)(const volatile void*));

static _Atomic int allocations;

#ifdef LINNET_SANITIZED
static void count(const volatile void* block, size_t size) {
  (void)block, (void)size;
  ++allocations;
}
static void ignore(const volatile void* block) { (void)block; }
__attribute__((constructor)) static void watch_allocations(void) {
  __sanitizer_install_malloc_and_free_hooks(count, ignore);
}
#else
extern void* __libc_malloc(size_t size);

void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

void* aligned_alloc(size_t alignment, size_t size) {
  ++allocations;
  return memalign(alignment, size);
}
#endif

static void a_repeated_invoke_allocates_nothing(void) {
  static const char* const kModels[] = {"sixfold", "running_sum", "nonzero",
                                        "custom",  "signatures",  "loop"};
  for (size_t i = 0; i < sizeof kModels / sizeof *kModels; ++i) {
    TfLiteInterpreterOptions* options = new_options();
    TfLiteInterpreterOptionsAddCustomOp(options, "Repeat", &kRepeat, 1, 1);
    allocations = 0;
    TfLiteInterpreter* interpreter = load(kModels[i], options);
    CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
    CHECK_OK(TfLiteInterpreterInvoke(interpreter));
    CHECK(allocations > 0);
    allocations = 0;
    for (int run = 0; run < 3; ++run) CHECK_OK(TfLiteInterpreterInvoke(interpreter));
    CHECK(allocations == 0);
    TfLiteInterpreterDelete(interpreter);
  }
}

static void a_stream_allocates_nothing_wherever_it_reads_and_writes(void) {
  TfLiteInterpreter* interpreter = load("stream", new_options());
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  allocations = 0;
  for (int run = 1; run < 100; ++run) {
    TfLiteInterpreterGetInputTensor(interpreter, 1)->data.i32[0] = run % 4;
    CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  }
  CHECK(allocations == 0);
  TfLiteInterpreterDelete(interpreter);
}

static void new_strings_in_each_run_take_no_more_memory(void) {
  TfLiteInterpreter* interpreter = load("table", new_options());
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  int32_t packed[] = {2, 16, 20, 24, 0, 0};
  for (int run = 0; run < 1000; ++run) {
    if (run == 2) allocations = 0;
    packed[4] = run;
    packed[5] = ~run;
    CHECK_OK(TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0), packed,
                                        sizeof packed));
    CHECK_OK(TfLiteInterpreterInvoke(interpreter));
  }
  CHECK(allocations == 0);
  TfLiteInterpreterDelete(interpreter);
}

const Test kAllocationTests[] = {
    TEST(new_strings_in_each_run_take_no_more_memory, kLinnetOnly),
    TEST(a_repeated_invoke_allocates_nothing, kLinnetOnly),
    TEST(a_stream_allocates_nothing_wherever_it_reads_and_writes, kLinnetOnly),
    {0},
};
