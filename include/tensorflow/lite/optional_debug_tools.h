// SPDX-License-Identifier: Apache-2.0

// Prints the main subgraph on standard output.
#ifndef TENSORFLOW_LITE_OPTIONAL_DEBUG_TOOLS_H_
#define TENSORFLOW_LITE_OPTIONAL_DEBUG_TOOLS_H_

#include <cstdio>

#include "tensorflow/lite/interpreter.h"

namespace tflite {

inline void PrintInterpreterState(const Interpreter* interpreter, int name_width = 25) {
  const auto print_list = [](const char* title, const int* values, size_t count) {
    std::printf("%s[", title);
    for (size_t i = 0; i < count; ++i) std::printf(i == 0 ? "%d" : ",%d", values[i]);
    std::printf("]");
  };
  TfLiteContext* context = TfLiteLinnetInterpreterGetContext(interpreter->handle(), 0);
  if (context == nullptr) return;
  std::printf("Interpreter has %zu tensors and %zu nodes\n", context->tensors_size,
              interpreter->nodes_size());
  print_list("Inputs: ", interpreter->inputs().data(), interpreter->inputs().size());
  print_list("\nOutputs: ", interpreter->outputs().data(), interpreter->outputs().size());
  for (size_t index = 0; index < context->tensors_size; ++index) {
    const TfLiteTensor& tensor = context->tensors[index];
    std::printf("\nTensor %3zu %-*.*s %-8s %10zu bytes", index, name_width, name_width,
                tensor.name != nullptr ? tensor.name : "", TfLiteTypeGetName(tensor.type),
                tensor.bytes);
    if (tensor.dims != nullptr) print_list(" ", tensor.dims->data, tensor.dims->size);
  }
  for (const int index : interpreter->execution_plan()) {
    const Interpreter::NodeAndRegistration& node = *interpreter->node_and_registration(index);
    const char* name = node.second.custom_name;
    std::printf("\nNode %3d %s", index,
                name != nullptr ? name : TfLiteLinnetBuiltinOperatorName(node.second.builtin_code));
    print_list(" ", node.first.inputs->data, node.first.inputs->size);
    print_list(" -> ", node.first.outputs->data, node.first.outputs->size);
  }
  std::printf("\n");
}

}  // namespace tflite

#endif  // TENSORFLOW_LITE_OPTIONAL_DEBUG_TOOLS_H_
