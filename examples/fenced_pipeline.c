// SPDX-License-Identifier: Apache-2.0

/*
 * Queues two executions before their input exists. The first waits for a producer's fence, the
 * second for the first, and the tensor between them stays in device memory.
 *
 *     cc fenced_pipeline.c $(pkg-config --cflags --libs neuralnetworks)
 */
#define _GNU_SOURCE
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

/* A frame as a camera would share it, followed by room for the result. */
struct Shared {
  float frame[4];
  float result[4];
};

/* Compiles y = x * x. */
static ANeuralNetworksCompilation* compile_square(void) {
  enum { X, Y, ACTIVATION };
  const uint32_t length = 4, x = X, y = Y, factors[] = {X, X, ACTIVATION};
  const ANeuralNetworksOperandType vector = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, &length, 0, 0};
  const ANeuralNetworksOperandType scalar = {.type = ANEURALNETWORKS_INT32};
  const int32_t none = ANEURALNETWORKS_FUSED_NONE;

  ANeuralNetworksModel* model;
  check(ANeuralNetworksModel_create(&model));
  check(ANeuralNetworksModel_addOperand(model, &vector));
  check(ANeuralNetworksModel_addOperand(model, &vector));
  check(ANeuralNetworksModel_addOperand(model, &scalar));
  check(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &none, sizeof none));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_MUL, 3, factors, 1, &y));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, &x, 1, &y));
  check(ANeuralNetworksModel_finish(model));

  ANeuralNetworksCompilation* square;
  check(ANeuralNetworksCompilation_create(model, &square));
  ANeuralNetworksModel_free(model);
  check(ANeuralNetworksCompilation_finish(square));
  return square;
}

/* Allocates a memory that one execution can write and another read. */
static ANeuralNetworksMemory* allocate_between(const ANeuralNetworksCompilation* compilation) {
  ANeuralNetworksMemoryDesc* desc;
  ANeuralNetworksMemory* memory;
  check(ANeuralNetworksMemoryDesc_create(&desc));
  check(ANeuralNetworksMemoryDesc_addOutputRole(desc, compilation, 0, 1.0f));
  check(ANeuralNetworksMemoryDesc_addInputRole(desc, compilation, 0, 1.0f));
  check(ANeuralNetworksMemoryDesc_finish(desc));
  check(ANeuralNetworksMemory_createFromDesc(desc, &memory));
  ANeuralNetworksMemoryDesc_free(desc);
  return memory;
}

static ANeuralNetworksEvent* start_after(ANeuralNetworksExecution* execution,
                                         const ANeuralNetworksEvent* dependency) {
  ANeuralNetworksEvent* done;
  check(ANeuralNetworksExecution_startComputeWithDependencies(execution, &dependency, 1, 0, &done));
  return done;
}

int main(void) {
  const int protect = PROT_READ | PROT_WRITE;
  const int fd = memfd_create("frame", MFD_CLOEXEC), producer_fence = eventfd(0, EFD_CLOEXEC);
  if (fd < 0 || producer_fence < 0 || ftruncate(fd, sizeof(struct Shared)) != 0)
    return EXIT_FAILURE;
  struct Shared* shared = mmap(NULL, sizeof *shared, protect, MAP_SHARED, fd, 0);
  if (shared == MAP_FAILED) return EXIT_FAILURE;

  ANeuralNetworksCompilation* square = compile_square();
  ANeuralNetworksMemory *ends, *between = allocate_between(square);
  check(ANeuralNetworksMemory_createFromFd(sizeof *shared, protect, fd, 0, &ends));

  ANeuralNetworksExecution *first, *second;
  check(ANeuralNetworksExecution_create(square, &first));
  check(ANeuralNetworksExecution_setInputFromMemory(first, 0, NULL, ends, 0, sizeof shared->frame));
  check(ANeuralNetworksExecution_setOutputFromMemory(first, 0, NULL, between, 0, 0));
  check(ANeuralNetworksExecution_create(square, &second));
  check(ANeuralNetworksExecution_setInputFromMemory(second, 0, NULL, between, 0, 0));
  check(ANeuralNetworksExecution_setOutputFromMemory(
      second, 0, NULL, ends, offsetof(struct Shared, result), sizeof shared->result));

  ANeuralNetworksEvent* frame_ready;
  check(ANeuralNetworksEvent_createFromSyncFenceFd(producer_fence, &frame_ready));
  ANeuralNetworksEvent* first_done = start_after(first, frame_ready);
  ANeuralNetworksEvent* second_done = start_after(second, first_done);

  /* The producer writes the frame and signals. On a board this would be a driver's sync_file. */
  *shared = (struct Shared){.frame = {1, 2, 3, 4}};
  if (eventfd_write(producer_fence, 1) != 0) return EXIT_FAILURE;

  /* The consumer could be an event loop or another process: it needs only a descriptor. */
  struct pollfd done = {.events = POLLIN};
  check(ANeuralNetworksEvent_getSyncFenceFd(second_done, &done.fd));
  if (poll(&done, 1, -1) != 1) return EXIT_FAILURE;
  check(ANeuralNetworksEvent_wait(second_done));

  ANeuralNetworksEvent_free(second_done);
  ANeuralNetworksEvent_free(first_done);
  ANeuralNetworksEvent_free(frame_ready);
  ANeuralNetworksExecution_free(second);
  ANeuralNetworksExecution_free(first);
  ANeuralNetworksMemory_free(between);
  ANeuralNetworksMemory_free(ends);
  ANeuralNetworksCompilation_free(square);

  const float* y = shared->result;
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  return y[0] == 1 && y[1] == 16 && y[2] == 81 && y[3] == 256 ? EXIT_SUCCESS : EXIT_FAILURE;
}
