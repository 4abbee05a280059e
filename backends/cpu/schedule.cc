// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/schedule.h"

#include <cmath>

#include "runtime/base/buffer.h"

namespace linnet::cpu {
namespace {

// The cost model. Its times are as rough as Layer::ns, and on the same scale.
// The least work that is worth handing to another thread.
constexpr double kLeastNsPerShare = 1500;
// A barrier between pipelines, and reading a byte that another core has written.
constexpr double kBarrierNs = 1000;
constexpr double kNsPerSharedByte = 0.3;
// Writing a byte of a tensor that overflows the L2 cache, and reading it back.
constexpr double kNsPerSpilledByte = 0.08;
// Each strip after the first calls every layer again, and reads its weights again.
constexpr double kCallNs = 100;
constexpr double kNsPerWeightByte = 0.02;

constexpr int64_t kTallestStrip = 64;

// Cuts the list of layers into pipelines. A longer pipeline keeps more tensors in the cache and
// saves barriers, but needs more strips, and its threads recompute more of each other's rows.
class Scheduler {
 public:
  Scheduler(const Network& network, const Target& target, int threads)
      : network_(network),
        l2_bytes_(target.l2_bytes),
        threads_(threads),
        facts_(network.layers.size()) {
    link_layers();
    limit_streaming();
    weigh_layers();
  }

  // Dynamic programming: best[n] is the fastest schedule of the first n layers. It is best[begin]
  // plus one pipeline of the layers [begin, n), for the best `begin`.
  std::vector<Pipeline> run() {
    std::vector<Choice> best(members_.size() + 1, {.ns = HUGE_VAL});
    best[0].ns = 0;
    for (int end = 1; end < std::ssize(best); ++end) {
      for (int begin = end - 1; begin == end - 1 || can_stream(begin, end); --begin) {
        Choice choice = consider(begin, end);
        if (choice.ns == HUGE_VAL) break;
        choice.ns += best[begin].ns;
        if (choice.ns < best[end].ns) best[end] = choice;
      }
    }
    std::vector<Pipeline> pipelines;
    for (int end = static_cast<int>(members_.size()); end > 0; end = best[end].begin) {
      const Choice& choice = best[end];
      const std::span<Pipeline::Member> members = span(choice.begin, end);
      const size_t scratch_bytes = lay_out_scratch(members, choice.strip_rows);
      pipelines.push_back({{std::move_iterator(members.begin()), std::move_iterator(members.end())},
                           choice.shares,
                           choice.strip_rows,
                           scratch_bytes,
                           pieces_for(choice, end)});
    }
    std::reverse(pipelines.begin(), pipelines.end());
    return pipelines;
  }

 private:
  static constexpr int kNever = INT32_MAX;
  struct Facts {
    // The last layer that reads its output, or kNever if the output must be whole in memory.
    int last_reader = -1;
    size_t weight_bytes = 0;
    // Its time on a single thread, with the penalties of weigh_layers.
    double serial_ns = 0;
  };
  struct Choice {
    int begin = 0;
    int shares = 1;
    int64_t strip_rows = 0;
    double ns;
  };

  size_t bytes_of(TensorId id) const { return network_.graph.tensors[id].bytes(); }
  bool is_large(const Layer& layer) const { return bytes_of(layer.outputs[0]) >= l2_bytes_ / 8; }
  int shares_for(double ns) const {
    return static_cast<int>(std::clamp<double>(ns / kLeastNsPerShare, 1, threads_));
  }
  std::span<Pipeline::Member> span(int begin, int end) {
    return std::span(members_).subspan(begin, end - begin);
  }

  // Records which rows of which earlier layers each layer reads.
  void link_layers() {
    std::vector<int> writers(network_.storage.size(), -1);
    members_.reserve(facts_.size());
    for (int index = 0; index < std::ssize(facts_); ++index) {
      const Layer& layer = *network_.layers[index];
      Pipeline::Member& member = members_.emplace_back(Pipeline::Member{&layer});
      if (layer.writes_rows) member.row_bytes = bytes_of(layer.outputs[0]) / layer.rows;
      for (size_t i = 0; i < layer.inputs.size(); ++i) {
        const int writer = writers[layer.inputs[i]];
        if (writer < 0) continue;
        const bool has_window =
            i < layer.windows.size() && layer.windows[i].rows == members_[writer].layer->rows;
        if (has_window) member.edges.push_back({index - writer, layer.windows[i]});
        int& last_reader = facts_[writer].last_reader;
        last_reader = has_window ? std::max(last_reader, index) : kNever;
      }
      writers[layer.outputs[0]] = index;
    }
  }

