// SPDX-License-Identifier: Apache-2.0

// NNAPI does not tell where a model has run, but Linnet's report does.
#pragma once

#include <cstdio>
#include <memory>

namespace linnet::conformance {

class SplitWatcher {
 public:
  // Makes Linnet prefer its accelerators even for tiny models, by declaring a very slow CPU. Also
  // directs the report to this object, unless the user has set LINNET_REPORT.
  SplitWatcher();

  // Whether a compilation since the last call has used several devices.
  bool saw_split();

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> report_;
};

}  // namespace linnet::conformance
