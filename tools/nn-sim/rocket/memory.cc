// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/rocket/memory.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "backends/npu/rocket/registers.h"

namespace linnet::sim::rk3588 {
namespace {

using rocket::kAtomBytes;
using SharedView = std::shared_ptr<DeviceView>;

constexpr uint64_t kAddressLimit = uint64_t{1} << 32;

// Leaves equal bytes alone, since others may be reading them.
void update(void* destination, const void* source, size_t bytes) {
  if (std::memcmp(destination, source, bytes) != 0) std::memcpy(destination, source, bytes);
}

}  // namespace

std::string hex(uint32_t value) {
  char text[16];
  std::snprintf(text, sizeof text, "0x%x", value);
  return text;
}

void DeviceView::copy_to_cpu(size_t offset, size_t size) const {
  update(owner.lock()->bytes().data() + offset, bytes.data() + offset, size);
}

void DeviceView::copy_from_cpu(size_t offset, size_t size) {
  update(bytes.data() + offset, owner.lock()->bytes().data() + offset, size);
}

DeviceView* view_of(const std::shared_ptr<Buffer>& buffer) {
  const SharedView* view = buffer ? std::any_cast<SharedView>(&buffer->driver_data) : nullptr;
  return view != nullptr ? view->get() : nullptr;
}

std::optional<uint32_t> AddressSpace::add(const std::shared_ptr<Buffer>& buffer, End end) {
  std::erase_if(views_, [](const auto& entry) { return entry.second.expired(); });
  const uint64_t size = buffer->bytes().size();
  std::optional<uint32_t> address;
  uint64_t gap_start = 0;
  const auto consider_gap_before = [&](uint64_t gap_end) {
    if (gap_end - gap_start < size) return;
    address = end == End::kHigh ? gap_end - size : address.value_or(gap_start);
  };
  for (const auto& [start, weak] : views_) {
    const SharedView view = weak.lock();
    if (!view) continue;
    consider_gap_before(start);
    gap_start = start + view->bytes.size();
  }
  consider_gap_before(kAddressLimit);
  if (!address) return std::nullopt;
  const auto view = std::make_shared<DeviceView>(DeviceView{std::vector<int8_t>(size), buffer});
  buffer->driver_data = view;
  views_[*address] = view;
  return address;
}

Memory::Memory(const AddressSpace& space, const Job* lists) {
  for (const auto& [address, weak] : space.views()) {
    const SharedView view = weak.lock();
    const std::shared_ptr<Buffer> buffer = view ? view->owner.lock() : nullptr;
    if (!buffer) continue;
    const bool writes = lists == nullptr || std::ranges::count(lists->writes, buffer) != 0;
    const bool reads = writes || std::ranges::count(lists->reads, buffer) != 0;
    mappings_[address] = {weak, reads || buffer->last_writer == 0, writes};
  }
}

Result<std::span<int8_t>> Memory::access(uint32_t address, int64_t bytes, bool writes) {
  const auto after = mappings_.upper_bound(address);
  LINNET_CHECK(after != mappings_.begin(), "no buffer is at ", hex(address));
  const auto& [start, mapping] = *std::prev(after);
  const SharedView view = mapping.view.lock();
  LINNET_CHECK(view && address - start < view->bytes.size(), "no buffer is at ", hex(address));
  in_use_.insert(view);
  const std::span<int8_t> rest = std::span(view->bytes).subspan(address - start);
  LINNET_CHECK(bytes <= std::ssize(rest), bytes, " bytes at ", hex(address),
               " pass the end of their buffer");
  LINNET_CHECK(writes ? mapping.may_write : mapping.may_read, "the job does not list the buffer ",
               writes ? "that it writes" : "that it reads from another job", ", at ", hex(start));
  return rest;
}

Result<std::span<int8_t>> Memory::access(const Region& region, bool writes) {
  note(region, writes);
  const int64_t atoms = (region.surfaces - 1) * region.surface_atoms +
                        (region.rows - 1) * region.row_atoms + region.width;
  return access(region.address, atoms * kAtomBytes, writes);
}

Status Memory::check_apart(std::span<const Memory> cores) {
  struct Run {
    int64_t start;
    int64_t end;
    size_t core;
    bool writes;
  };
  std::vector<Run> runs;
  for (size_t core = 0; core < cores.size(); ++core) {
    for (const auto& [region, writes] : cores[core].accesses_) {
      for (int surface = 0; surface < region.surfaces; ++surface) {
        for (int row = 0; row < region.rows; ++row) {
          const int64_t atom = surface * region.surface_atoms + row * region.row_atoms;
          const int64_t start = region.address + atom * kAtomBytes;
          runs.push_back({start, start + int64_t{region.width} * kAtomBytes, core, writes});
        }
      }
    }
  }
  std::ranges::sort(runs, {}, &Run::start);
  // How far each core's runs so far reach.
  std::vector<int64_t> used(cores.size());
  std::vector<int64_t> written(cores.size());
  for (const Run& run : runs) {
    for (size_t other = 0; other < cores.size(); ++other) {
      LINNET_CHECK(other == run.core || run.start >= (run.writes ? used : written)[other],
                   "one core writes what another uses meanwhile, at ", hex(run.start));
    }
    used[run.core] = std::max(used[run.core], run.end);
    if (run.writes) written[run.core] = std::max(written[run.core], run.end);
  }
  return {};
}

}  // namespace linnet::sim::rk3588
