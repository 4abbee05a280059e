// SPDX-License-Identifier: Apache-2.0

#include <cstdio>

#include "tools/nn-bench/bench.h"

int main(int argc, char** argv) {
  using namespace linnet;
  const Status status = without_exceptions([&]() -> Status {
    LINNET_ASSIGN(const std::optional<bench::Flags> flags, bench::parse_flags(argc, argv));
    return flags ? bench::run(*flags) : Status();
  });
  if (status.ok()) return 0;
  std::fflush(stdout);
  if (!status.message().empty()) {
    std::fprintf(stderr, "nn-bench: %s\n", printable(status.message()).c_str());
  }
  return 1;
}