  // Marks the outputs that cannot be a sliding window, such as the graph's outputs and views, and
  // those too small to gain from being one.
  void limit_streaming() {
    std::vector<bool> is_pinned(network_.storage.size());
    for (const TensorId id : network_.graph.outputs) is_pinned[id] = true;
    for (TensorId id = 0; id < std::ssize(network_.storage); ++id) {
      const TensorId root = network_.storage[id].root;
      if (root != id) is_pinned[id] = is_pinned[root] = true;
    }
    for (size_t index = 0; index < facts_.size(); ++index) {
      const Layer& layer = *members_[index].layer;
      if (!layer.writes_rows || layer.checks_data || is_pinned[layer.outputs[0]] ||
          facts_[index].last_reader < 0 || (threads_ == 1 && !is_large(layer))) {
        facts_[index].last_reader = kNever;
      }
    }
  }

  // Estimates each layer's time on a single thread, which decides how many it gets. Two penalties
  // favour more threads: inputs that other cores wrote must travel to this one, and a GEMV's
  // weights may overflow one core's L2 cache but fit in several.
  void weigh_layers() {
    size_t all_weight_bytes = 0;
    for (size_t index = 0; index < facts_.size(); ++index) {
      for (const TensorId id : members_[index].layer->inputs) {
        if (network_.graph.tensors[network_.storage[id].root].is_constant())
          facts_[index].weight_bytes += bytes_of(id);
      }
      all_weight_bytes += facts_[index].weight_bytes;
    }
    std::vector<bool> is_spread(network_.storage.size());
    for (size_t index = 0; index < facts_.size(); ++index) {
      const Layer& layer = *members_[index].layer;
      Facts& facts = facts_[index];
      facts.serial_ns = layer.ns;
      if (layer.rows == 1 && layer.macs > 0 && all_weight_bytes > l2_bytes_)
        facts.serial_ns += kNsPerWeightByte * static_cast<double>(facts.weight_bytes);
      for (const TensorId id : layer.inputs) {
        if (is_spread[network_.storage[id].root] && layer.rows >= threads_)
          facts.serial_ns += kNsPerSharedByte * static_cast<double>(bytes_of(id)) / 2;
      }
      is_spread[network_.storage[layer.outputs[0]].root] = shares_for(facts.serial_ns) > 1;
    }
  }

  // Whether a layer can join the pipeline that follows it.
  bool can_stream(int index, int end) const {
    return index >= 0 && end - index <= Pipeline::kMostMembers && facts_[index].last_reader < end &&
           !members_[end - 1].layer->checks_data;
  }

  // The largest even strip height whose windows take at most a third of the L2 cache.
  int64_t choose_strip_rows(std::span<Pipeline::Member> members, int64_t rows) const {
    const int64_t step = std::max<int64_t>(members.back().layer->row_multiple, 2);
    const auto fits = [&](int64_t steps) {
      return lay_out_scratch(members, step * steps) <= l2_bytes_ / 3;
    };
    int64_t low = 1;
    int64_t high = divide_up(std::min(rows, kTallestStrip), step);
    if (fits(high)) return step * high;
    while (high - low > 1) (fits((low + high) / 2) ? low : high) = (low + high) / 2;
    return step * low;
  }

  // The time that one thread needs for its rows of the layers [begin, end). That includes halo
  // rows: it recomputes those of layers inside the pipeline, and reads those of earlier layers from
  // another core.
  double share_ns(int begin, int end, Range share, int shares) {
    const Pipeline::Ranges needed = needed_rows(span(begin, end), share);
    double ns = shares > 1 ? kBarrierNs : 0;
    for (int index = begin; index < end; ++index) {
      const Layer& layer = *members_[index].layer;
      const Range rows = needed[index - begin];
      if (rows.size() <= 0) continue;
      // A layer by itself can divide its work more finely than by rows.
      ns += end - begin == 1
                ? layer.ns / shares
                : layer.ns * static_cast<double>(rows.size()) / static_cast<double>(layer.rows);
      for (const auto& [distance, window] : members_[index].edges) {
        const int64_t foreign = window.needed_for(rows).size() - divide_up(window.rows, shares);
        if (index - distance >= begin || foreign <= 0) continue;
        ns +=
            kNsPerSharedByte * static_cast<double>(foreign * members_[index - distance].row_bytes);
      }
    }
    return ns;
  }

