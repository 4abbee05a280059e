// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/cpu/layer.h"
#include "backends/cpu/work_queue.h"
#include "runtime/device/device.h"

namespace linnet::cpu {

// Neighbouring layers that each thread runs by itself over its rows, strip by strip. Only the last
// one's output is whole in memory; the others write into windows that slide down their tensors.
struct Pipeline {
  // The rows that a member reads from the layer `distance` places before it, which may be in an
  // earlier pipeline.
  struct Edge {
    int distance;
    RowWindow window;
  };
  struct Member {
    const Layer* layer;
    std::vector<Edge> edges = {};
    size_t row_bytes = 0;
    // The sliding window over its output: where it lies in the thread's scratch, and its height.
    size_t window_offset = 0;
    int64_t window_rows = 0;
  };
  static constexpr int kMostMembers = 12;
  using Ranges = std::array<Range, kMostMembers>;

  std::vector<Member> members;
  int shares = 1;
  int64_t strip_rows = 0;
  // Per share: the layers' own scratch, then the windows.
  size_t scratch_bytes = 0;
  // Into how many pieces a share is cut, for other threads to steal. With several members, a piece
  // is a strip. 1 turns stealing off.
  int64_t pieces = 1;

  // What one thread runs a pipeline with.
  struct Thread {
    int share;
    // The thread's own table of tensor addresses, which changes as windows slide.
    uintptr_t* addresses;
    std::byte* scratch;
    // A cancellation or timeout, which is checked between strips. May be null.
    const Interruption* interruption;
    // If there are several pieces, the caller must have reset it.
    WorkQueue& queue;
  };

  const Layer& last() const { return *members.back().layer; }
  void run(const Thread& thread) const;

 private:
  void run_strips(const Thread& thread) const;
  void run_strip(const Thread& thread, Range strip, Ranges& held) const;
};

// The rows of each member's output that are needed for one strip of the last member. Rows in `held`
// are in their window already, so their inputs are not needed.
Pipeline::Ranges needed_rows(std::span<const Pipeline::Member> members, Range strip,
                             const Pipeline::Ranges& held = {});

// Places the windows for strips of this height, which is a multiple of the last member's
// Layer::row_multiple. Returns Pipeline::scratch_bytes.
size_t lay_out_scratch(std::span<Pipeline::Member> members, int64_t strip_rows);

}  // namespace linnet::cpu
