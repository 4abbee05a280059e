// SPDX-License-Identifier: Apache-2.0

/*
 * Builds one fully connected layer, compiles it, and runs it once.
 *
 *     cc dense_layer.c $(pkg-config --cflags --libs neuralnetworks)
 */
#include <stdio.h>

#include "check.h"

enum { INPUT, WEIGHTS, BIAS, ACTIVATION, OUTPUT, OPERAND_COUNT };

static ANeuralNetworksModel* build_model(void) {
  static const float weights[2][3] = {{1, 0, -1}, {0.5f, 0.5f, 0.5f}};
  static const float bias[2] = {1, 1};
  static const int32_t activation = ANEURALNETWORKS_FUSED_RELU;
  const ANeuralNetworksOperandType types[OPERAND_COUNT] = {
      [INPUT] = {ANEURALNETWORKS_TENSOR_FLOAT32, 2, (const uint32_t[]){1, 3}, 0, 0},
      [WEIGHTS] = {ANEURALNETWORKS_TENSOR_FLOAT32, 2, (const uint32_t[]){2, 3}, 0, 0},
      [BIAS] = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, (const uint32_t[]){2}, 0, 0},
      [ACTIVATION] = {.type = ANEURALNETWORKS_INT32},
      [OUTPUT] = {ANEURALNETWORKS_TENSOR_FLOAT32, 2, (const uint32_t[]){1, 2}, 0, 0},
  };
  const uint32_t operands[] = {INPUT, WEIGHTS, BIAS, ACTIVATION}, input = INPUT, output = OUTPUT;

  ANeuralNetworksModel* model;
  check(ANeuralNetworksModel_create(&model));
  for (int i = 0; i < OPERAND_COUNT; ++i) check(ANeuralNetworksModel_addOperand(model, &types[i]));
  check(ANeuralNetworksModel_setOperandValue(model, WEIGHTS, weights, sizeof weights));
  check(ANeuralNetworksModel_setOperandValue(model, BIAS, bias, sizeof bias));
  check(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &activation, sizeof activation));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_FULLY_CONNECTED, 4, operands, 1,
                                          &output));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, &input, 1, &output));
  check(ANeuralNetworksModel_finish(model));
  return model;
}

int main(void) {
  ANeuralNetworksModel* model = build_model();
  ANeuralNetworksCompilation* compilation;
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));

  const float input[3] = {1, 2, 3};
  float output[2];
  ANeuralNetworksExecution* execution;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setInput(execution, 0, NULL, input, sizeof input));
  check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, output, sizeof output));
  check(ANeuralNetworksExecution_compute(execution));

  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);

  printf("%g %g\n", output[0], output[1]); /* relu(1 - 3 + 1) and relu(0.5 + 1 + 1.5 + 1) */
  return output[0] == 0 && output[1] == 4 ? EXIT_SUCCESS : EXIT_FAILURE;
}
