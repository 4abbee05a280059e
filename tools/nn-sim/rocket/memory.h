// SPDX-License-Identifier: Apache-2.0

// Memory as the NPU sees it, under either driver.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "tools/nn-sim/scheduler.h"

namespace linnet::sim::rk3588 {

// A buffer as the NPU sees it. The NPU is not coherent with the CPU's caches, so bytes pass between
// this copy and the program's mapping only at the driver's sync ioctls.
struct DeviceView {
  std::vector<int8_t> bytes;
  std::weak_ptr<Buffer> owner;
  bool is_kernel_mapped = false;

  // These take a range of the buffer.
  void copy_to_cpu(size_t offset, size_t size) const;
  void copy_from_cpu(size_t offset, size_t size);
};

// Null if the buffer came from another process.
DeviceView* view_of(const std::shared_ptr<Buffer>& buffer);

class AddressSpace {
 public:
  enum class End { kLow, kHigh };

  // Gives the buffer a view, at the free address nearest to one end. Fails if there is no room.
  std::optional<uint32_t> add(const std::shared_ptr<Buffer>& buffer, End end);
  const std::map<uint32_t, std::weak_ptr<DeviceView>>& views() const { return views_; }

 private:
  std::map<uint32_t, std::weak_ptr<DeviceView>> views_;
};

// Some atoms of a feature map.
struct Region {
  uint32_t address = 0;
  int surfaces = 1;
  int64_t surface_atoms = 0;
  int rows = 1;
  int64_t row_atoms = 0;
  int width = 1;
};

// What one core may use in one job: the address space as it was when the job was submitted.
class Memory {
 public:
  // `rocket` orders jobs only by the buffers that they list. So with `lists`, the job must list all
  // that it writes, and all that it reads from other jobs.
  Memory(const AddressSpace& space, const Job* lists);

  // The bytes from `address` to the end of its buffer, of which there must be at least `bytes`.
  Result<std::span<int8_t>> access(uint32_t address, int64_t bytes, bool writes);
  // As above, and records the access for check_apart().
  Result<std::span<int8_t>> access(const Region& region, bool writes);
  void note(const Region& region, bool writes) { accesses_.push_back({region, writes}); }

  // Fails if one of a job's parallel cores wrote an atom that another read or wrote.
  static Status check_apart(std::span<const Memory> cores);

 private:
  struct Mapping {
    std::weak_ptr<DeviceView> view;
    bool may_read;
    bool may_write;
  };
  struct Access {
    Region region;
    bool writes;
  };

  std::map<uint32_t, Mapping> mappings_;
  std::set<std::shared_ptr<DeviceView>> in_use_;
  std::vector<Access> accesses_;
};

std::string hex(uint32_t value);

}  // namespace linnet::sim::rk3588
