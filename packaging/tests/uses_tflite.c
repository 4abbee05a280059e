// SPDX-License-Identifier: Apache-2.0

/* Succeeds if the TFLite library is Linnet's, and can load the delegate named in argv[1]. */
#include <stdio.h>
#include <string.h>
#include <tensorflow/lite/c/c_api.h>
#include <tensorflow/lite/delegates/external/external_delegate.h>

int main(int argc, char** argv) {
  puts(TfLiteVersion());
  if (argc != 2 || strstr(TfLiteVersion(), "linnet") == NULL) return 1;
  const TfLiteExternalDelegateOptions options = TfLiteExternalDelegateOptionsDefault(argv[1]);
  TfLiteDelegate* delegate = TfLiteExternalDelegateCreate(&options);
  if (delegate == NULL) return 1;
  TfLiteExternalDelegateDelete(delegate);
  return 0;
}
