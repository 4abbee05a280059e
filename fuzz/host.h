// SPDX-License-Identifier: Apache-2.0

// The environment in which the fuzzers run the libraries. Large allocations fail in it, so that a
// huge tensor is refused instead of computed.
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

// Aborts if the condition is false, which libFuzzer counts as a finding.
void require(bool condition, const char* promise);

// Detects leaked file descriptors. Devices keep a few open, and a leak soon exceeds that allowance.
void require_few_descriptors();

}  // namespace linnet::fuzz
