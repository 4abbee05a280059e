// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/stripes.h"

#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

// The rows of a storage that the operation reads for some rows of its OFM, if any.
std::optional<Interval> rows_read(const Operation& operation, int storage, const Interval& made) {
  if (made.size() == 0) return std::nullopt;
  if (operation.reads_ifm2() && operation.ifm2.storage == storage &&
      operation.ifm2.size[kY] < operation.ofm.size[kY]) {
    return Interval{0, operation.ifm.storage == storage ? made.end : 1};
  }
  if (!operation.reads(storage)) return std::nullopt;
  return operation.padded_input(kY, made).within(operation.ifm.size[kY]);
}

}  // namespace

bool can_run_in_stripes(std::span<const Operation> operations) {
  for (const Operation& writer : operations) {
    const FeatureMap& written = writer.ofm;
    bool agree = true;
    for (const Operation& operation : operations) {
      operation.for_each_map([&](const FeatureMap& map) {
        agree &=
            map.storage != written.storage || (map.strides[kY] == written.strides[kY] &&
                                               map.offset + map.row_reach() <= map.strides[kY]);
      });
      // The driver overlooks upscaling, so it would put the end of a wrapped IFM out of bounds.
      agree &= !(operation.upscales && operation.reads(written.storage));
    }
    if (!agree) return false;
  }
  return true;
}

Stripes::Stripes(std::span<const Operation> operations, int32_t height)
    : operations_(operations),
      iterations_(divide_up(operations.back().ofm.size[kY], height)),
      done_(iterations_ * operations.size()) {
  for (int iteration = 0; iteration < iterations_; ++iteration) {
    int32_t* const ends = &done_[iteration * operations.size()];
    for (size_t index = operations.size(); index-- > 0;) {
      const Operation& operation = operations[index];
      const int32_t rows = operation.ofm.size[kY];
      std::optional<int64_t> needed;
      for (size_t reader = index + 1; reader < operations.size(); ++reader) {
        if (const auto read =
                rows_read(operations[reader], operation.ofm.storage, {0, ends[reader]})) {
          needed = std::max<int64_t>(needed.value_or(0), read->end);
        }
      }
      // An operation with no reader in the cascade keeps pace with the last one.
      int64_t end = needed.value_or(
          divide_up(int64_t{iteration + 1} * height * rows, operations.back().ofm.size[kY]));
      if (operation.upscales) end = round_up(end, 2);
      ends[index] = iteration + 1 == iterations_
                        ? rows
                        : std::clamp<int64_t>(end, done(iteration - 1, index), rows);
    }
  }
}

int32_t Stripes::done(int iteration, size_t index) const {
  return iteration < 0 ? 0
                       : done_[std::min(iteration, iterations_ - 1) * operations_.size() + index];
}

int32_t Stripes::read_by_first(int iteration) const {
  const Operation& first = operations_.front();
  return rows_read(first, first.ifm.storage, {0, done(iteration, 0)}).value_or(Interval()).end;
}

Interval Stripes::newly_read(int iteration) const {
  return {read_by_first(iteration - 1), read_by_first(iteration)};
}

int32_t Stripes::rows_between(int storage) const {
  int32_t most = 0;
  for (int iteration = 0; iteration < iterations_; ++iteration) {
    Interval live{INT32_MAX, 0};
    for (size_t index = 0; index < operations_.size(); ++index) {
      const Operation& operation = operations_[index];
      const Interval to_make{done(iteration - 1, index), operation.ofm.size[kY]};
      if (const auto read = rows_read(operation, storage, to_make)) {
        live.begin = std::min(live.begin, read->begin);
      }
      if (operation.ofm.storage != storage) continue;
      if (to_make.size() > 0) live.begin = std::min(live.begin, to_make.begin);
      live.end = std::max(live.end, done(iteration, index));
    }
    most = std::max(most, live.size());
  }
  return most;
}

int32_t Stripes::rows_fetched() const {
  const Operation& first = operations_.front();
  int32_t most = 0;
  for (int iteration = 0; iteration < iterations_; ++iteration) {
    const int32_t needed = std::max(first.padded_input(kY, made(iteration, 0)).begin, 0);
    most = std::max(most,
                    read_by_first(iteration + 1) - std::min(needed, read_by_first(iteration - 1)));
  }
  return most;
}

int32_t Stripes::rows_stored() const {
  const size_t last = operations_.size() - 1;
  int32_t most = 0;
  for (int iteration = 0; iteration < iterations_; ++iteration) {
    most = std::max(most, done(iteration, last) - done(iteration - 2, last));
  }
  return most;
}

}  // namespace linnet::ethosu
