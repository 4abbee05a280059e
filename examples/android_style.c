// SPDX-License-Identifier: Apache-2.0

/*
 * Turns a picture grey, in the habits of an Android app: weights from an asset, the picture in a
 * hardware buffer, the result in shared memory, and messages in the log.
 *
 *     cc android_style.c $(pkg-config --cflags --libs neuralnetworks) && ./a.out assets
 */
#include <android/asset_manager.h>
#include <android/log.h>
#include <android/sharedmem.h>
#include <string.h>
#include <sys/mman.h>

#include "check.h"

enum { WIDTH = 5, HEIGHT = 2, PIXELS = WIDTH * HEIGHT };
enum { PICTURE, REALS, WEIGHTS, BIAS, ACTIVATION, GREY, OPERAND_COUNT };

static bool read_weights(AAssetManager* assets, float weights[3]) {
  AAsset* asset = AAssetManager_open(assets, "weights.txt", AASSET_MODE_STREAMING);
  if (asset == NULL) return false;
  char text[100] = {0};
  AAsset_read(asset, text, sizeof text - 1);
  AAsset_close(asset);
  char* rest = text;
  for (int i = 0; i < 3; ++i) weights[i] = strtof(rest, &rest);
  return true;
}

static ANeuralNetworksModel* build_model(const float weights[3]) {
  static const float bias = 0;
  static const int32_t activation = ANEURALNETWORKS_FUSED_NONE;
  const ANeuralNetworksOperandType types[OPERAND_COUNT] = {
      [PICTURE] = {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, 2, (const uint32_t[]){PIXELS, 3}, 1, 0},
      [REALS] = {ANEURALNETWORKS_TENSOR_FLOAT32, 2, (const uint32_t[]){PIXELS, 3}, 0, 0},
      [WEIGHTS] = {ANEURALNETWORKS_TENSOR_FLOAT32, 2, (const uint32_t[]){1, 3}, 0, 0},
      [BIAS] = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, (const uint32_t[]){1}, 0, 0},
      [ACTIVATION] = {.type = ANEURALNETWORKS_INT32},
      [GREY] = {ANEURALNETWORKS_TENSOR_FLOAT32, 2, (const uint32_t[]){PIXELS, 1}, 0, 0},
  };
  const uint32_t layer[] = {REALS, WEIGHTS, BIAS, ACTIVATION}, picture = PICTURE, grey = GREY;

  ANeuralNetworksModel* model;
  check(ANeuralNetworksModel_create(&model));
  for (int i = 0; i < OPERAND_COUNT; ++i) check(ANeuralNetworksModel_addOperand(model, &types[i]));
  check(ANeuralNetworksModel_setOperandValue(model, WEIGHTS, weights, 3 * sizeof(float)));
  check(ANeuralNetworksModel_setOperandValue(model, BIAS, &bias, sizeof bias));
  check(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &activation, sizeof activation));
  check(
      ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_DEQUANTIZE, 1, &picture, 1, layer));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_FULLY_CONNECTED, 4, layer, 1,
                                          &grey));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, &picture, 1, &grey));
  check(ANeuralNetworksModel_finish(model));
  return model;
}

/* Every pixel is (200, 100, 40). Rows are further apart than the picture is wide. */
static ANeuralNetworksMemory* take_picture(void) {
  AHardwareBuffer_Desc description = {
      WIDTH, HEIGHT, 1, AHARDWAREBUFFER_FORMAT_R8G8B8_UNORM, AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN,
      0,     0,      0};
  AHardwareBuffer* buffer;
  void* pixels;
  check(AHardwareBuffer_allocate(&description, &buffer));
  AHardwareBuffer_describe(buffer, &description);
  check(AHardwareBuffer_lock(buffer, AHARDWAREBUFFER_USAGE_CPU_WRITE_OFTEN, -1, NULL, &pixels));
  for (size_t y = 0; y < HEIGHT; ++y) {
    for (size_t x = 0; x < WIDTH; ++x) {
      memcpy((uint8_t*)pixels + 3 * (y * description.stride + x), (uint8_t[]){200, 100, 40}, 3);
    }
  }
  check(AHardwareBuffer_unlock(buffer, NULL));
  ANeuralNetworksMemory* memory;
  check(ANeuralNetworksMemory_createFromAHardwareBuffer(buffer, &memory));
  AHardwareBuffer_release(buffer);
  return memory;
}

int main(int argc, char** argv) {
  /* The one line that differs: an app calls AAssetManager_fromJava. */
  AAssetManager* assets = AAssetManager_fromFolder(argc > 1 ? argv[1] : "assets");
  float weights[3];
  const bool has_weights = read_weights(assets, weights);
  AAssetManager_free(assets);
  if (!has_weights) {
    __android_log_write(ANDROID_LOG_ERROR, "grey", "there is no weights.txt among the assets");
    return EXIT_FAILURE;
  }
  ANeuralNetworksModel* model = build_model(weights);
  ANeuralNetworksCompilation* compilation;
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));

  const size_t size = PIXELS * sizeof(float);
  const int fd = ASharedMemory_create("grey", size);
  ANeuralNetworksMemory *input = take_picture(), *output;
  check(ANeuralNetworksMemory_createFromFd(size, PROT_READ | PROT_WRITE, fd, 0, &output));
  ANeuralNetworksExecution* execution;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setInputFromMemory(execution, 0, NULL, input, 0, 0));
  check(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, NULL, output, 0, size));
  check(ANeuralNetworksExecution_compute(execution));

  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksMemory_free(input);
  ANeuralNetworksMemory_free(output);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);

  const float* grey = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
  __android_log_print(ANDROID_LOG_INFO, "grey", "the last pixel is %g", grey[PIXELS - 1]);
  return grey[PIXELS - 1] == 110 ? EXIT_SUCCESS : EXIT_FAILURE; /* 200/4 + 100/2 + 40/4 */
}
