// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/pipeline.h"

#include "runtime/base/buffer.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

int count_of(std::span<const Pipeline::Member> members) {
  return std::clamp<int>(static_cast<int>(members.size()), 1, Pipeline::kMostMembers);
}

int64_t first_missing(Range held, Range wanted) {
  return held.begin <= wanted.begin ? std::max(wanted.begin, held.end) : wanted.begin;
}

// The height of each member's window: an upper bound of needed_rows for any strip. It walks back
// from the last member, and ignores clipping at the image's edges.
std::array<int64_t, Pipeline::kMostMembers> window_heights(
    std::span<const Pipeline::Member> members, int64_t strip_rows) {
  // Rows [slope * r + begin, slope * r + end) for the strip that starts at r.
  struct Reach {
    int64_t begin;
    int64_t end;
    int64_t slope;
    bool is_unbounded;
  };
  // The scheduler calls this often, so only the entries in use are set.
  std::array<Reach, Pipeline::kMostMembers> reaches;
  std::array<int64_t, Pipeline::kMostMembers> heights;
  std::fill_n(reaches.begin(), count_of(members) - 1, Reach{INT32_MAX, INT32_MIN, 0, false});
  reaches[count_of(members) - 1] = {0, strip_rows, 1, false};
  for (int index = count_of(members) - 1; index >= 0; --index) {
    const int64_t all = members[index].layer->rows;
    auto [begin, end, slope, inherited] = reaches[index];
    const int64_t multiple = members[index].layer->row_multiple;
    const bool is_aligned = slope * members.back().layer->row_multiple % multiple == 0;
    const int64_t overhang = is_aligned ? (multiple - end % multiple) % multiple : multiple - 1;
    const int64_t lead = is_aligned ? (multiple + begin % multiple) % multiple : multiple - 1;
    end += overhang;
    const bool is_unbounded =
        inherited || end - begin >= all || std::abs(begin) > all || slope > all;
    heights[index] = is_unbounded ? all : end - begin;
    for (const auto& [distance, window] : members[index].edges) {
      if (distance > index) continue;
      Reach& source = reaches[index - distance];
      if (is_unbounded || (source.slope != 0 && source.slope != slope * window.stride)) {
        source.is_unbounded = true;
        continue;
      }
      source.slope = slope * window.stride;
      source.begin = std::min(source.begin, (begin - lead) * window.stride - window.before);
      source.end = std::max(source.end, (end - 1) * window.stride - window.before + window.extent);
    }
  }
  return heights;
}

}  // namespace

Pipeline::Ranges needed_rows(std::span<const Pipeline::Member> members, Range strip,
                             const Pipeline::Ranges& held) {
  Pipeline::Ranges needed;
  needed.fill({INT64_MAX, 0});
  needed[count_of(members) - 1] = strip;
  for (int index = count_of(members) - 1; index >= 0; --index) {
    Range& rows = needed[index];
    if (rows.size() <= 0) continue;
    const Layer& layer = *members[index].layer;
    int64_t first_new = first_missing(held[index], rows);
    if (first_new >= rows.end) continue;
    if (layer.row_multiple > 1) {
      rows.end = std::min(round_up(rows.end, layer.row_multiple), layer.rows);
      first_new -= first_new % layer.row_multiple;
    }
    for (const Pipeline::Edge& edge : members[index].edges) {
      if (edge.distance > index) continue;
      const Range read = edge.window.needed_for({first_new, rows.end});
      Range& all = needed[index - edge.distance];
      all = {std::min(all.begin, read.begin), std::max(all.end, read.end)};
    }
  }
  return needed;
}

size_t lay_out_scratch(std::span<Pipeline::Member> members, int64_t strip_rows) {
  const auto heights = window_heights(members, strip_rows);
  size_t bytes = 0;
  for (const Pipeline::Member& member : members) {
    bytes = std::max(bytes, round_up(member.layer->scratch_bytes, kBufferAlignment));
  }
  for (int index = 0; index + 1 < count_of(members); ++index) {
    members[index].window_offset = bytes;
    members[index].window_rows = heights[index];
    bytes += round_up(heights[index] * members[index].row_bytes + kArenaSlack, kBufferAlignment);
  }
  return bytes;
}

void Pipeline::run(const Thread& thread) const {
  if (members.size() > 1) return run_strips(thread);
  const Memory memory(thread.addresses, thread.scratch);
  if (pieces == 1) return last().run_share(memory, thread.share, shares);
  thread.queue.drain(
      thread.share, shares, [&](int /*share*/) { return pieces; },
      [&](int share, int64_t piece) {
        last().run_share(memory, static_cast<int>(share * pieces + piece),
                         static_cast<int>(shares * pieces));
      });
}

// Runs the thread's own strips in order, and then any that it can steal. The windows carry over
// only between adjacent strips.
void Pipeline::run_strips(const Thread& thread) const {
  const auto rows_of = [&](int share) {
    return share_of(last().rows, share, shares, last().row_multiple);
  };
  const auto strips_of = [&](int share) { return divide_up(rows_of(share).size(), strip_rows); };
  Ranges held{};
  int64_t next_row = 0;
  const auto run_one = [&](int share, int64_t strip) {
    if (thread.interruption != nullptr && thread.interruption->is_due()) return;
    const Range all = rows_of(share);
    const int64_t row = all.begin + strip * strip_rows;
    if (row != next_row) held = {};
    next_row = std::min(row + strip_rows, all.end);
    run_strip(thread, {row, next_row}, held);
  };
  if (pieces > 1) return thread.queue.drain(thread.share, shares, strips_of, run_one);
  for (int64_t strip = 0, end = strips_of(thread.share); strip < end; ++strip)
    run_one(thread.share, strip);
}

// Has each member compute the rows that its window lacks, after sliding the window down if need be.
void Pipeline::run_strip(const Thread& thread, Range strip, Ranges& held) const {
  const Memory memory(thread.addresses, thread.scratch);
  const Ranges needed = needed_rows(members, strip, held);
  for (size_t index = 0; index + 1 < members.size(); ++index) {
    const Member& member = members[index];
    const Range rows = needed[index];
    const Range fresh{first_missing(held[index], rows), rows.end};
    if (rows.size() <= 0 || fresh.size() <= 0) continue;
    std::byte* window = thread.scratch + member.window_offset;
    int64_t& top = held[index].begin;
    if (fresh.begin == rows.begin) top = rows.begin;
    if (rows.end - top > member.window_rows) {
      std::memmove(window, window + (rows.begin - top) * member.row_bytes,
                   (fresh.begin - rows.begin) * member.row_bytes);
      top = rows.begin;
    }
    held[index].end = rows.end;
    thread.addresses[member.layer->outputs[0]] =
        reinterpret_cast<uintptr_t>(window) - top * member.row_bytes;
    member.layer->run(memory, fresh);
  }
  last().run(memory, strip);
}

}  // namespace linnet::cpu
