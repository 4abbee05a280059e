// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/copy.h"

#include <bit>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/layers/byte_copy.h"
#include "runtime/base/buffer.h"

namespace linnet::cpu {
namespace {

constexpr double kBytesPerNs = 40;
// Fewer than this along an axis do not pay for a kernel's call, or fill its blocks.
constexpr int64_t kFew = 6;
// Unless they have more bytes than this.
constexpr int64_t kLongRuns = 512;

// A box in bytes, with the fewest axes. A kernel does the last two, and loops do the others.
struct Move {
  enum class Kind { kCopy, kFill, kReverse, kTranspose };

  Kind kind = Kind::kCopy;
  TensorId source;
  CopyBox box;
  Transposer transposer = nullptr;
  // The layer's rows that do this move, by dividing the axis `cut` evenly among them.
  Range rows;
  size_t cut = 0;
};

// In the order of the target, without axes of one element, and with neighbours joined.
void simplify(std::vector<CopyAxis>& axes) {
  std::erase_if(axes, [](const CopyAxis& axis) { return axis.count == 1; });
  std::sort(axes.begin(), axes.end(), [](const CopyAxis& a, const CopyAxis& b) {
    return std::abs(a.to_stride) > std::abs(b.to_stride);
  });
  for (size_t i = axes.size(); i-- > 1;) {
    const CopyAxis inner = axes[i];
    if (axes[i - 1].from_stride == inner.count * inner.from_stride &&
        axes[i - 1].to_stride == inner.count * inner.to_stride) {
      axes[i - 1] = {axes[i - 1].count * inner.count, inner.from_stride, inner.to_stride};
      axes.erase(axes.begin() + static_cast<ptrdiff_t>(i));
    }
  }
}

// Moves an axis to the place before the last.
void make_second_last(Move& move, size_t index) {
  std::vector<CopyAxis>& axes = move.box.axes;
  const size_t place = axes.size() - 2;
  std::swap(axes[index], axes[place]);
  if (move.cut == index || move.cut == place) move.cut = index + place - move.cut;
}

// Picks a fill, reversal, transposition or plain copy by the strides of the inner axes, and
// reorders the axes so that the kernel does the last two. The axes must have been simplified.
void choose_kernel(Move& move, const Kernels& kernels) {
  std::vector<CopyAxis>& axes = move.box.axes;
  if (axes.empty() || axes.back().from_stride != 1 || axes.back().to_stride != 1) {
    axes.push_back({1, 1, 1});
  }
  const int64_t run = axes.back().count;
  if (axes.size() > 1 && axes.end()[-2].to_stride == run) {
    const CopyAxis rows = axes.end()[-2];
    const auto columns = std::find_if(axes.begin(), axes.end() - 2, [&](const CopyAxis& axis) {
      return axis.from_stride == run;
    });
    const bool is_element = run == 1 || run == 2 || run == 4;
    if (rows.from_stride == 0 && run <= 8 && std::has_single_bit(static_cast<uint64_t>(run))) {
      move.kind = Move::Kind::kFill;
      axes.pop_back();
    } else if (is_element && rows.from_stride == -run && rows.count * run >= kShortestReversal) {
      move.kind = Move::Kind::kReverse;
      axes.pop_back();
    } else if (is_element && columns != axes.end() - 2) {
      move.kind = Move::Kind::kTranspose;
      move.transposer = run == 1   ? kernels.copy.transpose_bytes
                        : run == 2 ? kernels.copy.transpose_halves
                                   : kernels.copy.transpose_words;
      axes.pop_back();
      return make_second_last(move, columns - axes.begin());
    }
  }
  if (axes.size() == 1) {
    axes.insert(axes.begin(), {1, 0, 0});
    move.cut = 1;
  } else if (axes.size() > 2 && axes.end()[-2].count < std::min(kFew, axes.end()[-3].count) &&
             axes.end()[-2].count * run <= kLongRuns) {
    make_second_last(move, axes.size() - 3);
  }
}

// The outermost axis that threads can share evenly, or else the longest.
size_t axis_to_cut(const std::vector<CopyAxis>& axes) {
  constexpr int64_t kEnough = 16;
  const auto shorter = [&](const CopyAxis& a, const CopyAxis& b) {
    return std::min(a.count, kEnough) < std::min(b.count, kEnough);
  };
  return std::max_element(axes.begin(), axes.end(), shorter) - axes.begin();
}

class CopyLayer : public Layer {
 public:
  CopyLayer(const Kernels& kernels, std::vector<CopySource> sources, TensorId to,
            int64_t element_bytes, int64_t streamed_rows)
      : kernels_(kernels) {
    constexpr int64_t kMostThreads = 64;
    constexpr int64_t kBytesInFirstCache = 16384;
    name = "copy";
    outputs = {to};
    writes_rows = streamed_rows > 0;
    rows = rows_at_once_ = writes_rows ? streamed_rows : kMostThreads;
    int64_t bytes = 0;
    for (CopySource& source : sources) {
      inputs.push_back(source.tensor);
      windows.push_back(source.window);
      for (CopyBox& box : source.boxes) {
        bytes += add_move(source.tensor, std::move(box), element_bytes);
      }
    }
    // Several moves write the same cache lines, so they alternate over as many rows as fit in L1.
    if (writes_rows && moves_.size() > 1) {
      rows_at_once_ = divide_up(rows * kBytesInFirstCache, std::max<int64_t>(bytes, 1));
    }
  }

