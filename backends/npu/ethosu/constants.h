// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>
#include <span>

#include "backends/npu/ethosu/operation.h"

namespace linnet::ethosu {

// An operation's scale records, with its compressed weights right after them.
struct EncodedWeights {
  int64_t address = 0;
  int64_t scale_bytes = 0;
  int64_t weight_bytes = 0;

  int64_t bytes() const { return scale_bytes + weight_bytes; }
};

constexpr int kConstantRegion = 0;

// The contents of the region that jobs only read. Everything starts on a multiple of 16 bytes.
class Constants {
 public:
  int64_t add(std::span<const uint8_t> bytes);
  int64_t add(const Storage& constant);
  // These two add each distinct table, or set of weights, only once.
  int64_t add(const Table& table);
  EncodedWeights add_weights(const Operation& operation, int32_t block_depth);

  const std::vector<uint8_t>& bytes() const { return bytes_; }

 private:
  std::vector<uint8_t> bytes_;
  std::map<Table, int64_t> tables_;
  std::map<std::tuple<const Weights*, int32_t, int32_t, int32_t>, EncodedWeights> weights_;
};

// Estimates the bytes of one output channel's weights and scale record, by encoding a sample.
double estimate_channel_bytes(const Operation& operation);

// The SRAM to set aside for weights of that estimated size.
int64_t room_for_weights(double estimate);

}  // namespace linnet::ethosu
