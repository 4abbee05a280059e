// SPDX-License-Identifier: Apache-2.0

/* Measures what the runtime adds to an execution, on a model that is one ADD of four floats. */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "examples/check.h"

enum { BATCHES = 500, CALLS = 200, ADDS_PER_CALL = 256 };

static const float a[4] = {1, 2, 3, 4}, b[4] = {10, 20, 30, 40};
static float sum[4];
static ANeuralNetworksCompilation* compilation;
static ANeuralNetworksExecution* reusable;
static ANeuralNetworksBurst* burst;

static ANeuralNetworksModel* build_model(void) {
  const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 1,
                                             (const uint32_t[]){4}, 0, 0};
  const ANeuralNetworksOperandType scalar = {.type = ANEURALNETWORKS_INT32};
  const uint32_t operands[] = {0, 1, 2}, output = 3;
  const int32_t activation = ANEURALNETWORKS_FUSED_NONE;
  ANeuralNetworksModel* model;
  check(ANeuralNetworksModel_create(&model));
  for (int i = 0; i < 4; ++i) {
    check(ANeuralNetworksModel_addOperand(model, i == 2 ? &scalar : &tensor));
  }
  check(ANeuralNetworksModel_setOperandValue(model, 2, &activation, sizeof activation));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, operands, 1, &output));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 2, operands, 1, &output));
  check(ANeuralNetworksModel_finish(model));
  return model;
}

static ANeuralNetworksExecution* bound_execution(void) {
  ANeuralNetworksExecution* execution;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setInput(execution, 0, NULL, a, sizeof a));
  check(ANeuralNetworksExecution_setInput(execution, 1, NULL, b, sizeof b));
  check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, sum, sizeof sum));
  return execution;
}

static void reuse(void) { check(ANeuralNetworksExecution_compute(reusable)); }

static void reuse_on_burst(void) { check(ANeuralNetworksExecution_burstCompute(reusable, burst)); }

static void start_and_wait(void) {
  ANeuralNetworksEvent* event;
  check(ANeuralNetworksExecution_startCompute(reusable, &event));
  check(ANeuralNetworksEvent_wait(event));
  ANeuralNetworksEvent_free(event);
}

static void use_once(void) {
  ANeuralNetworksExecution* execution = bound_execution();
  check(ANeuralNetworksExecution_compute(execution));
  ANeuralNetworksExecution_free(execution);
}

/* Measures the clock rate, since virtual machines hide the cycle counters. Each addition depends
 * on the previous one, so it takes one cycle. */
static void add_in_a_chain(void) {
  static uint64_t carried; /* Keeps the processor from overlapping one call with the next. */
  uint64_t total = carried, step = 1;
  __asm__ volatile("" : "+r"(step));
#pragma GCC unroll 256
  for (int i = 0; i < ADDS_PER_CALL; ++i) {
    total += step;
    __asm__ volatile("" : "+r"(total));
  }
  carried = total;
}

static double now_in_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e9 * (double)time.tv_sec + (double)time.tv_nsec;
}

/* The best batch is one that nothing interrupted. */
static double ns_per_call(void (*call)(void)) {
  double best = INFINITY;
  for (int batch = 0; batch < BATCHES; ++batch) {
    const double start = now_in_ns();
    for (int i = 0; i < CALLS; ++i) call();
    const double each = (now_in_ns() - start) / CALLS;
    if (each < best) best = each;
  }
  return best;
}

static void report(const char* name, void (*call)(void), double gigahertz) {
  sum[3] = 0;
  const double ns = ns_per_call(call);
  if (sum[3] != 44) {
    fprintf(stderr, "%s: the sum is wrong\n", name);
    exit(EXIT_FAILURE);
  }
  printf("%-32s %7.1f ns %6.0f cycles\n", name, ns, ns * gigahertz);
}

int main(void) {
  ANeuralNetworksModel* model = build_model();
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));
  check(ANeuralNetworksBurst_create(compilation, &burst));
  reusable = bound_execution();
  check(ANeuralNetworksExecution_setReusable(reusable, true));

  const double gigahertz = ADDS_PER_CALL / ns_per_call(add_in_a_chain);
  printf("The core runs at %.2f GHz.\n", gigahertz);
  report("A reused execution", reuse, gigahertz);
  report("A reused execution, on a burst", reuse_on_burst, gigahertz);
  report("A reused execution, asynchronous", start_and_wait, gigahertz);
  report("A new execution each time", use_once, gigahertz);

  ANeuralNetworksExecution_free(reusable);
  ANeuralNetworksBurst_free(burst);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);
  return EXIT_SUCCESS;
}