  void run(const Memory& memory, Range range) const override { run_moved(memory, range, {}); }

 protected:
  // In bytes.
  struct Displacement {
    int64_t from = 0;
    int64_t to = 0;
  };

  void run_moved(const Memory& memory, Range range, Displacement by) const {
    for (int64_t row = range.begin; row < range.end; row += rows_at_once_) {
      for (const Move& move : moves_) {
        run_move(memory, move, {row, std::min(row + rows_at_once_, range.end)}, by);
      }
    }
  }

 private:
  // Converts a box from elements to bytes, and chooses its kernel. Returns the bytes that it
  // writes.
  int64_t add_move(TensorId source, CopyBox box, int64_t element_bytes) {
    int64_t bytes = element_bytes;
    for (const CopyAxis& axis : box.axes) bytes *= axis.count;
    if (bytes == 0) return 0;
    Range its_rows{0, rows};
    if (writes_rows) {
      its_rows.begin = box.to_offset / box.axes[0].to_stride;
      its_rows.end = its_rows.begin + box.axes[0].count;
    }
    box.from_offset *= element_bytes;
    box.to_offset *= element_bytes;
    for (CopyAxis& axis : box.axes) {
      axis.from_stride *= element_bytes;
      axis.to_stride *= element_bytes;
    }
    box.axes.push_back({element_bytes, 1, 1});
    simplify(box.axes);
    Move& move =
        moves_.emplace_back(Move{.source = source, .box = std::move(box), .rows = its_rows});
    choose_kernel(move, kernels_);
    if (!writes_rows) move.cut = axis_to_cut(move.box.axes);
    if (move.kind == Move::Kind::kTranspose) name = "transpose";
    const int64_t pieces = bytes / (move.box.axes.back().count * move.box.axes.back().to_stride);
    ns += static_cast<double>(bytes) / kBytesPerNs + 0.3 * static_cast<double>(std::abs(pieces));
    return bytes;
  }

  void run_move(const Memory& memory, const Move& move, Range range, Displacement by) const {
    const CopyAxis& axis = move.box.axes[move.cut];
    const auto position = [&](int64_t row) -> int64_t {
      if (row <= move.rows.begin) return 0;
      if (row >= move.rows.end) return axis.count;
      return (row - move.rows.begin) * axis.count / move.rows.size();
    };
    const Range part{position(range.begin), position(range.end)};
    if (part.size() == 0) return;
    run_axis(
        move, 0, part.size(),
        memory.at<std::byte>(move.source,
                             by.from + move.box.from_offset + part.begin * axis.from_stride),
        memory.at<std::byte>(outputs[0], by.to + move.box.to_offset + part.begin * axis.to_stride));
  }

  // Loops over the outer axes, and calls the kernel for the last two. The axis `move.cut` has only
  // `cut_count` elements.
  void run_axis(const Move& move, size_t index, int64_t cut_count, const std::byte* from,
                std::byte* to) const {
    const std::vector<CopyAxis>& axes = move.box.axes;
    const CopyAxis& axis = axes[index];
    const int64_t count = index == move.cut ? cut_count : axis.count;
    if (index + 2 < axes.size()) {
      for (int64_t i = 0; i < count; ++i) {
        run_axis(move, index + 1, cut_count, from + i * axis.from_stride, to + i * axis.to_stride);
      }
      return;
    }
    const CopyAxis& last = axes.back();
    const int64_t last_count = index + 1 == move.cut ? cut_count : last.count;
    const Runs runs{count, axis.from_stride, axis.to_stride,
                    static_cast<size_t>(last_count * last.to_stride)};
    switch (move.kind) {
      case Move::Kind::kCopy:
        return kernels_.copy.copy(from, to, runs);
      case Move::Kind::kFill:
        return kernels_.copy.fill(from, to, runs, last.to_stride);
      case Move::Kind::kReverse:
        if (runs.bytes >= kShortestReversal)
          return kernels_.copy.reverse(from, to, runs, last.to_stride);
        // A thread's share is too short.
        for (int64_t i = 0; i < count; ++i) {
          kernels_.copy.copy(
              from + i * axis.from_stride, to + i * axis.to_stride,
              {last_count, last.from_stride, last.to_stride, static_cast<size_t>(last.to_stride)});
        }
        return;
      case Move::Kind::kTranspose:
        return move.transposer(from, last.from_stride, to, axis.to_stride,
                               static_cast<int>(last_count), static_cast<int>(count));
    }
  }

