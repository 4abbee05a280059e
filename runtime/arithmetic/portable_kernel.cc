// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/portable_kernel.h"

namespace linnet {

const PortableKernel* find_portable_kernel(Op op) {
  for (const auto family : {window_kernels, list_kernels, random_bit_kernels, transform_kernels}) {
    for (const PortableKernel& kernel : family()) {
      if (kernel.op == op) return &kernel;
    }
  }
  return nullptr;
}

}  // namespace linnet
