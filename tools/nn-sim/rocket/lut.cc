// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/rocket/lut.h"

#include <algorithm>

namespace linnet::sim::rk3588 {
namespace {

constexpr int kLastEntry = kLutEntries - 1;
constexpr int kWidestSpacing = 16;

}  // namespace

Lut::Lut(TaskRegisters& task) {
  task.expect(lut::kChoice, lut::kChoiceBySign);
  for (const int id : {0, 1}) {
    const lut::TableFields& fields = lut::kTables[id];
    const int spacing = std::min<int>(task.get(fields.spacing), kWidestSpacing);
    const int64_t length = int64_t{kLastEntry} << spacing;
    const int64_t start = id == 0 ? -length : 0;
    task.expect(fields.spacing, spacing);
    task.expect(fields.start, static_cast<uint32_t>(start));
    task.expect(fields.end, start + length);
    tables_[id] = {task.table(id), spacing, start, task.get_signed(fields.slope),
                   static_cast<int>(task.get(fields.slope_shift))};
  }
}

Status Lut::check() const {
  for (const Table& table : tables_) {
    LINNET_CHECK(table.entries.size() == kLutEntries, "the task loads ", table.entries.size(),
                 " entries of a table that has ", kLutEntries);
  }
  return {};
}

std::optional<int64_t> Lut::look_up(int64_t index) const {
  const Table& table = tables_[index < 0 ? 0 : 1];
  const int16_t* entries = table.entries.data();
  const int64_t position = index - table.start;
  const int64_t inside = std::clamp<int64_t>(position, 0, int64_t{kLastEntry} << table.spacing);
  const int64_t entry = inside >> table.spacing;
  const int64_t value = entries[entry];
  const bool is_flat = (entry > 0 && entries[entry - 1] == value) ||
                       (entry < kLastEntry && entries[entry + 1] == value);
  if (value == 0 || is_flat || (position != inside && table.slope == 0)) return std::nullopt;
  if (position != inside) {
    return value + round_shift((position - inside) * table.slope, table.slope_shift);
  }
  const int64_t fraction = inside - (entry << table.spacing);
  if (fraction == 0) return value;
  return value + round_shift((entries[entry + 1] - value) * fraction, table.spacing);
}

}  // namespace linnet::sim::rk3588