  const Kernels& kernels_;
  std::vector<Move> moves_;
  int64_t rows_at_once_;
};

class MovedCopyLayer final : public CopyLayer {
 public:
  MovedCopyLayer(const Kernels& kernels, std::vector<CopySource> source, TensorId to,
                 int64_t element_bytes, const Position& position, MovedSide side)
      : CopyLayer(kernels, std::move(source), to, element_bytes, 0),
        position_(position),
        step_{side == MovedSide::kSource ? element_bytes : 0,
              side == MovedSide::kTarget ? element_bytes : 0} {
    inputs.push_back(position.indices());
    checks_data = position.can_fail();
  }

  Status check(const Memory& memory) const override {
    return position_.check(memory.at<std::byte>(inputs[1]));
  }
  void run(const Memory& memory, Range range) const override {
    const int64_t offset = position_.offset(memory.at<std::byte>(inputs[1]));
    run_moved(memory, range, {offset * step_.from, offset * step_.to});
  }

 private:
  Position position_;
  Displacement step_;
};

std::vector<CopySource> one_source(TensorId from, std::vector<CopyBox> boxes) {
  std::vector<CopySource> sources;
  sources.push_back({from, std::move(boxes)});
  return sources;
}

}  // namespace

CopyBox corner_box(const Shape& from, const Shape& to) {
  CopyBox box;
  box.axes.reserve(from.rank() + 2);
  for (int axis = 0; axis < from.rank(); ++axis) {
    box.axes.push_back({from[axis], stride_of(from, axis), stride_of(to, axis)});
  }
  return box;
}

void add_copy_at(Builder& builder, TensorId from, TensorId to, CopyBox box,
                 const Position& position, MovedSide side) {
  builder.add(
      std::make_unique<MovedCopyLayer>(builder.kernels(), one_source(from, {std::move(box)}), to,
                                       element_size(builder.tensor(to).type), position, side));
}

void add_copies(Builder& builder, std::vector<CopySource> sources, TensorId to,
                size_t element_bytes, int64_t rows) {
  std::optional<Digest> recipe;
  // Only a copy that may rearrange weights needs one.
  if (sources.size() == 1 && rows == 0 &&
      (to >= std::ssize(builder.graph().tensors) ||
       builder.tensor(sources[0].tensor).is_constant())) {
    Fingerprint fingerprint;
    fingerprint.add(recipe_of("copy", element_bytes));
    for (const CopyBox& box : sources[0].boxes)
      fingerprint.add(box.from_offset, box.to_offset).add_lists(box.axes);
    recipe = fingerprint.digest();
  }
  auto layer =
      std::make_unique<CopyLayer>(builder.kernels(), std::move(sources), to, element_bytes, rows);
  layer->recipe = recipe;
  builder.add(std::move(layer));
}

void add_copy(Builder& builder, TensorId from, TensorId to, size_t element_bytes,
              std::vector<CopyBox> boxes) {
  add_copies(builder, one_source(from, std::move(boxes)), to, element_bytes);
}

void add_alias(Builder& builder, TensorId from, TensorId to, int64_t offset) {
  const std::vector<Tensor>& tensors = builder.graph().tensors;
  const size_t element_bytes = element_size(tensors[to].type);
  if (builder.view(to, from, offset * element_bytes)) return;
  const bool is_whole = from < std::ssize(tensors) && tensors[from].bytes() == tensors[to].bytes();
  if (is_whole && builder.place(from, to, 0)) return;
  builder.add(std::make_unique<ByteCopy>(
      builder.kernels(), ByteCopy::Span{from, offset * element_bytes, to, 0, tensors[to].bytes()}));
}

void add_transposition(Builder& builder, TensorId from, TensorId to, int64_t rows,
                       int64_t columns) {
  const Tensor& tensor = builder.tensor(from);
  const int64_t size = rows * columns;
  add_copy(builder, from, to, element_size(tensor.type),
           {{.axes = {{tensor.shape.elements() / size, size, size},
                      {columns, 1, rows},
                      {rows, columns, 1}}}});
}

}  // namespace linnet::cpu
