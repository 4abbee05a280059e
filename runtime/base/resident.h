// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <dlfcn.h>

namespace linnet {

// Makes dlclose leave this library loaded. For when it holds something that is never freed, which
// each new load would otherwise leak again.
inline void stay_resident() {
  static const char anchor = 0;
  if (Dl_info library; dladdr(&anchor, &library) != 0) {
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

}  // namespace linnet
