// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/c_api/tests/harness.h"
#include "tensorflow/lite/c/c_api_opaque.h"

// Gives one string, of its input's first letters.
static TfLiteStatus initials(TfLiteContext* context, TfLiteNode* node) {
  const TfLiteOpaqueTensor* input = (TfLiteOpaqueTensor*)&context->tensors[node->inputs->data[0]];
  char letters[16];
  int count = 0;
  for (int i = 0; i < TfLiteOpaqueTensorGetStringCount(input); ++i) {
    const char* word = NULL;
    int length = 0;
    TF_LITE_ENSURE_OK(context, TfLiteOpaqueTensorGetString(input, i, &word, &length));
    if (length > 0) letters[count++] = word[0];
  }
  return TfLiteOpaqueTensorWriteString(
      (TfLiteOpaqueTensor*)&context->tensors[node->outputs->data[0]], letters, count);
}

static bool gives(TfLiteInterpreter* interpreter, const char* expected) {
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  const char* text = NULL;
  int length = 0;
  return TfLiteInterpreterInvoke(interpreter) == kTfLiteOk && has_shape(output, INTS(1, 1)) &&
         TfLiteOpaqueTensorGetString((const TfLiteOpaqueTensor*)output, 0, &text, &length) ==
             kTfLiteOk &&
         (size_t)length == strlen(expected) && memcmp(text, expected, length) == 0;
}

static void passes_strings_through_a_custom_operator(void) {
  static const TfLiteRegistration kInitials = {.invoke = initials};
  TfLiteInterpreterOptions* options = new_options();
  TfLiteInterpreterOptionsAddCustomOp(options, "Initials", &kInitials, 1, 1);
  TfLiteInterpreter* interpreter = load("words", options);
  CHECK_OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(gives(interpreter, ""));

  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const struct {
    int32_t count, offsets[3];
    char text[8];
  } packed = {2, {16, 20, 23}, "wrentit"};
  CHECK_OK(TfLiteTensorRealloc(23, input));
  CHECK_OK(TfLiteTensorCopyFromBuffer(input, &packed, 23));
  CHECK(gives(interpreter, "wtwt"));

  const char* const words[] = {"owl", "", "kite"};
  const int lengths[] = {3, 0, 4};
  CHECK(resize(interpreter, INTS(3)));
  CHECK_OK(TfLiteOpaqueTensorWriteStrings((TfLiteOpaqueTensor*)input, words, 3, lengths));
  CHECK(gives(interpreter, "okok"));
  CHECK_OK(TfLiteOpaqueTensorWriteStrings((TfLiteOpaqueTensor*)input, words, 2, lengths));
  CHECK(gives(interpreter, "oo"));
  CHECK(resize(interpreter, INTS(3)));
  CHECK_OK(TfLiteTensorCopyFromBuffer(input, &packed, 23));
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
  CHECK(strstr(last_error, "holds 2 strings, but its shape needs 3") != NULL);
  TfLiteInterpreterDelete(interpreter);
}

const Test kStringTests[] = {
    TEST(passes_strings_through_a_custom_operator, kLinnetOnly),
    {0},
};
