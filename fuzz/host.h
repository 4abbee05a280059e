// The process that the fuzzers give the libraries. It has little memory, so that a huge tensor is
// refused and not computed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace linnet::fuzz {

using Bytes = std::vector<uint8_t>;

// Sets the LINNET_* variables: devices, instruction set and threads. 0 leaves the defaults.
void choose_settings(uint32_t choice);

// `size` bytes that repeat the pattern, or zeros if it is empty.
Bytes repeated(std::span<const uint8_t> pattern, size_t size);

// Aborts, which libFuzzer counts as a finding.
void require(bool condition, const char* promise);

// Requires that the descriptors opened during its life have been closed.
class DescriptorCheck {
 public:
  DescriptorCheck();
  ~DescriptorCheck();

 private:
  const int open_;
};

}  // namespace linnet::fuzz
