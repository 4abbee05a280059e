// The process that the fuzzers give the libraries. It has little memory, so that a huge tensor is
// refused and not computed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace linnet::fuzz {

using Bytes = std::vector<uint8_t>;

constexpr uint32_t kSettingChoices = 1 << 22;
// Sets the LINNET_* variables: devices, instruction set, threads and report. 0 is the defaults.
void choose_settings(uint32_t choice);

// `size` bytes that repeat the pattern, or zeros if it is empty.
Bytes repeated(std::span<const uint8_t> pattern, size_t size);

// Aborts, which libFuzzer counts as a finding.
void require(bool condition, const char* promise);

// Devices keep a few descriptors for good. A leak soon passes any such number.
void require_few_descriptors();

}  // namespace linnet::fuzz
