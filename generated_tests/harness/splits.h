// NNAPI does not tell where a model has run, but Linnet's report does.
#pragma once

#include <cstdio>
#include <memory>

namespace linnet::conformance {

class SplitWatcher {
 public:
  // Has the library prefer its accelerators even for models as small as ours, and report here
  // unless the user has a report of their own.
  SplitWatcher();

  // Whether a compilation since the last call has used several devices.
  bool saw_split();

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> report_;
};

}  // namespace linnet::conformance