  // Into how many pieces to cut each thread's share for work stealing, such that the overhead stays
  // within a few percent.
  int64_t pieces_for(const Choice& choice, int end) const {
    constexpr double kLeastNsPerPiece = 60'000;
    constexpr double kMostPieces = 8;
    if (choice.shares == 1) return 1;
    double ns = 0;
    for (int index = choice.begin; index < end; ++index)
      ns += members_[index].layer->ns / choice.shares;
    const Layer& last = *members_[end - 1].layer;
    if (end - choice.begin > 1) {
      const int64_t strips = divide_up(divide_up(last.rows, choice.shares), choice.strip_rows);
      return ns >= 2 * kLeastNsPerPiece ? strips : 1;
    }
    // Every piece of rows reads all the weights. A GEMV is cut by columns, so it reads them just
    // once.
    const double weight_ns =
        last.rows > 1 ? kNsPerWeightByte * static_cast<double>(facts_[end - 1].weight_bytes) : 0;
    return static_cast<int64_t>(
        std::clamp(ns / (kLeastNsPerPiece + 50 * weight_ns), 1.0, kMostPieces));
  }

  // Chooses threads and strips for the layers [begin, end) as one pipeline. The time is HUGE_VAL if
  // their windows and weights overflow the L2 cache.
  Choice consider(int begin, int end) {
    double serial_ns = 0;
    size_t weight_bytes = 0;
    for (int index = begin; index < end; ++index) {
      serial_ns += facts_[index].serial_ns;
      weight_bytes += facts_[index].weight_bytes;
    }
    const Layer& last = *members_[end - 1].layer;
    const int shares = shares_for(serial_ns);
    const int64_t rows = divide_up(last.rows, shares);
    const int64_t first = shares > 2 ? (last.rows - rows) / 2 : 0;
    Choice choice{begin, shares, rows, share_ns(begin, end, {first, first + rows}, shares)};
    if (is_large(last)) {
      choice.ns += kNsPerSpilledByte * static_cast<double>(bytes_of(last.outputs[0])) / shares;
    }
    if (end - begin == 1) return choice;
    choice.strip_rows = choose_strip_rows(span(begin, end), rows);
    const int64_t further_strips = divide_up(rows, choice.strip_rows) - 1;
    choice.ns += static_cast<double>(further_strips) *
                 (kCallNs * (end - begin) + kNsPerWeightByte * static_cast<double>(weight_bytes));
    const size_t cached_bytes = lay_out_scratch(span(begin, end), choice.strip_rows) +
                                (further_strips > 0 ? weight_bytes : 0);
    if (cached_bytes > l2_bytes_ * 2 / 3) choice.ns = HUGE_VAL;
    return choice;
  }

  const Network& network_;
  size_t l2_bytes_;
  int threads_;
  std::vector<Facts> facts_;
  std::vector<Pipeline::Member> members_;
};

}  // namespace

void sink_expansions(Network& network) {
  constexpr int kFarthest = 6;
  auto& layers = network.layers;
  const auto bytes_of = [&](TensorId id) { return network.graph.tensors[id].bytes(); };
  for (auto layer = layers.end(); layer != layers.begin();) {
    --layer;
    if (!(*layer)->writes_rows || (*layer)->inputs.empty()) continue;
    const TensorId y = (*layer)->outputs[0];
    if (bytes_of(y) <= bytes_of((*layer)->inputs[0])) continue;
    const auto reads_y = [&](const std::unique_ptr<Layer>& later) {
      return std::any_of(later->inputs.begin(), later->inputs.end(), [&](TensorId id) {
        return network.storage[id].root == network.storage[y].root;
      });
    };
    const auto end = layer + std::min<ptrdiff_t>(kFarthest, layers.end() - layer);
    const auto reader = std::find_if(layer + 1, end, reads_y);
    if (reader != end) std::rotate(layer, layer + 1, reader);
  }
}

std::vector<Pipeline> schedule(const Network& network, const Target& target, int threads) {
  return Scheduler(network, target, threads).run();
}

}  // namespace linnet::cpu
